"""Copies and relays that die or hang, under a load that checks."""

import itertools
import os
import random
import re
import signal

import pytest
import rawiscsi

import harness

thorough = pytest.mark.thorough

#: Of the stores, and R for the relay.
ORDERS = [''.join(order) for order in itertools.permutations('abcR')]


def test_any_one_copy_may_be_killed(either):
    with either.served() as relay, either.loaded() as load:
        for name, store in either.stores.items():
            store.kill()
            either.wait_state(name, 'failed')
            load.wait_for_writes(50)
            assert either.status()['health'] == 'degraded'
            store.start()
            either.wait_healthy()
        assert load.progress().reconnects == 0
        either.assert_verified()

    either.assert_identical()
    either.assert_whole(either.copies['b'].url)
    story = [e['type'] for e in relay.events() if e.get('copy') == 'a']
    assert [kind for kind, _ in itertools.groupby(story)][:4] == [
        *('in-sync', 'failed', 'rebuilding', 'in-sync')
    ]


@pytest.mark.parametrize(
    'name, fault, cure',
    [
        ('a', 'hang', 'resume'),
        pytest.param('c', 'hang', 'resume', marks=thorough),
        pytest.param('b', 'cut', 'mend', marks=thorough),
    ],
)
def test_a_silent_copy_is_dropped_and_its_old_writes_do_no_harm(
    witnessed, name, fault, cure
):
    store = witnessed.stores[name]
    witnessed.options = ['timeout=1']
    # So small, that what the store had queued is written again meanwhile.
    with witnessed.served(), witnessed.loaded(span='1m', depth=16) as load:
        getattr(store, fault)()
        witnessed.wait_state(name, 'failed')
        load.wait_for_writes()
        getattr(store, cure)()
        witnessed.wait_healthy()
    witnessed.assert_identical()


@thorough
def test_the_reads_that_a_hung_copy_had_go_to_another(mirrored):
    mirrored.options = ['timeout=2']
    with mirrored.served() as relay:
        with mirrored.loaded():
            pass
        with harness.Load(
            relay.url, read=100, depth=8, rate=500, ledger=mirrored.ledger
        ) as load:
            mirrored.until(lambda: mirrored.copy('b')['reads'], 'reads')
            mirrored.stores['b'].hang()
            mirrored.wait_state('b', 'failed')
            assert load.finish().verified
        [event] = relay.events('failed')
        waited = re.fullmatch(
            r'it gave no answer for (\d+) s', event['reason']
        )
        assert int(waited[1]) >= 2


@thorough
def test_a_write_waits_for_a_copy_until_the_timeout(mirrored):
    data = b'n' * 4096
    mirrored.options = ['timeout=3600']
    with mirrored.served() as relay, rawiscsi.Initiator(relay.url) as session:
        mirrored.stores['c'].hang()
        session.login().start_write(0, data)
        mirrored.until(
            lambda: all(mirrored.holds(name, 0, data) for name in 'ab'),
            'the others to have it',
        )
        assert session.is_quiet()
        mirrored.stores['c'].resume()
        assert not session.receive().sense
        assert mirrored.holds('c', 0, data) and not relay.events('failed')


@thorough
def test_a_copy_that_fails_reads_is_read_no_more(mirrored):
    with mirrored.served() as relay:
        with mirrored.loaded():
            pass
        os.truncate(mirrored.copies['a'].path, 0)
        mirrored.assert_whole(relay.url)
        assert 'a read failed' in relay.events('failed')[0]['reason']


@thorough
def test_when_all_hang_none_is_given_up(either):
    either.options = ['timeout=1']
    with either.served(), either.loaded() as load:
        for store in either.stores.values():
            store.hang()
        either.wait_stalled()
        assert any(copy['current'] for copy in either.status()['copies'])
        for store in either.stores.values():
            store.resume()
        load.wait_for_writes()
        either.wait_healthy()
    either.assert_identical()


@thorough
def test_the_last_copy_is_waited_for(mirrored):
    a, b, c = mirrored.stores.values()
    with mirrored.served(), mirrored.loaded() as load:
        for name in 'ab':
            mirrored.stores[name].kill()
            mirrored.wait_state(name, 'failed')
            load.wait_for_writes(50)
        c.kill()
        a.start()
        b.start()
        mirrored.until(lambda: mirrored.copy('b')['connected'], 'b is back')
        assert mirrored.status()['health'] == 'stalled'
        c.start()
        mirrored.wait_healthy()
    mirrored.assert_identical()


def test_a_write_that_reached_some_copies_is_settled_before_a_read(mirrored):
    offset, data = 5 * harness.MIB, b'n' * 4096

    def has_it(name):
        return mirrored.holds(name, offset, data)

    with mirrored.served() as relay:
        mirrored.write(offset, b'o' * 4096)
        mirrored.stores['a'].hang()
        with rawiscsi.Initiator(relay.url) as session:
            session.login().start_write(offset // 512, data)
            harness.wait_for(lambda: has_it('b'), 'one copy to have it')
            relay.kill()
        mirrored.stores['a'].restart()
        assert not has_it('a')
        relay.start()
        settled = mirrored.read(offset, 4096)
        assert settled in (data, b'o' * 4096)
        relay.kill()
        relay.start()
        assert mirrored.read(offset, 4096) == settled
        mirrored.assert_verified()


def try_to_start(relay):
    """Start it, unless it says that it cannot prove a copy current yet."""
    try:
        relay.start()
    except harness.CommandFailed:
        assert relay.wait() == 75, relay.process.output
        return False
    return True


@thorough
@pytest.mark.parametrize('order', ORDERS)
def test_everything_dies_and_the_stalest_return_first(either, order):
    with either.served() as relay, either.loaded() as load:
        for name in order:
            either.stores.get(name, relay).kill()
            left = {*order[order.index(name) + 1 :]}
            if 'R' in left and len(left) > 1:
                # With witnesses, one of two left is still enough.
                load.wait_for_writes(30)
        serving = False
        for name in order:
            if name != 'R':
                either.stores[name].start()
                serving = serving or try_to_start(relay)
        assert serving
        load.wait_for_writes(30)
        either.wait_healthy()
        either.assert_verified()
    either.assert_identical()


def test_everything_dies_at_one_instant(either):
    with either.served() as relay, either.loaded(depth=32) as load:
        for last in 'ac':
            servers = relay, *(store.tgtd for store in either.stores.values())
            for server in servers:
                server.process.signal(signal.SIGSTOP)
            for server in servers:
                server.kill()
            # The relay comes back with two of them, and the third later.
            for name in either.stores.keys() - {last}:
                either.stores[name].start()
            relay.start()
            load.wait_for_writes(30)
            either.stores[last].start()
            either.wait_healthy()
        either.assert_verified()
    either.assert_identical()


@thorough
@pytest.mark.parametrize('seed', range(8))
def test_deaths_at_random_bring_back_no_old_data(either, seed):
    chance, dead = random.Random(seed), set()
    with either.served() as relay, either.loaded() as load:
        for _ in range(30):
            name = chance.choice('abcR')
            if name not in dead:
                either.stores.get(name, relay).kill()
            elif name != 'R':
                either.stores[name].start()
            elif not try_to_start(relay):
                continue
            dead ^= {name}
            load.progress()
        for name in dead - {'R'}:
            either.stores[name].start()
        if 'R' in dead:
            relay.start()
        load.wait_for_writes(30)
        either.wait_healthy()
        either.assert_verified()
    either.assert_identical()


@thorough
def test_a_relay_stops_cleanly_without_a_copy(either):
    with either.served(), either.loaded():
        either.stores['a'].kill()
        either.wait_state('a', 'failed')
    with either.served() as relay:
        assert either.status()['bytes_unreconciled'] == 0
        either.assert_whole(relay.url)
