"""What Cinder is told of the volumes of a store, and which copies it gets."""

import datetime

import pytest

from storm import db
from storm import model
from storm.tests.functional.api.test_replication import admission
from storm.tests.functional.api.test_replication import announce
from storm.tests.functional.api.test_replication import refusal

HOUR = datetime.timedelta(hours=1)
ACTIVE = {
    'project_id': 'ours',
    'provisioning_status': model.ProvisioningStatus.ACTIVE,
}
EXPORT = {'host': '192.0.2.9', 'port': 3260, 'iqn': 'iqn.disk', 'lun': 1}


@pytest.fixture
def bind(database):
    """Give a function that formats a volume in a new chain, or as a clone."""

    def add(name, service=None, clone_of=None, **fields):
        with database.write() as tx:
            if clone_of:
                chain = db.chains.get(tx, clone_of.chain_id)
            else:
                services = (model.Service(service),)
                chain = model.Chain(
                    name=model.new_id(), services=services, **ACTIVE
                )
                db.chains.add(tx, chain)
            binding = model.Binding(
                chain_id=chain.id,
                volume_id=f'{name}-id',
                volume_name=name,
                created_at=model.now() - 9 * HOUR,
                store_binding_id=clone_of and clone_of.id,
                **{'format_state': model.FormatState.FORMATTED} | fields,
                **ACTIVE,
            )
            return db.bindings.add(tx, binding)

    return add


@pytest.fixture
def leave(api, database):
    def remove(binding):
        api.client().bindings.delete(binding.id, 'keep')
        with database.write() as tx:
            db.bindings.delete(tx, binding.id)

    return remove


def test_an_admission_tells_what_a_volume_is_to_a_store(api, bind, leave):
    bind('clone', clone_of=bind('whole', 'dedup'))
    bind('part', 'disperse')
    bind('other', 'encrypt')
    bind('refused', 'disperse', format_state=model.FormatState.REFUSED)
    leave(bind('kept', 'disperse'))
    for name, role, first in [
        ('whole', 'whole', None),
        ('clone', 'handle', 'whole-id'),
        ('part', 'part', None),
        ('kept', 'part', None),
        ('other', None, None),
        ('refused', None, None),
        ('unknown', None, None),
    ]:
        told = admission(api, name)
        assert (told['store_role'], told['store_volume_id']) == (role, first)
        assert told['stale'] is None
    assert not admission(api, 'kept', model.now() - 10 * HOUR)['store_role']


def test_an_earlier_wrapper_gets_no_store_and_copies_none(api, bind):
    whole = bind('whole', 'dedup')
    for binding in whole, bind('part', 'disperse'), bind('c', clone_of=whole):
        path = f'/v1/volumes/{binding.volume_id}/admission?project_id=ours'
        told = api.ask('cinder', 'GET', path, at='1.5').json()['admission']
        assert 'upgrade' in told['stale'] and 'store_role' not in told

        path = f'/v1/bindings/{binding.id}/export'
        answers = [
            api.ask('cinder', 'PUT', path, at=version, export=EXPORT)
            for version in ('1.5', '1.6', '1.5')
        ]
        # The last restores an export that a relay is using.
        assert [each.status_code for each in answers] == [409, 204, 204]
        assert 'upgrade' in answers[0].text


def test_no_part_or_handle_is_cloned_or_overwritten(api, database, bind):
    bind('part', 'disperse')
    bind('clone', clone_of=bind('whole', 'dedup'))
    for name, words in ('part', 'only a part'), ('clone', 'empty handle'):
        assert words in refusal(announce, api, 'new', name)
        assert words in refusal(announce, api, name, name, source='snapshot')
        assert words in refusal(announce, api, name, 'plain', source='backup')
    assert 'handle' in refusal(announce, api, 'new', 'clone', source='backup')
    with database.read() as tx:
        assert not any(each.reopening for each in db.bindings.list(tx))


def test_a_restored_part_joins_no_chain(api, bind):
    bind('part', 'disperse')
    assert announce(api, 'new', 'part', source='backup') is None
    assert admission(api, 'new')['store_role'] == 'part'


def test_a_restored_store_joins_the_chain_that_it_left_last(api, bind, leave):
    leave(bind('whole', 'dedup'))
    leave(again := bind('whole', 'dedup'))

    restored = announce(api, 'new', 'whole', source='backup')
    assert restored['chain_id'] == again.chain_id and restored['adopt']
    blank = model.now() - 10 * HOUR
    assert not announce(api, 'old', 'whole', source='backup', taken_at=blank)


def test_a_store_is_not_overwritten_under_its_clones(api, bind):
    bind('trial', clone_of=bind('whole', 'dedup'))
    assert announce(api, 'twin', 'whole')['adopt']
    reason = refusal(announce, api, 'whole', 'whole', source='snapshot')
    assert 'storm.volume.has_clones' in reason and "'trial'" in reason


@pytest.mark.parametrize(
    ('manual', 'source', 'hours_ago', 'lost'),
    [
        (True, 'whole', 3, True),
        (True, 'whole', 1, False),
        (True, 'other', 1, True),
        (False, 'whole', 3, False),
    ],
)
def test_a_revert_loses_no_snapshot_that_somebody_asked_for(
    api, database, bind, manual, source, hours_ago, lost
):
    whole, _ = bind('whole', 'dedup'), bind('other', 'dedup')
    snapshot = model.Snapshot(
        project_id='ours',
        chain_id=whole.chain_id,
        binding_id=whole.id,
        store_binding_id=whole.id,
        volume_id=whole.volume_id,
        kind=model.SnapshotKind.STORE,
        state=model.SnapshotState.READY,
        name='monday',
        manual=manual,
        ready_at=model.now() - 2 * HOUR,
    )
    with database.write() as tx:
        db.snapshots.add(tx, snapshot)
    copy = {'source': 'backup', 'taken_at': model.now() - hours_ago * HOUR}
    if lost:
        assert "'monday'" in refusal(announce, api, 'whole', source, **copy)
    else:
        assert announce(api, 'whole', source, **copy)['reopening']
