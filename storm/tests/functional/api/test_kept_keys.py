"""Keys pass to every copy of a volume, and outlive all that need them."""

import dataclasses
import datetime

import pytest

from storm import db
from storm import model
from storm.client import errors
from storm.drivers import errors as driver_errors

THROUGH_CINDER = {'X-Service-Token': 'cinder'}


@pytest.fixture
def keep(api, database, world):
    """Give a function that records a kept key, as the conductor would."""

    def add(volume_id, key_ref, **fields):
        fields = {'project_id': 'ours', 'chain_id': world.chain.id} | fields
        key = model.KeptKey(volume_id=volume_id, key_ref=key_ref, **fields)
        api.keys[key_ref] = b'key'
        with database.write() as tx:
            return db.kept_keys.add(tx, key)

    return add


@pytest.fixture
def copy(api):
    def announce(volume_id, source_volume_id, source='snapshot', **fields):
        body = {
            'volume_id': volume_id,
            'project_id': 'ours',
            'source_volume_id': source_volume_id,
            'source': source,
            **fields,
        }
        return api.ask(
            'member', 'POST', '/v1/copies', THROUGH_CINDER, copy=body
        )

    return announce


def kept(database, volume_id):
    with database.read() as tx:
        keys = db.kept_keys.list(tx, volume_id=volume_id)
    return {key.key_ref: key.spent for key in keys}


def needed_by(api, key):
    return api.client().keys.get(key.id)['needed_by']


def test_a_copy_inherits_every_key_and_gets_its_own(
    api, database, world, keep, copy
):
    api.keys.tenant_owned = True
    keep('idle-id', 'old', spent=True)
    keep('idle-id', 'never-used', spent=True, chain_id=None)
    coming = api.client().bindings.rotate(world.idle.id)['other_key_ref']

    binding = copy('new', 'idle-id').json()['copy']['binding']
    inherited = dict.fromkeys(['old', world.idle.key_ref, coming], False)
    assert kept(database, 'new') == inherited
    assert (binding['key_ref'], binding['rotation']) == (None, 'adding')
    assert binding['other_key_ref'] in set(api.keys) - set(inherited)

    stored = dict(api.keys)
    assert copy('new', 'idle-id').ok
    assert (kept(database, 'new'), api.keys) == (inherited, stored)


def test_without_a_member_a_copy_shares_its_key(api, database, world):
    api.keys.tenant_owned = True
    body = {
        'volume_id': 'new',
        'project_id': 'ours',
        'source_volume_id': 'idle-id',
    }
    answer = api.ask('cinder', 'POST', '/v1/copies', copy=body)
    assert answer.json()['copy']['binding']['rotation'] is None
    assert kept(database, 'new') == {world.idle.key_ref: False}


@pytest.mark.parametrize('chain', ['chain', 'spare', None])
def test_a_backup_of_a_deleted_volume_returns_to_a_chain_that_fits(
    database, world, keep, copy, chain
):
    chain_id = getattr(world, chain).id if chain else model.new_id()
    keep('deleted', 'key', chain_id=chain_id)
    binding = copy('new', 'deleted', 'backup').json()['copy']['binding']
    assert bool(binding) == (chain == 'chain')
    assert kept(database, 'new') == {'key': False}


def test_a_volume_that_is_not_encrypted_is_copied_as_it_is(
    api, database, world, keep, copy
):
    keep('erased', 'old', spent=True)
    keep('was-refused', 'never-used', spent=True, chain_id=None)
    with database.write() as tx:
        db.bindings.update(
            tx, world.idle.id, format_state=model.FormatState.REFUSED
        )
    for source in [
        ('unknown', 'backup'),
        ('erased', 'volume'),
        ('was-refused', 'snapshot'),
        ('idle-id', 'volume'),
    ]:
        assert copy('new', *source).json() == {'copy': {'binding': None}}
        assert kept(database, 'new') == {}


def hours(count):
    return model.now() + datetime.timedelta(hours=count)


@pytest.mark.parametrize(
    ('taken', 'encrypted'),
    [(-9, False), (-7, True), (-5, False), (-3, True), (-1, False)],
)
def test_a_snapshot_is_encrypted_if_its_volume_then_was(
    api, database, keep, copy, taken, encrypted
):
    """The volume was formatted and destroyed twice, and plain in between."""
    for name, start in (('first', -8), ('second', -4)):
        times = {'used_from': hours(start), 'spent_at': hours(start + 2)}
        keep('reused', name, spent=True, **times)
    when = hours(taken)
    answer = copy('new', 'reused', taken_at=when.isoformat())
    assert bool(answer.json()['copy']['binding']) == encrypted
    assert bool(kept(database, 'new')) == encrypted
    admission = api.client('cinder').volumes.admission('reused', 'ours', when)
    assert admission['has_earlier_keys'] == encrypted


def test_a_snapshot_from_before_the_format_is_plain(
    api, database, world, copy
):
    before = hours(-1).isoformat()
    answer = copy('new', 'idle-id', taken_at=before)
    assert answer.json() == {'copy': {'binding': None}}
    assert (
        'is not encrypted' in copy('idle-id', 'idle-id', taken_at=before).text
    )

    # An adopted volume was encrypted before StorM knew of it.
    with database.write() as tx:
        db.bindings.update(tx, world.idle.id, adopt=True)
    assert copy('new', 'idle-id', taken_at=before).json()['copy']['binding']
    assert copy('new', 'idle-id', taken_at='yesterday').status_code == 400


def test_a_key_is_dated_when_it_is_first_spent(database, keep):
    key = keep('volume', 'key', used_from=hours(-1))
    again = dataclasses.replace(key, used_from=None, spent=True)
    with database.write() as tx:
        db.kept_keys.keep(tx, again)
        spent = db.kept_keys.get(tx, key.id)
        db.kept_keys.keep(tx, again)
        assert db.kept_keys.get(tx, key.id) == spent
        assert spent.used_from == key.used_from < spent.spent_at
        db.kept_keys.keep(tx, key)
        assert db.kept_keys.get(tx, key.id) == key


def test_a_revert_keeps_the_keys_of_before_and_after(
    api, database, world, keep, copy
):
    old = keep('idle-id', 'old', spent=True)
    coming = api.client().bindings.rotate(world.idle.id)['other_key_ref']
    binding = copy('idle-id', 'idle-id').json()['copy']['binding']
    assert binding['reopening']
    assert binding['other_key_ref'] not in (None, coming)
    assert set(kept(database, 'idle-id')) == {
        'old',
        world.idle.key_ref,
        coming,
    }
    # The snapshot may be deleted before the volume has been adopted.
    assert needed_by(api, old) == 'the binding of volume idle-id'


def test_a_restore_that_fails_leaves_the_volume_its_own_key(
    database, world, keep, copy
):
    keep('deleted', 'other')
    assert copy('idle-id', 'deleted', 'backup').ok
    assert set(kept(database, 'idle-id')) == {'other', world.idle.key_ref}


def test_data_that_would_not_fit_is_refused(api, database, world, keep, copy):
    keep('foreign', 'theirs', project_id='theirs')
    api.client().bindings.create(world.spare.id, 'clear')
    for answer, cause in [
        (copy('idle-id', 'plain', 'backup'), 'is not encrypted'),
        (copy('clear-id', 'idle-id', 'backup'), 'does not encrypt'),
        (copy('new', 'foreign'), 'another project'),
        (copy('new', 'idle-id', project_id='theirs'), 'another project'),
    ]:
        assert answer.status_code == 409
        assert cause in answer.text
    with database.read() as tx:
        assert db.kept_keys.count(tx) == 1
        assert not db.bindings.count(tx, reopening=True)
    assert list(api.keys) == ['theirs']


def test_a_key_outlives_all_that_need_it(api, database, world, keep, copy):
    key = keep('first', 'key', chain_id=model.new_id())
    assert copy('second', 'first').ok
    api.volumes.copied |= {'first', 'second'}
    for need, remove in [
        ('volume first', lambda: api.volumes.gone.add('first')),
        ('backup of volume first', lambda: api.volumes.copied.remove('first')),
        ('volume second', lambda: api.volumes.gone.add('second')),
        ('backup of volume second', api.volumes.copied.clear),
    ]:
        with pytest.raises(errors.Conflict, match=need):
            api.client().keys.delete(key.id)
        assert 'key' in api.keys
        remove()
    api.client().keys.delete(key.id)
    assert api.keys == {}
    assert api.client().keys.list() == []


def test_a_key_that_a_volume_has_left_behind(api, database, world, keep):
    spent = keep('idle-id', 'old', spent=True)
    inherited = keep('idle-id', 'inherited')
    assert needed_by(api, spent) is needed_by(api, inherited) is None
    api.volumes.copied.add('idle-id')
    assert 'snapshot' in needed_by(api, spent)


def test_a_key_that_another_binding_uses_is_needed(api, world, keep):
    key = keep('erased', world.idle.key_ref, spent=True)
    assert needed_by(api, key) == 'the binding of volume idle-id'


def test_a_chain_that_does_not_encrypt_makes_no_key_needless(
    api, database, world, keep
):
    key = keep('luks-id', 'key')
    binding = api.client().bindings.create(world.spare.id, 'luks')
    with database.write() as tx:
        db.bindings.update(
            tx, binding['id'], format_state=model.FormatState.FORMATTED
        )
    assert needed_by(api, key) == 'volume luks-id'
    with pytest.raises(errors.Conflict, match='--adopt'):
        keep('loose-id', 'key')
        api.client().conversions.import_volume(world.chain.id, 'loose')


def test_a_key_that_is_taken_up_during_its_delete_stays(
    api, keep, copy, monkeypatch
):
    key = keep('source', 'key', spent=True)

    def restore_then_delete_the_backup(project_id, volume_id):
        assert copy('new', 'source', 'backup').ok
        return False

    monkeypatch.setattr(
        api.volumes, 'has_copies', restore_then_delete_the_backup
    )
    with pytest.raises(errors.Conflict, match='just changed'):
        api.client().keys.delete(key.id)
    assert 'key' in api.keys


@pytest.mark.parametrize('part', ['exists', 'has_copies', 'delete'])
def test_in_doubt_a_key_and_its_record_stay(
    api, database, keep, monkeypatch, part
):
    def away(*arguments):
        raise driver_errors.DriverError('away')

    key = keep('deleted', 'key')
    api.volumes.gone.add('deleted')
    monkeypatch.setattr(
        api.keys if part == 'delete' else api.volumes, part, away
    )
    assert api.ask('member', 'DELETE', f'/v1/keys/{key.id}').status_code == 503
    with database.read() as tx:
        assert db.kept_keys.list(tx) == [key]
    assert 'key' in api.keys


def test_the_recovery_kit(api, database, world, keep, copy):
    header = model.Header(size=4096, extents=(model.Extent(512, b'\0\xff'),))
    with database.write() as tx:
        db.headers.put(tx, world.idle.id, header, 'digest')
    keep('idle-id', 'old', spent=True)
    kit = api.client().bindings.recovery_kit(world.idle.id)
    assert kit['header'] == {
        'size': 4096,
        'extents': [{'offset': 512, 'data': 'AP8='}],
    }
    assert kit['earlier_key_refs'] == ['old']
    # It may not be the header of the data that comes back.
    assert copy('idle-id', 'idle-id').ok
    assert api.client().bindings.recovery_kit(world.idle.id)['header'] is None


@pytest.mark.parametrize('word', ['original', 'first'])
def test_a_copy_that_may_have_missed_a_rotation_needs_the_old_key(
    api, database, world, keep, replicate, word
):
    old = keep('idle-id', 'old', spent=True)
    away = getattr(replicate(world.idle, 'degraded', [word, 'witness']), word)
    with pytest.raises(errors.Conflict, match=away.volume_name):
        api.client().keys.delete(old.id)

    for change in {'lost': True}, {'lost': False, 'state': 'in-sync'}:
        with database.write() as tx:
            db.members.update(tx, away.id, **change)
        assert needed_by(api, old) is None
