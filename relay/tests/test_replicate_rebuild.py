"""Rebuilds and growth, under load and with stores that fail meanwhile."""

import contextlib
import time

import pytest
import spread

import harness
from harness import MIB
from harness import mounts

thorough = pytest.mark.thorough

DATA = b'data' * (spread.SIZE // 4)


@pytest.fixture
def behind(mirrored):
    """Only the original is current, and the others lack all of it."""
    mirrored.copies['a'].path.write_bytes(DATA)
    mirrored.act('--choose', 'a')
    return mirrored


@thorough
def test_a_copy_gets_only_what_it_missed(mirrored):
    with mirrored.served():
        mirrored.stores['b'].kill()
        mirrored.write(5 * MIB, b'm' * 4096)
        mirrored.stores['b'].start()
        mirrored.wait_state('b', 'in-sync')
        assert 4096 <= mirrored.copy('b')['bytes_repaired'] <= MIB
    mirrored.assert_identical()


@thorough
def test_a_rebuild_keeps_to_its_rate_and_shows_progress(behind):
    rate, seen = 8 * MIB, []
    behind.options = [f'rebuild-rate={rate}']

    def is_done():
        seen.append(behind.copy('c')['bytes_left'])
        # However slow the machine is. The first piece need not wait.
        allowed = rate * (time.monotonic() - began) + 2 * MIB
        assert spread.SIZE - seen[-1] <= allowed
        return not seen[-1]

    began = time.monotonic()
    with behind.served():
        behind.until(is_done, 'the rebuild')
    assert seen == sorted(seen, reverse=True)
    behind.assert_identical()


@thorough
def test_a_rebuild_resumes_after_a_kill(behind):
    def left():
        return behind.copy('c')['bytes_left']

    behind.options = ['rebuild-rate=1M']
    with behind.served() as relay, behind.loaded(rate=200, span='1m'):
        behind.until(lambda: left() < spread.SIZE // 2, 'progress')
        copy = behind.copy('c')
        assert (copy['state'], copy['reads']) == ('rebuilding', 0)
        relay.kill()
        relay.start()
        behind.wait_state('c', 'rebuilding')
        assert behind.copy('c')['bytes_total'] < spread.SIZE - 2 * MIB
        behind.wait_healthy()
    behind.assert_identical()


def test_a_half_rebuilt_copy_never_takes_a_good_ones_place(behind):
    behind.options = ['rebuild-rate=64K']
    with behind.served() as relay:
        behind.until(lambda: behind.copy('b')['bytes_repaired'], 'progress')
        behind.stores['a'].kill()
        behind.wait_stalled()
        relay.kill()
    assert behind.refusal(status=75).startswith(spread.UNREACHABLE)

    behind.stores['a'].start()
    behind.options = []
    with behind.served():
        behind.wait_healthy()
    assert behind.holds('a', 0, DATA)
    behind.assert_identical()


@thorough
def test_a_rebuild_goes_on_from_another_source(either):
    either.options = ['rebuild-rate=8M']
    with either.served(), either.loaded(rate=300):
        assert either.command('rebuild', 'c')['ok']
        either.stores['a'].kill()
        either.wait_state('c', 'in-sync')
        either.stores['a'].start()
        either.wait_healthy()
    either.assert_identical()


@thorough
def test_a_rebuild_never_overwrites_a_newer_write(mirrored):
    # All writes fall within the first few pieces of each rebuild.
    with mirrored.served(), mirrored.loaded(span='2m', depth=32, rate=20000):
        for turn, name in enumerate('abc' * 4):
            mirrored.stores[name].kill()
            mirrored.wait_state(name, 'failed')
            assert mirrored.command('rebuild', name)['ok']
            mirrored.stores[name].start()
            mirrored.wait_healthy()
            assert mirrored.verify(str(turn))['differences'] == 0
    mirrored.assert_identical()


@thorough
def test_a_verify_fails_with_a_copy_and_not_the_volume(mirrored):
    mirrored.options = ['rebuild-rate=64K']
    with mirrored.served(), mirrored.loaded() as load:
        assert mirrored.command('verify', 'slow')['ok']
        mirrored.stores['b'].kill()
        load.wait_for_writes(50)
        assert mirrored.verify('slow')['verify_state'] == 'failed'


@thorough
def test_a_full_store_is_failed_until_it_has_room(tmp_path):
    small = tmp_path / 'small'
    small.mkdir()
    with contextlib.ExitStack() as stack:
        stack.enter_context(mounts.private_mounts())
        harness.run('mount', '-t', 'tmpfs', '-o', 'size=2m', 'small', small)
        volume = stack.enter_context(spread.volume(tmp_path, 2))
        tgtd = stack.enter_context(harness.Tgtd(small))
        volume.copies['c'] = tgtd.add_target('small', spread.SIZE)
        volume.act('--format')
        with volume.served() as relay, volume.loaded():
            volume.wait_state('c', 'failed', 'a write failed')
            volume.until(lambda: len(relay.events('failed')) > 2, 'retries')
            assert volume.status()['health'] == 'degraded'
            story = [e['type'] for e in relay.events() if e.get('copy') == 'c']
            assert 'in-sync' not in story[story.index('failed') :]
            harness.run('mount', '-o', 'remount,size=32m', small)
            volume.wait_healthy()
        volume.assert_identical()


@thorough
def test_every_copy_is_extended(either):
    size = 2 * spread.SIZE
    with either.served() as relay:
        for name, store in either.stores.items():
            assert relay.control('rescan')['size'] == spread.SIZE
            store.tgtd.grow(either.copies[name], size)
        either.wait_healthy()
        assert relay.control('rescan')['size'] == size
        with either.loaded(start=spread.SIZE):
            relay.kill()
            relay.start()
        assert relay.control('status')['size'] == size
        either.assert_verified()
    either.assert_identical()


@thorough
def test_a_copy_that_missed_the_growth_waits_until_it_is_grown(either):
    size = 2 * spread.SIZE
    with either.served() as relay:
        either.stores['c'].kill()
        for name in 'ab':
            either.stores[name].tgtd.grow(either.copies[name], size)
        either.until(
            lambda: relay.control('rescan').get('size') == size, 'growth'
        )
        with either.loaded(start=spread.SIZE):
            either.stores['c'].start()
            either.wait_state('c', 'failed', 'too small')
            either.stores['c'].tgtd.grow(either.copies['c'], size)
            assert relay.control('rescan')['ok']
            either.wait_healthy()
    either.assert_identical()
