"""Six members with parity=2, of which two or three are lost or lie."""

import itertools
import re
import signal

import dispersed
import pytest
import rawiscsi

import harness

thorough = pytest.mark.thorough

MIB = dispersed.MIB
FAULTS = 'lose', 'blank', 'corrupt', 'spoil'
PAIRS = [''.join(pair) for pair in itertools.combinations(dispersed.NAMES, 2)]
BACK = ['rebuilding', 'in-sync']


def cases(*quick):
    """Every fault for every pair. A few of them are quick enough for CI."""
    return [
        pytest.param(*case, marks=() if case in quick else thorough)
        for case in itertools.product(FAULTS, PAIRS)
    ]


def strike(volume, fault, names):
    for name in names:
        getattr(volume, fault)(name)


def recover_and_lose_others(volume, fault, pair):
    """Repair must leave enough for the loss of two others."""
    if fault == 'lose':
        for name in pair:
            volume.servers[name].start()
    volume.heal()
    assert volume.relay.stop() == 0
    others = [name for name in dispersed.NAMES if name not in pair]
    first = PAIRS.index(pair) % 3
    volume.assert_survives_loss_of(others[first : first + 2])


@pytest.mark.parametrize('fault, pair', cases(('corrupt', 'ab')))
def test_two_may_fail_after_a_clean_stop(six, fault, pair):
    with six.served(), six.loaded():
        pass
    strike(six, fault, pair)
    with six.served():
        six.assert_whole()
        with six.loaded():
            pass
        recover_and_lose_others(six, fault, pair)


@pytest.mark.parametrize('fault, pair', cases(('blank', 'ad')))
def test_two_may_fail_after_a_kill(six, fault, pair):
    # Never flushed, and cut off in mid-stride: the journal has the last of it.
    with six.served() as relay:
        with six.loaded(flush=0):
            relay.kill()
            strike(six, fault, pair)
            relay.start()
        six.assert_whole()
        recover_and_lose_others(six, fault, pair)


@pytest.mark.parametrize('fault, pair', cases())
def test_two_may_fail_while_it_serves(six, fault, pair):
    with six.served():
        with six.loaded() as load:
            strike(six, fault, pair)
            assert load.wait_for_writes(100).reconnects == 0
        six.assert_whole()
        recover_and_lose_others(six, fault, pair)


@thorough
@pytest.mark.parametrize('gone, liar', ['ab', 'ba', 'fc'])
def test_one_may_be_lost_while_another_lies(six, gone, liar):
    with six.served(), six.loaded():
        pass
    six.lose(gone)
    six.spoil(liar)
    with six.served():
        six.assert_whole()
        with six.loaded():
            pass


@thorough
@pytest.mark.parametrize('pair', ['ab', 'cf'])
@pytest.mark.parametrize(
    'start, end', [(0, 512), (4096, 8192), (4096, dispersed.HEAD)]
)
def test_damage_to_a_label_or_superblock_mends_itself(six, pair, start, end):
    with six.served(), six.loaded():
        pass
    for name in pair:
        six.corrupt(name, start, end)
    with six.served():
        six.wait_healthy()
        assert 'failed' not in six.history(pair[0])
        recover_and_lose_others(six, 'corrupt', pair)


def test_each_member_is_announced_and_damage_is_named(six):
    data = dispersed.noise(2 * MIB)
    with six.served():
        six.write(0, data)
    six.spoil('b')
    six.lose('e')
    with six.served() as relay:
        assert six.read(0, len(data)) == data
        six.until(lambda: six.history('b')[-2:] == BACK, 'a repair')
        status = six.status()
        assert status['health'] == 'degraded'
        assert status['reason'].startswith('e has failed: ')
        damaged = [m['name'] for m in status['members'] if m['damaged_blocks']]
        assert damaged == ['b']
        [event] = relay.events('failed')
        assert (event['member'], event['url']) == ('e', six.members['e'].url)
        assert [six.history(name) for name in 'acdf'] == [['in-sync']] * 4


# ---- More than parity covers ----


def count_failures(volume, data):
    """Read each block alone. It must be right, or fail."""
    failures = 0
    with volume.session() as session:
        for at in range(0, len(data), 4096):
            result = dispersed.read_result(session, at)
            if result.sense:
                assert result.sense >> 16 == dispersed.MEDIUM_ERROR
                failures += 1
            else:
                assert result.data == data[at : at + 4096]
    return failures


@pytest.fixture
def filled(six):
    six.data = dispersed.noise(MIB)
    six.above = ('--backend-timeout=1',)
    with six.served():
        six.write(0, six.data)
    return six


@pytest.mark.parametrize(
    'fault', ['lose', *(pytest.param(f, marks=thorough) for f in FAULTS[1:])]
)
def test_with_three_lost_some_reads_fail_and_none_lies(filled, fault):
    with filled.served('timeout=1'):
        assert count_failures(filled, filled.data) == 0
        strike(filled, fault, 'ace')
        assert 0 < count_failures(filled, filled.data) < 256
        if fault != 'spoil':
            filled.wait_stalled()
            with filled.session() as session:
                assert dispersed.write_result(session, 0, b'x' * 4096).sense


@thorough
@pytest.mark.parametrize('fault', FAULTS)
@pytest.mark.parametrize('names', ['abc', 'def', 'bdf'])
def test_with_three_lost_before_the_start_none_lies(filled, fault, names):
    strike(filled, fault, names)
    with filled.served():
        assert count_failures(filled, filled.data) > 0


@thorough
def test_writes_wait_for_a_third_member_and_go_on(six):
    data = dispersed.noise(MIB)
    with six.served():
        six.write(0, data)
    strike(six, 'lose', 'abc')
    with six.served(), six.session() as session:
        assert six.status()['health'] == 'stalled'
        session.start_write(2 * MIB // 512, b'n' * 4096)
        assert session.is_quiet()
        six.servers['b'].start()
        assert not session.receive().sense
        assert six.read(0, MIB) == data
        assert six.read(2 * MIB, 4096) == b'n' * 4096


@thorough
def test_too_few_members_are_refused_but_can_be_salvaged(filled):
    with filled.served() as relay:
        relay.kill()
    strike(filled, 'lose', 'abc')
    line = filled.refusal(status=75)
    assert 'too few members: 3 of 6' in line and 'salvage=yes' in line
    images = filled.save()
    with filled.served('salvage=yes') as relay:
        assert count_failures(filled, filled.data) > 0
        assert 'may be missing' in relay.events('salvage')[0]['reason']
    assert filled.save() == images

    filled.servers['a'].start()
    with filled.served():
        assert count_failures(filled, filled.data) == 0


@thorough
def test_an_old_image_of_a_member_brings_nothing_back(six):
    with six.served():
        six.write(0, b'o' * MIB)
    old = six.save()
    with six.served():
        six.write(0, b'n' * MIB)
    six.restore({name: old[name] for name in 'ab'})
    with six.served():
        assert six.read(0, MIB) == b'n' * MIB
        six.wait_healthy()
        six.until(lambda: six.history('a') == BACK, 'the news of a')
    six.lose('c')
    six.lose('d')
    with six.served():
        assert six.read(0, MIB) == b'n' * MIB


@thorough
def test_a_scrub_that_had_no_parity_to_spare_proves_nothing(blank_six):
    volume, data = blank_six, dispersed.noise(MIB)
    volume.format('parity=1')
    with volume.served():
        volume.write(0, data)
    # The first rows have their parity on f.
    volume.corrupt('f', 0, 512)
    rows = dispersed.HEAD + 2 * MIB
    volume.corrupt('f', rows, rows + 65536)
    volume.lose('a')
    volume.above = ('--backend-timeout=1',)
    with volume.served():
        volume.verify()
        assert volume.copy('f')['state'] == 'rebuilding'
        volume.servers['a'].start()
        volume.wait_healthy()
    volume.lose('b')
    with volume.served():
        assert volume.read(0, MIB) == data


@thorough
@pytest.mark.parametrize('gone', 'bc')
def test_a_write_that_one_member_missed_waits_for_the_others(blank_six, gone):
    """Replay must not take its rows for torn, wherever its record went."""
    volume, old, new = blank_six, b'o' * 20 * 4096, b'n' * 20 * 4096
    volume.format('parity=1', 'size=1M')
    with volume.served():
        volume.write(0, old)
    with volume.served('timeout=1') as relay, volume.session() as session:
        volume.servers['a'].process.signal(signal.SIGSTOP)
        session.write(0, new)
        assert not session.run(rawiscsi.cdb_10(0x35, 0, 0)).sense
        relay.kill()
    volume.servers['a'].restart()
    volume.lose(gone)

    # It may refuse, but must not give the old data.
    copy = volume.target('copy', MIB)
    for option in 'salvage=no', 'salvage=yes':
        arguments = '--export', copy.url, *volume.arguments(option)
        result = harness.run_relay(*arguments, volume.backend, check=False)
        if result.returncode:
            assert re.search('too few members|cannot read', result.stderr)
        assert copy.path.read_bytes().count(b'o') == 0

    volume.servers[gone].start()
    with volume.served():
        assert volume.read(0, len(new)) == new


@thorough
def test_members_that_are_rebuilding_excuse_no_write(three):
    with three.served():
        three.write(0, dispersed.noise(MIB))
    # The scrub is so slow that both stay flagged.
    with three.served('rebuild-rate=4K'), three.session() as session:
        for name in 'ab':
            three.corrupt(name, 0, 512)
            three.wait_state(name, 'rebuilding')
        session.write(0, b'o' * 8192)
        for name in 'ab':
            three.servers[name].process.signal(signal.SIGSTOP)
        writes = three.copy('c')['writes']
        session.start_write(0, b'n' * 8192)
        three.until(lambda: three.copy('c')['writes'] > writes, 'the write')
        strike(three, 'lose', 'ab')
        three.wait_stalled()
        assert session.is_quiet()
        for name in 'ab':
            three.servers[name].start()
        assert not session.receive().sense
        assert session.read(0, 16) == b'n' * 8192


@thorough
def test_a_verify_tells_of_its_own_scrub_and_of_what_it_waited_for(three):
    data = dispersed.noise(MIB)
    with three.served():
        three.write(0, data)
    with three.served('rebuild-rate=512K'):
        assert three.verify('first')['verify_done'] >= MIB
        three.spoil('b')
        assert three.read(0, MIB) == data
        assert three.status()['verify_done'] >= MIB
        assert three.status()['damaged_blocks'] == 0

        assert three.command('verify', 'second')['ok']
        seen = []

        def is_done():
            status = three.status()
            seen.append(status['verify_done'])
            return status['verify_state'] == 'done'

        scrubs = len(three.relay.events('scrubbed'))
        three.until(is_done, 'the verify')
        assert seen == sorted(seen) and seen[-1] >= MIB
        found = [e['damaged_blocks'] for e in three.relay.events('scrubbed')]
        assert three.status()['damaged_blocks'] >= max([0, *found[scrubs:]])
