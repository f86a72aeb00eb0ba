"""What each version of the API has promised."""

import pytest

from storm import db
from storm import model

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
ADDED_IN_1_2 = {
    'chains': 'running_services',
    'middleboxes': 'services image standby',
    'events': 'middlebox_id',
    'service_types': 'transforms passive plugin image project_id created_at '
    'provisioning_status status_reason',
}


@pytest.mark.parametrize('collection', FIELDS)
def test_the_fields_of_version_1_0(api, world, collection):
    path = f'/v1/{collection.replace("_", "-")}'
    item = api.call('reader', 'GET', path).json()[collection][0]
    assert sorted(item) == sorted(FIELDS[collection].split())


def test_the_fields_that_version_1_1_adds(api, database, world):
    with database.write() as tx:
        key = model.KeptKey(project_id='ours', volume_id='v', key_ref='key')
        db.kept_keys.add(tx, key)
    api.client().conversions.export_volume('idle')
    for collection, added in ADDED.items():
        answer = api.ask('reader', 'GET', f'/v1/{collection}', at='1.1')
        item = answer.json()[collection][0]
        fields = f'{FIELDS.get(collection, "")} {added}'
        assert sorted(item) == sorted(fields.split())


@pytest.mark.parametrize('collection', FIELDS)
def test_the_fields_that_version_1_2_adds(api, world, collection):
    path = f'/v1/{collection.replace("_", "-")}'
    before, after = (
        api.ask('reader', 'GET', path, at=version).json()[collection][0]
        for version in ('1.1', '1.2')
    )
    older = f'{FIELDS[collection]} {ADDED.get(collection, "")}'
    added = ADDED_IN_1_2.get(collection, '').split()
    assert sorted(before) == sorted(older.split())
    assert sorted(after) == sorted([*before, *added])


@pytest.mark.parametrize('version', ['1.0', '1.1'])
def test_older_versions_have_nothing_new(api, conf, world, plugins, version):
    conf.set_override('allow_passthrough', True, 'api')

    def ask(method, path, **body):
        return api.ask('admin', method, f'/v1/{path}', at=version, **body)

    def refusal(method, path, **body):
        answer = api.ask('member', method, f'/v1/{path}', at=version, **body)
        return answer.json()['errors'][0]['code'].removeprefix('storm.')

    own_box = [{'name': 'encrypt', 'options': {'box': 'own'}}]
    for code, fields in [
        ('unsupported', {'mode': 'forward'}),
        ('service.invalid', {'services': [{'name': 'meter'}]}),
        ('service.invalid', {'services': own_box}),
    ]:
        assert refusal('POST', 'chains', chain={'name': 'a', **fields}) == code
    discard = {'services': [{'name': 'encrypt', 'options': {'discard': 'on'}}]}
    vault = f'chains/{world.chain.id}'
    assert refusal('PATCH', vault, chain=discard) == 'chain.in_use'
    assert refusal('POST', 'service-types') == 'method_not_allowed'
    assert refusal('GET', 'service-types/meter') == 'not_found'
    assert (
        refusal('GET', f'middleboxes/{world.middlebox.id}/log') == 'not_found'
    )

    listed = api.ask('member', 'GET', '/v1/service-types', at=version).json()
    assert len(listed['service_types']) == 7
    assert listed['service_types'][0]['options'][1] == {
        'name': 'discard',
        'description': 'Pass discards to the storage, which shows it what is '
        'unused (default off).',
        'expected': 'on or off',
        'repeatable': False,
    }
    if version == '1.1':
        quotas = 'projects/ours/quotas'
        assert list(ask('GET', quotas).json()['quotas']) == [
            'chains',
            'bindings',
        ]
        assert ask('PUT', quotas, quotas={'extra_boxes': 1}).status_code == 400
        kit = ask('GET', f'bindings/{world.idle.id}/recovery-kit').json()
        assert 'stored_through' not in kit['recovery_kit']
        admission = ask('GET', 'volumes/v/admission?project_id=ours').json()
        assert len(admission['admission']) == 9


def test_the_fields_of_incidents_and_snapshots(api, attack):
    of_volume = RECORD + 'chain_id binding_id volume_id volume_name state '
    for collection, fields in {
        'incidents': 'held started_at damaged listed evidence decided_by '
        'decided_at clean_snapshot_id clean_snapshot_at restored_volume_id',
        'snapshots': 'status_reason ready_at clean incident_id storage_id '
        'coverage stored_through',
    }.items():
        answer = api.ask('reader', 'GET', f'/v1/{collection}', at='1.5')
        item = answer.json()[collection]
        assert sorted(item[0]) == sorted(f'{of_volume}{fields}'.split())


def test_the_fields_of_replication(api, world, replicate):
    replicate(world.idle)
    storm = api.client()
    replication = storm.replication.get(world.idle.id)
    for item, fields in [
        (
            replication,
            'health status_reason copies partial choice may_choose stale '
            'shared_backend members',
        ),
        (
            replication['members'][0],
            'id role stage volume_id volume_name backend state status_reason '
            'partial bytes_left bytes_total lost rebuild_ordered '
            'replace_ordered synced_at failed_at differs',
        ),
        (
            storm.replication.verify(world.idle.id),
            'id binding_id state status_reason bytes_done bytes_total '
            'differences ranges created_at finished_at damaged_blocks '
            'lost_blocks',
        ),
    ]:
        assert sorted(item) == sorted(fields.split())


def test_version_1_5_has_no_counts_of_a_scrub(api, world, replicate):
    replicate(world.idle)
    path = f'/v1/bindings/{world.idle.id}/verification'
    before, after = (
        api.ask('member', 'POST', path, at=version).json()['verification']
        for version in ('1.5', '1.6')
    )
    assert after == before | {'damaged_blocks': None, 'lost_blocks': None}
    assert after.keys() - before.keys() == {'damaged_blocks', 'lost_blocks'}


def test_version_1_3_has_nothing_of_replication(api, world, replicate):
    replicate(world.idle)
    binding = f'/v1/bindings/{world.idle.id}'
    for path, added in {
        f'{binding}/recovery-kit': {'replication'},
        '/v1/volumes/v/admission?project_id=ours': {'stale', 'member_of'},
    }.items():
        (before,), (after,) = (
            api.ask('admin', 'GET', path, at=version).json().values()
            for version in ('1.3', '1.4')
        )
        assert set(after) ^ set(before) == added
    answer = api.ask('admin', 'GET', f'{binding}/replication', at='1.3')
    assert answer.status_code == 404
