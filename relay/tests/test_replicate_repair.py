"""Verify, rebuild, growth, reads, and changes in the number of copies."""

import os
import random

import pytest
import rawiscsi
import replicated

import harness

MIB = harness.MIB
SIZE = 8 * MIB
UNMAP = 0x42


@pytest.fixture
def copies(tgtd, tmp_path):
    """The original is full of data."""
    made = replicated.Replicated(tgtd, tmp_path, SIZE)
    made.put('a', 0, random.Random(0).randbytes(SIZE))
    return made


def all_differences(served):
    ranges, offset = [], 0
    while True:
        page = served.command('differences', str(offset))
        ranges += [
            (r['offset'], r['length'], r['copies']) for r in page['ranges']
        ]
        if not (offset := page['next']):
            return ranges


def test_verify_names_each_range_and_rebuild_mends_it(copies):
    copies.format('abc')
    with copies.serving('abc', 'rebuild-rate=1G') as served:
        assert served.verify('first')['differences'] == 0
        copies.put('b', MIB - 100, bytes(200))
        copies.put('c', 3 * MIB, bytes(9))
        copies.put('a', 3 * MIB, bytes(8))
        assert served.verify('first')['differences'] == 0, 'that one has run'

        assert served.verify('second')['verify_state'] == 'done'
        expected = [(MIB - 512, 1024, 'b'), (3 * MIB, 512, 'a,b,c')]
        assert all_differences(served) == expected
        events = served.relay.events('differs')
        assert [
            (e['offset'], e['length'], e['copies']) for e in events
        ] == expected
        assert not copies.are_equal('ab'), 'verify repairs nothing'

        assert served.command('rebuild', 'b')['ok']
        served.wait_healthy()
        assert served.history('b') == ['in-sync', 'rebuilding', 'in-sync']
        assert served.copy('b')['bytes_repaired'] == 3 * 4096
        assert copies.image('b') in (copies.image('a'), copies.image('c'))


def test_many_differences_come_in_pages(copies):
    copies.format('ab')
    places = range(MIB, 2 * MIB, 1024)
    with copies.serving('ab', 'rebuild-rate=1G') as served:
        for offset in places:
            copies.put('b', offset, bytes(512))
        assert served.verify()['differences'] == len(places)
        assert served.command('differences', '0')['next']
        assert all_differences(served) == [(at, 512, 'a,b') for at in places]


def test_bad_commands_are_refused(copies):
    copies.format('a')
    with copies.serving('a') as served:
        for action, argument, cause in [
            ('verify', '', 'needs an id'),
            ('verify', 'x' * 200, 'needs an id'),
            ('differences', '-1', 'an offset in bytes'),
            ('rebuild', 'x', 'no copy is named'),
            ('rebuild', 'a', 'last current copy'),
            ('scrub', '', 'the actions are'),
        ]:
            assert cause in served.command(action, argument)['error']
        status = served.verify()
        assert status['verify_state'] == 'failed'
        assert 'fewer than two' in status['verify_reason']


def test_a_copy_is_added_and_verified_under_load(copies):
    copies.format('ab')
    with (
        copies.serving('abc', 'rebuild-rate=8M') as served,
        harness.Load(served.relay.url, verify=True) as load,
    ):
        assert served.copy('c')['bytes_total'] == SIZE
        load.wait_for_writes()
        served.wait_healthy()
        status = served.verify()
        assert (status['verify_state'], status['differences']) == ('done', 0)
        assert load.finish().verified
        assert served.history('c') == ['rebuilding', 'in-sync']
        assert all(served.copy(name)['reads'] for name in 'abc')
    assert copies.are_equal('abc')


def test_a_rebuild_serves_no_reads_and_resumes(copies):
    copies.format('a')
    with copies.serving('ab', 'rebuild-rate=512K') as served:
        harness.wait_for(
            lambda: served.copy('b')['bytes_left'] < SIZE, 'progress'
        )
        for _ in range(4):
            assert served.read(SIZE - 512, 512) == copies.image('a')[-512:]
        assert served.copy('b')['reads'] == 0
        assert served.status()['reason'] == 'b is being rebuilt'
    with copies.serving('ab') as served:
        served.wait_healthy()
        assert 0 < served.copy('b')['bytes_total'] < SIZE
    assert copies.are_equal('ab')


def test_a_copy_that_was_left_out_gets_what_it_missed(copies, refusal):
    copies.format('ab')
    with copies.serving('a') as served:
        served.write(MIB, b'n' * 4096)
        assert (
            served.wait_state('b', 'failed')['reason']
            == 'no option gives its URL'
        )
    assert 'no current copy can be reached' in refusal(*copies.arguments('b'))
    with copies.serving('ba') as served:
        assert served.read(MIB, 4096) == b'n' * 4096
        served.wait_healthy()
        assert served.copy('b')['bytes_total'] < MIB
        assert served.copy('b')['bytes_repaired'] == 4096


def test_a_stranger_with_data_joins_only_when_asked(copies):
    copies.format('a')
    copies.put('b', 0, b'mine')
    copies.add('s', SIZE // 2)
    with copies.serving('abs') as served:
        assert 'not blank' in served.wait_state('b', 'failed')['reason']
        assert 'too small' in served.wait_state('s', 'failed')['reason']
        served.write(0, b'x' * 512)
        assert copies.image('b').startswith(b'mine')

        assert served.command('rebuild', 'b')['ok']
        served.wait_state('b', 'in-sync')
    assert copies.are_equal('ab')


def test_the_last_copy_retires_only_when_another_is_in_sync(copies):
    copies.format('a')
    data = copies.image('a')
    with copies.serving('ab', 'retire=a', 'retire=never') as served:
        assert served.copy('never')['state'] == 'retired'
        served.wait_state('a', 'retired')
        changes = [
            (e['copy'], e['type'])
            for e in served.relay.events()
            if 'copy' in e
        ]
        assert changes.index(('a', 'in-sync')) == 0
        assert ('b', 'in-sync') in changes[-2:]
        assert served.status()['health'] == 'healthy'
        served.write(0, b'x' * 512)
    assert copies.image('a') == data
    with copies.serving('b') as served:
        assert [copy['name'] for copy in served.status()['copies']] == ['b']
        assert served.read(0, 1024) == b'x' * 512 + data[512:1024]


def test_the_volume_grows_once_every_copy_has(copies, tgtd):
    def grow(name):
        tgtd.grow(copies[name], 2 * SIZE)
        assert served.relay.control('rescan')['ok']
        harness.wait_for(lambda: served.copy(name)['size'] > SIZE, 'growth')

    copies.add('c', 3 * SIZE)
    copies.format('abc')
    with copies.serving('abc') as served:
        grow('a')
        served.write(0, b'x' * 512)
        assert not served.relay.events('resized')

        copies.put('c', SIZE, b'left over')
        grow('b')
        [event] = harness.wait_for(
            lambda: served.relay.events('resized'), 'the export grows'
        )
        assert event['size'] == 2 * SIZE
        assert len({served.read(SIZE, 512) for _ in range(6)}) == 1
        assert served.verify()['differences'] == 0


def test_a_large_replica_does_not_enlarge_the_volume(copies, tgtd):
    copies.add('b', 3 * SIZE)
    copies.format('ab')
    with copies.serving('ab') as served:
        tgtd.grow(copies['a'], 2 * SIZE)
        assert served.relay.control('rescan')['ok']
        harness.wait_for(lambda: served.relay.events('resized'), 'growth')
        tgtd.delete('target', tid=copies['a'].tid, force=True)
        served.write(0, b'x' * 512)
        served.wait_state('a', 'failed')
        served.write(MIB, b'x' * 512)
    assert [e['size'] for e in served.relay.events('resized')] == [2 * SIZE]


def test_a_discard_leaves_the_copies_equal(copies):
    thin = {'lun_parameters': {'thin_provisioning': 1}}
    copies.add('t', SIZE, **thin)
    copies.add('u', SIZE, **thin)
    copies.put('t', 0, os.urandom(SIZE))
    copies.format('tu')
    ranges = (2048).to_bytes(8) + (4096).to_bytes(4) + bytes(4)
    parameters = bytes([0, 22, 0, 16, 0, 0, 0, 0]) + ranges
    # The third copy joins later, and cannot discard.
    with (
        copies.serving('tub') as served,
        rawiscsi.Initiator(served.relay.url) as session,
    ):
        served.wait_healthy()
        unmap = rawiscsi.cdb_10(UNMAP, 0, len(parameters))
        assert not session.login().run(unmap, data=parameters).sense
        assert len({session.read(2048, 1) for _ in range(6)}) == 1
        assert served.verify()['differences'] == 0
        assert served.history('b') == ['rebuilding', 'in-sync']


def test_a_crash_is_reconciled_before_it_is_read(copies):
    copies.format('abc')
    with copies.serving('abc', 'rebuild-rate=4K') as served:
        for offset in MIB, 6 * MIB:
            served.write(offset, b'w' * 4096)
        served.relay.kill()
        # As if a further write had reached one copy alone.
        copies.put('b', 6 * MIB + 8192, b'half')
        served.relay.start()
        assert served.status()['health'] == 'healthy'
        assert served.status()['bytes_unreconciled']
        assert len({served.read(6 * MIB + 8192, 512) for _ in range(6)}) == 1
    assert copies.are_equal('abc')


def test_a_slow_copy_gets_few_reads(tmp_path):
    with (
        harness.private_network(),
        harness.stores(tmp_path, 2, SIZE) as stores,
        harness.replicating_relay(
            [store.volume for store in stores], tmp_path / 'state', tmp_path
        ) as relay,
    ):
        stores[0].limit('2mbit')
        stores[1].limit('200mbit')
        harness.run_load(relay.url, read=100, size=65536, depth=8)
        slow, quick = replicated.Served(relay).status()['copies']
        assert 0 < slow['reads'] < quick['reads'] / 5
