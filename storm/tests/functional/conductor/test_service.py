"""The conductor's threads and RPC, on the in-process transport."""

import dataclasses
import threading
from unittest import mock

import pytest
import sqlalchemy as sa

import harness
from storm import db
from storm.conductor import metrics
from storm.conductor import service
from storm.db import tables
from storm.drivers import loading
from storm.model import errors
from storm.rpc import box
from storm.rpc import box_client
from storm.rpc import conductor as conductor_rpc
from storm.rpc import steering as steering_rpc
from storm.rpc import transport
from storm.tests import insights

EVENT = (
    '{"time":"2026-01-01T00:00:00Z","epoch":1,"sequence":1,'
    '"service":"relay","type":"ready","severity":"info"}'
)

on_each_database = pytest.mark.parametrize(
    'database_url', ['sqlite', 'mariadb'], indirect=True
)


class SteeringAgent:
    def __init__(self, sim, conductor):
        self._gateways, self._conductor = sim.gateways, conductor
        self._lock = threading.Lock()

    def sync(self):
        with self._lock:
            chains = self._conductor.get_steering('gateway')
            self._gateways.built = {chain.id: chain for chain in chains}
            return self.get_reports()

    def get_reports(self):
        return self._gateways.get_reports('gateway')


class Boxes:
    """The simulation's boxes, made safe for threads, with a long poll."""

    def __init__(self, sim):
        self._boxes = sim.boxes
        self._lock = threading.Lock()
        self.acknowledged = set()

    def status(self, endpoint):
        with self._lock:
            return self._boxes.status(endpoint)

    def load(self, endpoint, wanted):
        with self._lock:
            return self._boxes.load(endpoint, wanted)

    def header(self, endpoint, binding_id):
        with self._lock:
            return self._boxes.header(endpoint, binding_id)

    def log(self, endpoint, binding_id, lines):
        self.status(endpoint)
        return [box.LogLine(time='', binding_id=binding_id, text='hi')] * lines

    def samples(self, endpoint, binding_id, seconds):
        if self.status(endpoint).revision < 6:
            return None
        return [box.Sample(age_ms=seconds, length_ms=1)]

    def poll(self, endpoint, status_tag, acknowledged, wait):
        self.acknowledged.add(acknowledged)
        with self._lock:
            self._boxes.tick()
            status = self._boxes.status(endpoint)
        events = tuple((each.binding_id, EVENT) for each in status.volumes)
        batch = 'batch' if events else None
        return box.News(status_tag=repr(status), batch=batch, events=events)


@pytest.fixture
def boxes(sim, monkeypatch):
    made = Boxes(sim)
    monkeypatch.setattr(box_client, 'BoxClient', lambda context: made)
    return made


@pytest.fixture
def start(sim, boxes, tmp_path):
    def override(**options):
        for name, value in options.items():
            sim.conf.set_override(name, value, 'conductor')

    override(pki_dir=str(tmp_path), gateway_hosts=['gateway'])
    bus = transport.in_process(sim.conf)
    client = conductor_rpc.ConductorClient(bus)
    sim.client, sim.wake = client, client.wake
    agent = steering_rpc.server(bus, 'gateway', SteeringAgent(sim, client))
    agent.start()
    drivers = loading.Drivers(
        compute=sim.compute,
        network=sim.network,
        volume=sim.volumes,
        keys=sim.keys,
    )
    running = []

    def start(**options):
        override(**options)
        running.append(service.Conductor(sim.conf, bus, sim.database, drivers))
        running[-1].start()
        return running[-1]

    yield start
    for conductor in running:
        conductor.stop()
    agent.stop()
    agent.wait()
    bus.cleanup()


def wait_active(sim, table, record_id):
    harness.wait_for(
        lambda: sim.get(table, record_id).provisioning_status == 'ACTIVE',
        f'the {table.noun} to be ACTIVE',
    )


@on_each_database
def test_hints_alone_carry_a_chain_through_its_life(sim, start, boxes):
    conductor = start(check_interval=3600)
    chain, volume = sim.create_chain(), sim.add_disk()
    binding = sim.bind(chain, volume)
    wait_active(sim, db.bindings, binding)
    splice = sim.attach(volume)
    wait_active(sim, db.splices, splice)
    harness.wait_for(conductor.settled, 'the conductor to settle')
    harness.wait_for(lambda: 'batch' in boxes.acknowledged, 'the events')
    assert [event.type for event in sim.all(db.events)] == ['ready']

    sim.detach(splice)
    sim.unbind(binding, 'destroy')
    harness.wait_for(lambda: not sim.all(db.bindings), 'the unbind')
    sim.delete_chain(chain)
    harness.wait_for(lambda: not sim.all(db.chains), 'the delete')
    sim.assert_nothing_left()


def test_a_log_or_the_reason_for_none_crosses_the_bus(sim, start):
    start()
    wait_active(sim, db.chains, sim.create_chain())
    (middlebox,) = sim.all(db.middleboxes)
    lines = sim.client.get_log(middlebox.id, None, 2)
    assert [line.text for line in lines] == ['hi', 'hi']
    sim.boxes.silent = True
    with pytest.raises(errors.Unavailable, match='does not answer'):
        sim.client.get_log(middlebox.id, None, 2)


def test_samples_or_the_reason_for_none_cross_the_bus(sim, start):
    def samples():
        return sim.client.get_samples(middlebox.id, 'binding', 7)

    start()
    wait_active(sim, db.chains, sim.create_chain())
    (middlebox,) = sim.all(db.middleboxes)
    assert samples() == [box.Sample(age_ms=7, length_ms=1)]
    sim.boxes.revision = 5
    assert samples() is None
    sim.boxes.silent = True
    with pytest.raises(errors.Unavailable, match='does not answer'):
        samples()


def test_an_insight_crosses_the_bus(sim, start, boxes):
    start()
    wait_active(sim, db.chains, sim.create_chain())
    (middlebox,) = sim.all(db.middleboxes)
    for answer in insights.REPORT, box.Insight(), None:
        boxes.insight = mock.Mock(return_value=answer)
        assert sim.client.get_insight(middlebox.id, 'binding') == answer


def test_leakage_or_its_refusal_crosses_the_bus(sim, start, boxes):
    def ask(answer):
        boxes.leakage = mock.Mock(side_effect=[answer])
        return sim.client.get_leakage(middlebox.id, 'binding', 'first')

    start()
    wait_active(sim, db.chains, sim.create_chain())
    (middlebox,) = sim.all(db.middleboxes)
    found = dataclasses.replace(
        sim.vaults.leakage,
        transforms=('encrypt',),
        spread=(box.Spread(members=1, files=2, bytes=3),),
    )
    assert ask(None) is None
    assert ask(found) == found
    boxes.leakage.assert_called_with(mock.ANY, 'binding', 'first')
    with pytest.raises(errors.Conflict, match='no store'):
        ask(box_client.Refused('no store'))
    with pytest.raises(errors.Unavailable, match='not now'):
        ask(box_client.BoxError('not now'))
    # A box may call any refusal final.
    boxes.log = mock.Mock(side_effect=box_client.Refused('no log'))
    with pytest.raises(errors.Unavailable, match='no log'):
        sim.client.get_log(middlebox.id, None, 1)


def test_a_gateway_is_listed_for_as_long_as_it_has_chains(
    sim, start, monkeypatch
):
    def gateways():
        found = sim.client.get_gateways()
        return [(each.host, each.silence, len(each.reports)) for each in found]

    start()
    wait_active(sim, db.chains, sim.create_chain())
    sim.conf.set_override('gateway_hosts', ['new'], 'conductor')
    monkeypatch.setattr(steering_rpc, 'REPORT_TIMEOUT', 0.5)
    expected = [
        ('gateway', None, 1),
        ('new', 'the steering agent does not answer', 0),
    ]
    harness.wait_for(lambda: gateways() == expected, 'both gateways')


def test_steps_are_counted_by_their_outcome(sim, start):
    def boots(outcome):
        labels = {'step': 'BootBox', 'outcome': outcome}
        name = 'storm_conductor_steps_total'
        return metrics.REGISTRY.get_sample_value(name, labels) or 0

    def fail_once(spec):
        sim.compute.create = create
        raise errors.Unavailable('no room')

    create, sim.compute.create = sim.compute.create, fail_once
    failed, done = boots('failed'), boots('done')
    start()
    wait_active(sim, db.chains, sim.create_chain())
    assert (boots('failed'), boots('done')) == (failed + 1, done + 1)


def test_the_sweep_finds_a_chain_whose_hint_was_lost(sim, start):
    start(check_interval=0.1)
    sim.wake = lambda chain_id: None
    wait_active(sim, db.chains, sim.create_chain())


def test_a_restarted_conductor_does_not_wait_for_its_own_lease(sim, start):
    chain = sim.create_chain()
    with sim.database.write() as tx:
        assert db.leases.acquire(tx, chain, 'me', 3600)
    start(name='me')
    wait_active(sim, db.chains, chain)


def test_the_lease_of_a_dead_conductor_expires(sim, start):
    chain = sim.create_chain()
    with sim.database.write() as tx:
        assert db.leases.acquire(tx, chain, 'another', 1)
    start(name='me')
    wait_active(sim, db.chains, chain)


def test_a_stuck_chain_holds_up_no_other(sim, start):
    stuck, freed = sim.create_chain('stuck'), threading.Event()
    create = sim.compute.create

    def hang(spec):
        if spec.chain_id == stuck:
            freed.wait()
        create(spec)

    sim.compute.create = hang
    conductor = start()
    try:
        wait_active(sim, db.chains, sim.create_chain('other'))
        assert not conductor.settled()
    finally:
        freed.set()
    wait_active(sim, db.chains, stuck)


@on_each_database
def test_two_conductors_do_each_thing_once(sim, start):
    start()
    start()
    chains = [sim.create_chain(name) for name in 'abc']
    bindings = [sim.bind(chain, sim.add_disk()) for chain in chains * 2]
    for binding in bindings:
        wait_active(sim, db.bindings, binding)
    assert len(sim.compute.servers) == len(sim.all(db.middleboxes)) == 3
    assert sim.boxes.formats == len(sim.keys.passphrases) == 6


def test_a_call_that_outlasts_the_lease_keeps_it(sim, start):
    create, calls = sim.compute.create, []
    freed = threading.Event()

    def hang(spec):
        calls.append(spec)
        freed.wait()
        create(spec)

    def expiry():
        with sim.database.read() as tx:
            return tx.scalar(sa.select(tables.chains.c.lease_expires_at))

    sim.compute.create = hang
    chain = sim.create_chain()
    start(lease_time=1)
    try:
        harness.wait_for(lambda: calls, 'the call')
        first = expiry()
        harness.wait_for(lambda: expiry() > first, 'the lease to be renewed')
    finally:
        freed.set()
    wait_active(sim, db.chains, chain)
    assert len(calls) == 1
