"""A project's own service types."""

from concurrent import futures

import pytest

from storm import db
from storm import model
from storm.client import errors

METER = [{'name': 'meter'}]


def inspections(database):
    with database.read() as tx:
        return [chain for chain in db.chains.list(tx) if chain.plugin_id]


def test_a_new_type_waits_for_its_declaration(api, database):
    storm = api.client()
    kind = storm.service_types.create('meter', '/opt/m.so', image='mine')
    assert (kind['provisioning_status'], kind['available']) == (
        'CREATING',
        False,
    )
    assert (kind['plugin'], kind['image']) == ('/opt/m.so', 'mine-of-ours')
    with pytest.raises(errors.Conflict, match='not ACTIVE'):
        storm.chains.create('early', METER)

    (hidden,) = inspections(database)
    assert api.hints == [hidden.id]
    with database.write() as tx:
        db.plugins.update(
            tx,
            hidden.plugin_id,
            provisioning_status=model.ProvisioningStatus.ACTIVE,
            declaration=model.Declaration(name='m', description='Counts.'),
        )
    assert storm.service_types.wait('meter')['description'] == 'Counts.'
    storm.chains.create('late', METER)


def test_the_chain_that_inspects_is_nobodys_to_use(api, database):
    storm = api.client()
    storm.service_types.create('meter', '/opt/m.so')
    (hidden,) = inspections(database)
    assert api.client('admin').chains.list(all_projects=True) == []
    assert storm.quotas.get()['chains']['used'] == 0
    for use in (
        storm.chains.get,
        storm.chains.delete,
        lambda chain_id: storm.chains.update(chain_id, name='mine'),
        lambda chain_id: storm.bindings.create(chain_id, 'volume'),
        lambda chain_id: storm.conversions.import_volume(chain_id, 'volume'),
        lambda chain_id: storm.settings.update(default_chain_id=chain_id),
    ):
        with pytest.raises(errors.NotFound):
            use(hidden.id)

    storm.service_types.delete('meter')
    assert inspections(database)[0].deleting


@pytest.mark.parametrize(
    ('fields', 'status', 'cause'),
    [
        ({'name': 'encrypt'}, 409, 'built-in'),
        ({'name': 'monitor'}, 409, 'built-in'),
        ({'name': 'meter'}, 409, 'already has'),
        ({'name': 'a,b'}, 400, 'letters'),
        ({'name': '/opt/a.so'}, 400, 'letters'),
        ({'plugin': 'a.so'}, 400, 'absolute'),
        ({'plugin': '/a\n.so'}, 400, 'printable'),
        ({'image': 'missing'}, 404, 'no image'),
    ],
)
def test_refusals_leave_nothing(api, database, plugins, fields, status, cause):
    body = {'name': 'new', 'plugin': '/opt/new.so', **fields}
    answer = api.ask('member', 'POST', '/v1/service-types', service_type=body)
    assert (answer.status_code, cause in answer.text) == (status, True)
    assert inspections(database) == []


def test_a_type_is_its_projects_alone(api, plugins, register):
    ours, theirs = api.client(), api.client('stranger')
    assert 'meter' not in [k['name'] for k in theirs.service_types.list()]
    with pytest.raises(errors.ClientError, match='no service type') as raised:
        theirs.chains.create('theirs', METER)
    assert 'cipher' not in str(raised.value)

    register('meter', project_id='theirs', transforms=True)
    assert not ours.service_types.get('meter')['transforms']
    theirs.service_types.delete('meter')
    everyones = api.client('admin').service_types.list(all_projects=True)
    assert [k['project_id'] for k in everyones if k['plugin']] == ['ours'] * 2


def test_the_quota_also_bounds_the_boxes_that_inspect(api, conf):
    conf.set_override('service_types', 1, 'quota')
    types = api.client().service_types
    types.create('first', '/a.so')
    with pytest.raises(errors.Conflict, match='quota of service types'):
        types.create('second', '/a.so')
    types.delete('first')
    with pytest.raises(errors.Conflict, match='still being deleted'):
        types.create('second', '/a.so')


def test_a_type_stays_while_anything_may_run_it(api, database, world, plugins):
    storm, encrypt = api.client(), [{'name': 'encrypt'}]

    def update(records, record, **fields):
        with database.write() as tx:
            records.update(tx, record.id, **fields)

    def refused(cause):
        with pytest.raises(errors.Conflict, match=f"'vault' {cause}"):
            storm.service_types.delete('meter')

    storm.chains.update(world.chain.id, services=METER + encrypt)
    refused('has it')
    update(db.chains, world.chain, outgoing_services=None)
    storm.chains.update(world.chain.id, services=encrypt)
    refused('still runs it')
    update(db.chains, world.chain, outgoing_services=None)
    update(db.middleboxes, world.middlebox, services=(model.Service('meter'),))
    refused('still runs it')
    update(db.middleboxes, world.middlebox, services=())
    storm.service_types.delete('meter')


@pytest.mark.parametrize('database_url', ['mariadb'], indirect=True)
def test_a_type_is_not_deleted_as_a_chain_takes_it_up(api, world, register):
    for number in range(8):
        name = register(f'type-{number}').name
        chain = {'services': [{'name': name}]}
        with futures.ThreadPoolExecutor() as pool:
            answers = [
                pool.submit(
                    api.ask,
                    'member',
                    'PATCH',
                    f'/v1/chains/{world.spare.id}',
                    chain=chain,
                ),
                pool.submit(
                    api.ask, 'member', 'DELETE', f'/v1/service-types/{name}'
                ),
            ]
        assert sum(each.result().ok for each in answers) == 1


def test_older_versions_see_no_box_that_inspects(api, database, world):
    api.client().service_types.create('meter', '/opt/m.so')
    (hidden,) = inspections(database)
    box = model.Middlebox(project_id='ours', chain_id=hidden.id)
    with database.write() as tx:
        db.middleboxes.add(tx, box)
    for at, count, status in ('1.0', 1, 404), ('1.1', 1, 404), ('1.2', 2, 200):
        listed = api.ask('member', 'GET', '/v1/middleboxes', at=at).json()
        assert len(listed['middleboxes']) == count
        shown = api.ask('member', 'GET', f'/v1/middleboxes/{box.id}', at=at)
        assert shown.status_code == status
