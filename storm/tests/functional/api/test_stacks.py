"""Modes, boxes, changes of services, and data that only a stack can read."""

import datetime

import pytest

from storm import db
from storm import model
from storm.client import errors

pytestmark = pytest.mark.usefixtures('plugins')


def stack(text):
    return [model.Service.parse(part).to_dict() for part in text.split()]


@pytest.fixture
def storm(api):
    return api.client()


@pytest.fixture
def carry(storm, database):
    """Give a function that makes a chain, which has written to a volume."""

    def add(text, name='data', **fields):
        chain = storm.chains.create(model.new_id(), stack(text), **fields)
        binding = storm.bindings.create(chain['id'], name)
        with database.write() as tx:
            return db.bindings.update(
                tx,
                binding['id'],
                format_state=model.FormatState.FORMATTED,
                provisioning_status=model.ProvisioningStatus.ACTIVE,
                key_ref='key' if 'encrypt' in text else None,
            )

    return add


@pytest.fixture
def leave(storm, database):
    def remove(binding, disposition):
        storm.bindings.delete(binding.id, disposition)
        with database.write() as tx:
            db.bindings.delete(tx, binding.id)

    return remove


@pytest.mark.parametrize('mode', ['forward', 'passive'])
def test_passing_through_is_for_the_operator_to_allow(
    storm, conf, world, mode
):
    with pytest.raises(errors.Forbidden, match='allow_passthrough'):
        storm.chains.create('through', mode=mode)
    with pytest.raises(errors.Forbidden, match='allow_passthrough'):
        storm.chains.update(world.spare.id, mode=mode)
    conf.set_override('allow_passthrough', True, 'api')
    assert storm.chains.update(world.spare.id, mode=mode)['mode'] == mode


@pytest.mark.parametrize('mode', ['forward', 'passive'])
def test_a_volume_that_is_passed_through(
    api, storm, conf, database, carry, mode
):
    conf.set_override('allow_passthrough', True, 'api')
    binding, cinder = carry('', mode=mode), api.client('cinder')
    with pytest.raises(errors.Conflict, match='change its mode'):
        storm.chains.update(binding.chain_id, mode='active')
    for convert in (
        lambda: storm.conversions.export_volume('data'),
        lambda: storm.conversions.import_volume(binding.chain_id, 'other'),
    ):
        with pytest.raises(errors.ClientError, match='needs an active chain'):
            convert()
    assert api.volumes.made == {}

    export = {'host': '192.0.2.9', 'port': 3260, 'iqn': 'iqn.a', 'lun': 1}
    for chap in ({'username': 'name', 'secret': 'secret'}, {}):
        cinder.bindings.set_export(binding.id, **export, **chap)
        admission = cinder.volumes.admission('data-id', 'ours')
        assert admission['needs_initiator_address'] == (not chap)
    splice_id = cinder.splices.create('data-id', 'host')['id']
    with database.write() as tx:
        db.splices.update(
            tx, splice_id, portal='192.0.2.1:1', chap_name='', chap_secret=''
        )
    way = cinder.splices.connection(splice_id)
    assert way['chap_name'] is way['chap_secret'] is None


def test_boxes_beyond_the_first_have_a_quota(api, storm, conf, carry):
    conf.set_override('extra_boxes', 2, 'quota')
    three, two = (
        'meter,box=own cipher,key=k,box=own encrypt',
        'meter,box=own encrypt',
    )
    chain_id = storm.chains.create('three', stack(three))['id']
    with pytest.raises(errors.Conflict, match='extra boxes'):
        storm.chains.create('two', stack(two))
    one = carry('encrypt').chain_id
    with pytest.raises(errors.Conflict, match='extra boxes'):
        storm.chains.update(one, services=stack(two))
    assert storm.chains.get(one)['services'] == stack('encrypt')

    api.client('admin').quotas.update('ours', extra_boxes=0)
    storm.chains.update(chain_id, services=stack(two))
    assert storm.quotas.get()['extra_boxes'] == {'limit': 0, 'used': 1}


def test_the_old_services_run_until_the_conductor_switches(storm, world):
    def change(text):
        chain = storm.chains.update(world.chain.id, services=stack(text))
        assert chain['provisioning_status'] == 'UPDATING'
        assert chain['services'] == stack(text)
        return chain['running_services']

    assert change('meter encrypt') == stack('encrypt')
    assert change('encrypt,discard=on meter,box=own') == stack('encrypt')
    with pytest.raises(errors.Conflict, match='changing its services'):
        storm.conversions.export_volume('idle')
    assert change('encrypt') == stack('encrypt')
    storm.conversions.export_volume('idle')
    with pytest.raises(errors.Conflict, match='unfinished export'):
        change('meter encrypt')


def test_a_change_that_failed_can_be_asked_for_again(storm, database, world):
    storm.chains.update(world.chain.id, services=stack('meter encrypt'))
    with database.write() as tx:
        error = model.ProvisioningStatus.ERROR
        db.chains.update(tx, world.chain.id, provisioning_status=error)
    chain = storm.chains.update(
        world.chain.id, services=stack('meter encrypt')
    )
    assert chain['provisioning_status'] == 'UPDATING'


def test_the_first_volume_never_meets_the_old_services(storm, world):
    chain = storm.chains.update(world.spare.id, services=stack('encrypt'))
    assert chain['running_services'] == stack('encrypt')


@pytest.mark.parametrize(
    ('old', 'new', 'cause'),
    [
        ('encrypt', 'meter', 'through encrypt, so it must stay'),
        ('meter', 'encrypt', 'encrypt changes what is stored'),
        ('encrypt', 'cipher,key=s3 encrypt', 'cipher changes what is stored'),
        ('encrypt', 'encrypt,sector-size=4096', 'option sector-size must'),
        ('cipher,key=s3', 'cipher,key=s4', 'option key must'),
        ('cipher,key=s3', 'cipher,key=s3,rounds=8', 'option rounds must'),
        ('cipher,key=s3 encrypt', 'encrypt cipher,key=s3', 'cipher, then enc'),
    ],
)
def test_no_change_makes_data_unreadable(storm, carry, old, new, cause):
    chain_id = carry(old).chain_id
    before = storm.chains.get(chain_id)
    with pytest.raises(errors.Conflict, match=cause) as raised:
        storm.chains.update(chain_id, services=stack(new))
    assert raised.value.code == 'storm.chain.data_unreadable'
    assert 's3' not in str(raised.value)
    assert storm.chains.get(chain_id) == before


def test_transformed_data_is_adopted_only_by_what_can_read_it(
    storm, carry, leave
):
    binding = carry('meter cipher,key=s3')
    chain_id = binding.chain_id
    with pytest.raises(errors.Conflict, match='--keep-data'):
        storm.bindings.delete(binding.id)
    leave(binding, 'keep')

    # The chain forgets the options, and the refusal has them.
    for wrong in ('cipher,key=s4', 'meter', ''):
        storm.chains.update(chain_id, services=stack(wrong))
        with pytest.raises(errors.Conflict, match='cipher,key=s3,rounds=20'):
            storm.bindings.create(chain_id, 'data', adopt=True)
    storm.chains.update(chain_id, services=stack('cipher,key=s3,box=own'))
    storm.bindings.create(chain_id, 'data', adopt=True)


def test_an_adoption_can_be_forced(storm, database, world):
    with database.write() as tx:
        key = model.KeptKey(
            project_id='ours', volume_id='luks-id', key_ref='k'
        )
        db.kept_keys.add(tx, key)
    # The header would open, and the data would be garbage.
    chain = storm.chains.create('both', stack('cipher,key=s3 encrypt'))
    with pytest.raises(errors.Conflict, match='through --service encrypt'):
        storm.bindings.create(chain['id'], 'luks', adopt=True)
    storm.bindings.create(chain['id'], 'luks', adopt=True, force=True)


def test_destroyed_data_ties_a_volume_to_nothing(storm, world, carry, leave):
    leave(carry('cipher,key=s3'), 'destroy')
    storm.bindings.create(world.spare.id, 'data', adopt=True)


def test_a_copy_goes_only_where_it_can_be_read(
    api, storm, world, carry, leave
):
    def copy(target, source_id, project_id='ours'):
        return api.client('cinder').volumes.announce_copy(
            f'{target}-id',
            volume_name=target,
            project_id=project_id,
            source_volume_id=source_id,
            source='backup',
        )

    source = carry('cipher,key=s3')
    assert copy('clone', 'data-id')['chain_id'] == source.chain_id
    carry('cipher,key=s4', 'other-key')
    carry('meter', 'plain')
    for target in ('other-key', 'plain'):
        with pytest.raises(errors.Conflict, match='reads another'):
            copy(target, 'data-id')

    # It may have been overwritten since it left, so nothing is assumed.
    leave(source, 'keep')
    assert copy('late', 'data-id') is None
    with pytest.raises(errors.Conflict, match='cipher,key=s3'):
        storm.bindings.create(world.spare.id, 'late', adopt=True)

    # A volume's new owner is not told its options.
    copy('given', 'data-id', 'theirs')
    admission = api.client('cinder').volumes.admission
    assert admission('late-id', 'ours')['has_kept_stack']
    assert not admission('given-id', 'theirs')['has_kept_stack']


def test_transformed_data_does_not_pass_for_plain(
    api, storm, world, carry, leave
):
    binding = carry('cipher,key=s3')
    leave(binding, 'keep')
    for use in (
        lambda: storm.conversions.import_volume(binding.chain_id, 'data'),
        lambda: storm.bindings.create(world.spare.id, 'data'),
    ):
        with pytest.raises(errors.Conflict, match='key=s3.*--adopt'):
            use()
    assert api.volumes.made == {}
    storm.bindings.create(world.spare.id, 'data', adopt=True, force=True)


def test_a_plain_backup_makes_a_kept_volume_plain(
    api, storm, world, carry, leave
):
    leave(carry('cipher,key=s3'), 'keep')
    api.client('cinder').volumes.announce_copy(
        'data-id',
        volume_name='data',
        project_id='ours',
        source_volume_id='plain-id',
        source='backup',
    )
    storm.bindings.create(world.spare.id, 'data')


@pytest.mark.parametrize('asked', [None, 'keep', 'destroy'])
def test_a_format_that_never_ran_leaves_no_trace(
    storm, database, carry, asked
):
    binding = carry('cipher,key=s3')
    with database.write() as tx:
        ordered = model.FormatState.FORMATTING
        db.bindings.update(tx, binding.id, format_state=ordered)
    storm.bindings.delete(binding.id, asked)
    with database.read() as tx:
        assert db.bindings.get(tx, binding.id).disposition != 'destroy'
        assert not db.kept_stacks.count(tx)


def test_an_adoption_does_not_rewrite_the_past(
    api, storm, database, carry, leave
):
    def clone(name, taken_at):
        return api.client('cinder').volumes.announce_copy(
            f'{name}-id',
            volume_name=name,
            project_id='ours',
            source_volume_id='data-id',
            source='snapshot',
            taken_at=taken_at,
        )

    def check_old_snapshot(name):
        assert clone(name, model.now() - datetime.timedelta(days=1)) is None
        with pytest.raises(errors.Conflict, match='key=old'):
            storm.bindings.create(second.chain_id, name, adopt=True)

    def adopted(binding):
        with database.write() as tx:
            return db.bindings.update(tx, binding.id, adopt=True)

    leave(adopted(carry('cipher,key=old')), 'keep')
    second = adopted(carry('cipher,key=new'))
    assert clone('recent', model.now())['chain_id'] == second.chain_id
    check_old_snapshot('while-bound')
    leave(second, 'keep')
    check_old_snapshot('afterwards')


def test_an_import_leaves_room_for_a_plugins_format(api, storm, register):
    register('journal', formats=True)
    chain = storm.chains.create('journalled', stack('meter journal'))
    storm.conversions.import_volume(chain['id'], 'data')
    (made,) = api.volumes.made.values()
    assert made['size'] == 2**30 + 16 * 2**20


def test_a_rule_file_travels_whole_or_is_refused_with_its_line(storm):
    def create(text):
        monitor = {'name': 'monitor', 'options': {'rules': text}}
        return storm.chains.create(model.new_id(), [monitor])

    text = '\ufeff' + 'watch "/a, b"\r\n' * 1000
    assert create(text)['services'][0]['options'] == {'rules': [text]}
    with pytest.raises(errors.ClientError, match='line 1001: unknown type'):
        create(text + 'alert /etc wirte')
    for large in '#' * 65537, '#' + 'é' * 40000:
        with pytest.raises(errors.ClientError, match='65536 bytes'):
            create(large)
