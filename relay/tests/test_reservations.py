"""RESERVE and RELEASE, and persistent reservations with their file."""

import contextlib
import json
import random
import struct

import pytest
import rawiscsi
from rawiscsi import CONFLICT
from rawiscsi import READ_10
from rawiscsi import TEST_UNIT_READY
from rawiscsi import WRITE_10
from rawiscsi import Initiator
from rawiscsi import cdb_10

import harness

REGISTER, RESERVE, RELEASE, CLEAR = range(4)
PREEMPT, PREEMPT_AND_ABORT, REGISTER_ANY_KEY = range(4, 7)
WRITE_EXCLUSIVE, EXCLUSIVE_ACCESS = 1, 3
WRITE_REGISTRANTS, ACCESS_REGISTRANTS, WRITE_ALL, ACCESS_ALL = range(5, 9)
TYPES = 1, 3, 5, 6, 7, 8
RESERVE_6, RELEASE_6 = bytes([0x16]), bytes([0x17])
POWER_ON, RESTARTED, NEXUS_LOST = 0x062900, 0x062904, 0x062907
CLEARED, RELEASED, PREEMPTED = 0x062A03, 0x062A04, 0x062A05
PERSIST = 0x01


class Host(Initiator):
    """Its key is its ISID."""

    def __init__(self, url, key):
        super().__init__(url, isid=key)
        self.key = key

    def order(self, action, kind=0, other=0, *, key=None, flags=0):
        cdb = struct.pack('>BBB2xIx', 0x5F, action, kind, 24)
        key = self.key if key is None else key
        return cdb, struct.pack('>QQ4xB3x', key, other, flags)

    def out(self, *order, **details):
        cdb, data = self.order(*order, **details)
        return self.run(cdb, data=data, immediate=24).sense

    def register(self, flags=0):
        assert self.out(REGISTER, other=self.key, key=0, flags=flags) == 0

    def query(self, action):
        result = self.run(cdb_10(0x5E, 0, 0xFFFF, action), 0xFFFF)
        assert result.sense == 0
        return result.data

    def keys(self):
        return [key for (key,) in struct.iter_unpack('>Q', self.query(0)[8:])]

    def reservation(self):
        data = self.query(1)[8:]
        return struct.unpack('>Q5xB2x', data) if data else None

    def access(self):
        read = self.run(cdb_10(READ_10, 0, 1), 512).sense
        write = self.run(cdb_10(WRITE_10, 0, 1), data=bytes(512)).sense
        assert {read, write} <= {0, CONFLICT}
        return 'r' * (not read) + 'w' * (not write)


@pytest.fixture
def file(tmp_path):
    (tmp_path / 'state').mkdir()
    return tmp_path / 'state' / 'reservations'


@pytest.fixture
def relay(tapped, file):
    return tapped('--reservations-file', file, '--serial', 'one')


@pytest.fixture
def connect(relay):
    with contextlib.ExitStack() as stack:
        yield lambda key: stack.enter_context(Host(relay.url, key)).login()


@pytest.fixture
def hosts(connect):
    """Three that have registered."""
    hosts = [connect(key) for key in (1, 2, 3)]
    for host in hosts:
        host.register()
    return hosts


def test_each_type_admits_whom_it_should(tap, hosts, connect):
    holder, registrant, stranger = hosts[0], hosts[1], connect(9)
    for kind, expected in {
        WRITE_EXCLUSIVE: ('r', 'r'),
        EXCLUSIVE_ACCESS: ('', ''),
        WRITE_REGISTRANTS: ('rw', 'r'),
        ACCESS_REGISTRANTS: ('rw', ''),
        WRITE_ALL: ('rw', 'r'),
        ACCESS_ALL: ('rw', ''),
    }.items():
        assert holder.out(RESERVE, kind) == 0
        assert stranger.reservation() == (int(kind < WRITE_ALL), kind)
        assert holder.access() == 'rw'
        assert (registrant.access(), stranger.access()) == expected
        assert stranger.run(TEST_UNIT_READY).sense == 0
        assert holder.out(RELEASE, kind) == 0
        assert registrant.attentions() == [RELEASED] * (kind >= 5)
        assert holder.attentions() == stranger.attentions() == []
    assert not tap.commands(0x5E, 0x5F)


def test_no_command_that_changes_data_passes_a_reservation(hosts):
    assert hosts[0].out(RESERVE, WRITE_EXCLUSIVE) == 0
    for opcode in bytes.fromhex(
        '0a 2a aa 8a 41 93 2e ae 8e 89 8b 15 55 35 91'
    ):
        assert hosts[1].run(bytes([opcode])).sense == CONFLICT


def test_wrong_requests_change_nothing(hosts, connect):
    a, b, _ = hosts
    assert a.out(RESERVE, EXCLUSIVE_ACCESS) == 0
    before = a.query(3)
    assert connect(9).out(CLEAR) == CONFLICT
    assert b.out(CLEAR, key=1) == CONFLICT
    assert b.out(REGISTER, other=7, key=0) == CONFLICT
    assert b.out(RESERVE, EXCLUSIVE_ACCESS) == CONFLICT
    assert b.out(RELEASE, EXCLUSIVE_ACCESS) == 0
    assert b.out(PREEMPT, EXCLUSIVE_ACCESS, 77) == CONFLICT
    assert b.out(PREEMPT, EXCLUSIVE_ACCESS, 0) == 0x052600
    assert b.out(PREEMPT, 2, 1) == 0x052400
    assert b.out(REGISTER, other=7, flags=0x08) == 0x052600
    assert b.out(7) == 0x052400
    assert a.out(RESERVE, WRITE_EXCLUSIVE) == CONFLICT
    assert a.out(RESERVE, 0x10 | EXCLUSIVE_ACCESS) == 0x052400
    assert a.out(RELEASE, WRITE_EXCLUSIVE) == 0x052604
    assert a.run(a.order(CLEAR)[0], data=bytes(8)).sense == 0x051A00
    assert a.query(3) == before


def test_preempting_the_holder_takes_its_place(hosts):
    a, b, c = hosts
    assert a.out(RESERVE, WRITE_EXCLUSIVE) == 0
    assert b.out(PREEMPT, EXCLUSIVE_ACCESS, a.key) == 0
    assert a.access() == ''
    assert [h.attentions() for h in hosts] == [[PREEMPTED], [], [RELEASED]]
    assert (c.keys(), c.reservation()) == ([2, 3], (2, EXCLUSIVE_ACCESS))


def test_preempting_a_reservation_that_all_hold(hosts):
    a, b, c = hosts
    assert a.out(RESERVE, WRITE_ALL) == 0
    assert b.out(PREEMPT, WRITE_EXCLUSIVE, a.key) == 0
    assert (b.keys(), b.reservation()) == ([2, 3], (0, WRITE_ALL))
    assert b.out(PREEMPT, WRITE_EXCLUSIVE, 0) == 0
    assert (b.keys(), b.reservation()) == ([2], (2, WRITE_EXCLUSIVE))
    assert a.attentions() == c.attentions() == [PREEMPTED]


def test_clearing_tells_the_others(hosts):
    assert hosts[1].out(RESERVE, ACCESS_ALL) == hosts[0].out(CLEAR) == 0
    assert [h.attentions() for h in hosts] == [[], [CLEARED], [CLEARED]]
    assert (hosts[0].keys(), hosts[0].reservation()) == ([], None)


@pytest.mark.parametrize(
    ('action', 'fate'),
    [(PREEMPT, CONFLICT), (PREEMPT_AND_ABORT, rawiscsi.ABORTED)],
)
def test_a_fenced_host_writes_nothing_afterwards(tap, hosts, action, fate):
    victim, fencer, _ = hosts
    assert victim.out(RESERVE, WRITE_REGISTRANTS) == 0
    tap.flowing.clear()
    victim.start_write(0, b'a' * 512)
    victim.ping()
    cdb, data = fencer.order(action, WRITE_REGISTRANTS, victim.key)
    fencer.start(cdb, writes=24, immediate=data)
    assert fencer.is_quiet()
    victim.start_write(1, b'b' * 512)
    victim.ping()
    assert fencer.run(TEST_UNIT_READY).sense == 0
    assert fencer.reservation() == (victim.key, WRITE_REGISTRANTS)

    tap.flowing.set()
    assert fencer.receive().sense == 0
    assert [victim.receive().sense for _ in range(2)] == [0, fate]
    assert fencer.read(0, 2) == b'a' * 512 + bytes(512)


def test_the_full_status_names_each_port(hosts):
    assert hosts[1].out(RESERVE, EXCLUSIVE_ACCESS) == 0
    assert hosts[0].query(3) == struct.pack('>II', 3, 3 * 60) + b''.join(
        struct.pack(
            '>Q4xBB4xHIBxH', key, key == 2, 3 * (key == 2), 1, 36, 0x45, 32
        )
        + f'iqn.test:raw,i,0x{key:012x}'.encode().ljust(32, b'\0')
        for key in (1, 2, 3)
    )


def test_a_registration_outlasts_sessions_and_resets(hosts, connect):
    a, b, _ = hosts
    assert a.out(RESERVE, EXCLUSIVE_ACCESS) == 0
    b.manage(7)
    assert a.is_dropped()
    a, stranger = connect(1), connect(9)
    assert (a.greeting, a.access()) == (NEXUS_LOST, 'rw')
    assert (stranger.greeting, stranger.access()) == (POWER_ON, '')


def test_another_account_cannot_pass_for_the_holder(relay):
    accounts = [{'name': n, 'secret': f'secret of {n}'} for n in 'ab']
    relay.control('set-accounts', accounts=accounts)
    with Host(relay.url, 1) as holder, Host(relay.url, 1) as impostor:
        holder.login(('a', 'secret of a')).register()
        assert holder.out(RESERVE, EXCLUSIVE_ACCESS) == 0
        assert impostor.login(('b', 'secret of b')).access() == ''


def test_registrations_are_limited(relay):
    for key in range(1, 66):
        with Host(relay.url, key) as host:
            sense = host.login().out(REGISTER_ANY_KEY, other=key)
        assert sense == (0 if key <= 64 else 0x055504)
    relay.kill()
    relay.start()
    with Host(relay.url, 1) as host:
        assert len(host.login().query(3)) == 8 + 64 * 60


def test_reserve_and_persistent_reservations_exclude_each_other(connect):
    a, b = connect(1), connect(2)
    assert a.run(RESERVE_6).sense == b.run(RELEASE_6).sense == 0
    assert (a.access(), b.access()) == ('rw', '')
    assert a.out(REGISTER_ANY_KEY, other=1) == CONFLICT
    assert a.run(bytes([0x57])).sense == 0
    a.register()
    assert a.run(RESERVE_6).sense == b.run(bytes([0x56])).sense == CONFLICT
    assert a.out(RESERVE, WRITE_EXCLUSIVE) == 0
    assert a.run(RESERVE_6).sense == a.run(RELEASE_6).sense == 0
    assert b.access() == 'r'


@pytest.mark.parametrize('seed', range(2))
def test_any_state_survives_a_crash(relay, connect, seed):
    def state():
        for host in hosts:
            host.attentions()
        return hosts[0].query(3), [host.access() for host in hosts]

    rng = random.Random(seed)
    hosts = [connect(key) for key in (1, 2, 3)]
    for _ in range(4):
        for _ in range(25):
            host = rng.choice(hosts)
            host.attentions()
            action = rng.choice([1, 1, 1, 2, 3, 4, 5, 6, 6, 6, 6])
            other = rng.choice(
                [0, 1, 2, 3] if action < 6 else [0, host.key, host.key]
            )
            host.out(action, rng.choice(TYPES), other)
        before = state()
        relay.kill()
        relay.start()
        hosts = [connect(key) for key in (1, 2, 3)]
        for host in hosts:
            known = host.key in host.keys()
            assert host.greeting == (RESTARTED if known else POWER_ON)
        assert state() == before


def test_a_lost_file_is_a_power_cycle(relay, file, connect):
    host = connect(1)
    host.register(PERSIST)
    assert host.query(2) == bytes.fromhex('0008 15b1 ea01 0000')
    relay.kill()
    file.unlink()
    relay.start()
    host = connect(1)
    assert (host.greeting, host.keys()) == (POWER_ON, [])


def test_without_a_file_nothing_is_promised(volume, tmp_path):
    with (
        harness.Relay(volume.url, tmp_path) as relay,
        Host(relay.url, 1) as host,
    ):
        assert not host.login().query(2)[2] & PERSIST
        assert host.out(REGISTER_ANY_KEY, other=1, flags=PERSIST) == 0x052600


def test_what_cannot_be_saved_does_not_happen(relay, file, hosts):
    file.parent.rename(file.parent.with_name('gone'))
    assert hosts[0].out(RESERVE, EXCLUSIVE_ACCESS) == 0x044400
    assert (hosts[1].reservation(), hosts[1].access()) == (None, 'rw')
    [event] = relay.events('reservations-not-saved')
    assert str(file) in event['reason']


def test_a_file_that_cannot_be_trusted_stops_the_relay(volume, file, refusal):
    def reason(text, path=file):
        file.write_text(text)
        line = refusal('--reservations-file', path, '--serial=one', volume.url)
        assert file.read_text() == text
        return line

    entry = {'key': '01' * 8, 'port': '61', 'account': '', 'holder': False}
    good = {'version': 1, 'serial': 'one', 'generation': 1, 'type': 0}
    good |= {'persists': False, 'registrations': [entry]}
    for change, expected in [
        ({'version': 2}, 'it has version 2'),
        ({'serial': 'two'}, 'of the disk two, not of one'),
        ({'type': 1}, 'damaged'),
        ({'type': 2}, 'damaged'),
        ({'registrations': [entry] * 2}, 'damaged'),
        ({'registrations': [entry | {'port': '61' * 256}]}, 'damaged'),
    ]:
        assert expected in reason(json.dumps(good | change))
    assert 'not a reservations file' in reason(json.dumps(good)[:-9])
    assert 'cannot write' in reason('', file.with_name('no') / 'folder')
