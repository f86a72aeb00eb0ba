"""What the API has promised, and that the manual tells all of it."""

import pathlib

import pytest

from storm import db
from storm import model
from storm.api import faults
from storm.api import routing
from storm.model import errors

MANUAL = pathlib.Path(__file__).parents[4] / 'doc/source/api.rst'

RECORD = 'id project_id created_at '
RESOURCE = RECORD + 'updated_at provisioning_status status_reason deleting '

#: The fields of version 1.0. A change needs a new microversion.
FIELDS = {
    'chains': RESOURCE + 'name description mode services generation '
    'operating_status gateway_host',
    'bindings': RESOURCE + 'chain_id volume_id volume_name size adopt '
    'format_state disposition key_ref operating_status',
    'middleboxes': RESOURCE + 'chain_id position operating_status '
    'compute_id address',
    'splices': RESOURCE + 'chain_id binding_id volume_id host '
    'initiator_address portal',
    'events': RECORD + 'chain_id binding_id volume_id epoch sequence time '
    'service type severity details',
    'service_types': 'name description available formats needs_key options',
}
ADDED = {
    'bindings': 'rotation other_key_ref source_volume_id reopening rescans '
    'rescanned',
    'conversions': RESOURCE + 'direction chain_id binding_id volume_id '
    'volume_name plain_volume_id plain_volume_name phase bytes_done '
    'bytes_total',
    'keys': RECORD + 'volume_id chain_id key_ref spent needed needed_by',
}


@pytest.mark.parametrize('collection', FIELDS)
def test_the_fields_of_version_1_0(api, world, collection):
    path = f'/v1/{collection.replace("_", "-")}'
    item = api.call('reader', 'GET', path).json()[collection][0]
    assert sorted(item) == sorted(FIELDS[collection].split())
    manual = MANUAL.read_text()
    assert [field for field in item if f'``{field}``' not in manual] == []


def test_the_fields_that_version_1_1_adds(api, database, world):
    with database.write() as tx:
        key = model.KeptKey(project_id='ours', volume_id='v', key_ref='key')
        db.kept_keys.add(tx, key)
    api.client().conversions.export_volume('idle')
    manual = MANUAL.read_text()
    for collection, added in ADDED.items():
        answer = api.ask('reader', 'GET', f'/v1/{collection}')
        item = answer.json()[collection][0]
        fields = f'{FIELDS.get(collection, "")} {added}'
        assert sorted(item) == sorted(fields.split())
        assert [field for field in item if f'``{field}``' not in manual] == []


def test_every_route_and_error_code_is_in_the_manual():
    terms = [
        f'{method} {template}'
        for template, methods in routing.ROUTES.items()
        for method in methods
    ]
    terms += [
        value.code
        for module in (errors, faults)
        for value in vars(module).values()
        if hasattr(value, 'code') and value is not errors.SchemaMismatch
    ]
    manual = MANUAL.read_text()
    assert [term for term in terms if f'``{term}``' not in manual] == []
