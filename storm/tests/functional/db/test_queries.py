from concurrent import futures
import dataclasses
import datetime
import random

from oslo_db import exception as db_errors
import pytest

from storm import db
from storm import model
from storm.model import errors

pytestmark = pytest.mark.parametrize(
    'database_url', ['sqlite', 'mariadb'], indirect=True
)


@pytest.fixture
def chain(database):
    with database.write() as tx:
        return db.chains.add(tx, model.Chain(project_id='p', name='vault'))


def bind(database, chain, volume_id):
    binding = model.Binding(
        project_id='p', chain_id=chain.id, volume_id=volume_id
    )
    with database.write() as tx:
        return db.bindings.add(tx, binding)


def event(chain, sequence, epoch=1, binding_id='b'):
    return model.Event(
        project_id='p',
        chain_id=chain.id,
        binding_id=binding_id,
        volume_id='v',
        epoch=epoch,
        sequence=sequence,
        time=model.now(),
        service='relay',
        type='login',
        severity=model.Severity.INFO,
    )


def at_once(database, work, items):
    """Run ``work(tx, item)`` for each item, from competing threads."""

    def transaction(item):
        with database.write() as tx:
            return work(tx, item)

    with futures.ThreadPoolExecutor(8) as pool:
        return list(pool.map(transaction, items))


def test_a_record_comes_back_equal(database, chain):
    with database.read() as tx:
        assert db.chains.get(tx, chain.id) == chain
        assert db.chains.find(tx, name='VAULT') is None
        with pytest.raises(errors.NotFound):
            db.chains.get(tx, 'other')


def test_a_failed_transaction_leaves_nothing(database, chain):
    with pytest.raises(errors.Duplicate), database.write() as tx:
        db.chains.bump(tx, chain.id)
        db.chains.add(tx, model.Chain(project_id='p', name=chain.name))
    with database.read() as tx:
        assert db.chains.list(tx) == [chain]


def test_a_chain_with_bindings_cannot_go(database, chain):
    bind(database, chain, 'v')
    with pytest.raises(db_errors.DBReferenceError), database.write() as tx:
        db.chains.delete(tx, chain.id)


def test_a_stale_decision_changes_nothing(database, chain):
    active = model.ProvisioningStatus.ACTIVE
    with database.write() as tx:
        db.chains.bump(tx, chain.id, deleting=True)
        with pytest.raises(errors.StaleGeneration):
            db.chains.update(
                tx, chain.id, if_generation=1, provisioning_status=active
            )
        saved = db.chains.update(tx, chain.id, gateway_host='gateway')
    assert saved.deleting
    assert saved.generation == 2
    assert saved.provisioning_status is not active


def test_locked_writers_lose_no_update(database, chain):
    def increment(tx, _):
        db.chains.get(tx, chain.id)
        seen = db.chains.lock(tx, chain.id)
        return db.chains.update(tx, chain.id, revision=seen.revision + 1)

    saved = at_once(database, increment, range(40))
    assert sorted(each.revision for each in saved) == list(range(1, 41))


def test_a_reader_does_not_wait_for_a_writer(database, chain):
    with database.write() as writer:
        db.chains.bump(writer, chain.id)
        with database.read() as reader:
            assert db.chains.get(reader, chain.id).generation == 1


@pytest.mark.parametrize('newest_first', [False, True])
def test_pages_cover_records_made_at_the_same_time(database, newest_first):
    rng = random.Random(1)
    times = [model.now() + datetime.timedelta(microseconds=n) for n in (0, 9)]
    seen, after = [], None
    with database.write() as tx:
        for n in range(20):
            made = model.Chain(
                project_id='p', name=str(n), created_at=rng.choice(times)
            )
            db.chains.add(tx, made)
        while page := db.chains.list(
            tx, limit=3, after=after, newest_first=newest_first
        ):
            seen += page
            after = (page[-1].created_at, page[-1].id)
            assert len(seen) <= 20
        assert seen == db.chains.list(tx, newest_first=newest_first)


def test_ports_are_distinct_durable_and_finite(database, chain):
    ports = range(10_000, 10_010)
    ids = [bind(database, chain, f'v{n}').id for n in ports]
    given = at_once(
        database, lambda tx, each: db.ports.allocate(tx, each, ports), ids * 2
    )
    assert sorted(given[:10]) == list(ports)
    assert given[:10] == given[10:]

    late = bind(database, chain, 'late')
    with database.write() as tx:
        with pytest.raises(errors.LimitReached):
            db.ports.allocate(tx, late.id, ports)
        db.bindings.delete(tx, ids[0])
        assert db.ports.allocate(tx, late.id, ports) == given[0]


def test_a_bindings_parts_come_back_whole_and_go_with_it(database, chain):
    binding, ports = bind(database, chain, 'v'), range(10_000, 10_002)
    owner = {'project_id': 'p', 'chain_id': chain.id}
    parts = {
        db.replica_sets: model.ReplicaSet(
            id=binding.id,
            services=(model.Service.parse('replicate,only=/\N{LOCK}'),),
            chosen_at=model.now(),
            **owner,
        ),
        db.members: model.Member(
            binding_id=binding.id,
            role=model.Role.COPY,
            bytes_left=1 << 50,
            **owner,
        ),
        db.verifications: model.Verification(
            binding_id=binding.id,
            ranges=[{'offset': 1 << 50, 'length': 512, 'copies': 'a b'}],
            **owner,
        ),
    }
    with database.write() as tx:
        for table, part in parts.items():
            assert table.get(tx, table.add(tx, part).id) == part
        own = db.ports.allocate(tx, binding.id, ports)
        other = db.ports.allocate_member(tx, parts[db.members].id, ports)
        assert {own, other} == set(ports)
        db.bindings.delete(tx, binding.id)
        assert not any(table.count(tx) for table in parts)


def test_one_of_many_gets_the_lease(database, chain):
    leases = at_once(
        database,
        lambda tx, owner: db.leases.acquire(tx, chain.id, owner, 600),
        'abcdefgh',
    )
    (lease,) = filter(None, leases)
    with database.write() as tx:
        assert db.leases.renew(tx, lease, 600)
        db.leases.release(tx, lease)
        assert db.leases.acquire(tx, chain.id, 'next', 600)


def test_an_overtaken_holder_has_no_say(database, chain):
    with database.write() as tx:
        expired = db.leases.acquire(tx, chain.id, 'a', -1)
        current = db.leases.acquire(tx, chain.id, 'b', 600)
        assert not db.leases.renew(tx, expired, 600)
        db.leases.release(tx, expired)
        db.leases.release_all(tx, 'a')
        assert db.leases.renew(tx, current, 600)
        db.leases.release_all(tx, 'b')
        assert not db.leases.renew(tx, current, 600)


def test_replayed_events_are_stored_once_and_in_order(database, chain):
    def record(tx, last):
        return db.events.record(tx, [event(chain, n) for n in range(last)])

    assert sum(at_once(database, record, [5, 20, 20, 12, 30, 1])) == 30
    with database.read() as tx:
        assert [e.sequence for e in db.events.list(tx)] == list(range(30))


@pytest.mark.parametrize('seed', range(3))
def test_each_binding_keeps_its_newest_events(database, chain, seed):
    rng = random.Random(seed)
    stored = {'a': [], 'b': []}
    with database.write() as tx:
        for _ in range(15):
            batch = [
                event(chain, rng.randrange(30), rng.randint(1, 3), binding_id)
                for binding_id in rng.choices('ab', k=rng.randrange(8))
            ]
            db.events.record(tx, batch, keep=10)
            for binding_id, places in stored.items():
                own = [e for e in batch if e.binding_id == binding_id]
                sent = dict.fromkeys((e.epoch, e.sequence) for e in own)
                places += [place for place in sent if place not in places]
                del places[:-10]
        for binding_id, places in stored.items():
            kept = db.events.list(tx, binding_id=binding_id)
            assert [(e.epoch, e.sequence) for e in kept] == places


def test_events_go_with_age_and_with_their_chain(database, chain):
    hour = datetime.timedelta(hours=1)
    odd = dataclasses.replace(
        event(chain, 1), details={'path': '\0\U0001f512\udcff'}
    )
    with database.write() as tx:
        db.events.record(tx, [odd])
        assert db.events.get(tx, odd.id).details == odd.details
        assert db.events.expire(tx, model.now() - hour) == 0
        assert db.events.expire(tx, model.now() + hour) == 1
        db.events.record(tx, [event(chain, 2)])
        db.chains.delete(tx, chain.id)
        assert db.events.count(tx) == 0


def test_notes_and_a_relays_events_do_not_crowd_each_other(
    database, chain, monkeypatch
):
    monkeypatch.setattr(db.event_log, 'NOTES_PER_BINDING', 2)
    binding = bind(database, chain, 'v')
    with database.write() as tx:
        for n in range(1, 5):
            db.events.note(tx, binding, 'cinder', 'refused')
            sent = [event(chain, n + 9, each, binding.id) for each in (0, 7)]
            db.events.record(tx, sent, keep=1)
        kept = {(each.epoch, each.sequence) for each in db.events.list(tx)}
    assert kept == {(0, 3), (0, 4), (7, 13)}


def test_what_belongs_to_a_binding_goes_with_it(database, chain):
    binding = bind(database, chain, 'v')
    conversion = model.Conversion(
        project_id='p',
        chain_id=chain.id,
        binding_id=binding.id,
        direction=model.Direction.EXPORT,
        volume_id='v',
        plain_volume_id='w',
    )
    slots = model.Extent(32768, random.Random(1).randbytes(512 * 1024))
    header = model.Header(size=2**24, extents=(slots,))
    with database.write() as tx:
        db.conversions.add(tx, conversion)
        ports = {
            db.ports.allocate(tx, binding.id, range(2)),
            db.ports.allocate_plain(tx, conversion.id, range(2)),
        }
        assert ports == {0, 1}
        for digest in ('old', 'new'):
            db.headers.put(tx, binding.id, header, digest)
        assert db.headers.get(tx, binding.id) == header
        assert db.headers.digests(tx, chain.id) == {binding.id: 'new'}

        db.bindings.delete(tx, binding.id)
        assert db.headers.get(tx, binding.id) is None
        assert db.conversions.count(tx) == 0


def test_a_rehearsal_leaves_nothing(database, chain):
    with database.rehearse() as tx:
        db.projects.update(tx, 'p', require_binding=True)
    with database.read() as tx:
        assert not db.projects.get(tx, 'p').require_binding
