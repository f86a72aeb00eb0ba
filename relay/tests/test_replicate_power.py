"""Stores that lose all that they had not been told to flush."""

import contextlib
import dataclasses

import pytest

import harness

pytestmark = pytest.mark.thorough


@pytest.fixture
def cached(mirrored, built, tmp_path):
    """``mirrored``, with stores that keep writes in memory until a flush."""
    with contextlib.ExitStack() as stack:
        for port, (name, copy) in enumerate(mirrored.copies.items(), 3271):
            portal = f'127.0.0.1:{port}'
            service = f'--service={built}/volatile.so,file={copy.path}'
            mirrored.stores[name] = stack.enter_context(
                harness.Relay(copy.url, tmp_path, service, listen=portal)
            )
            mirrored.copies[name] = dataclasses.replace(copy, portal=portal)
        yield mirrored


def cut_all_power(volume):
    for part in volume.relay, *volume.stores.values():
        part.kill()
    for part in *volume.stores.values(), volume.relay:
        part.start()


def test_a_copy_gets_back_what_its_cache_had(cached):
    # Too slow to write everything again before the end.
    with cached.served(), cached.loaded(flush=0, rate=300) as load:
        for name, store in cached.stores.items():
            store.kill()
            cached.wait_state(name, 'failed')
            store.start()
            cached.wait_healthy()
            load.wait_for_writes(30)
        cached.assert_verified()
    cached.assert_identical()


def test_writes_with_fua_outlast_a_power_cut(cached):
    with cached.served(), cached.loaded(flush=0, fua=True) as load:
        for _ in range(3):
            cut_all_power(cached)
            load.wait_for_writes(30)
        cached.assert_verified()
    cached.assert_identical()


def test_copies_agree_after_only_some_lost_their_cache(cached):
    with cached.served() as relay:
        cached.write(harness.MIB, b'o' * 4096)
        relay.stop()
        relay.start()
        cached.write(harness.MIB, b'n' * 4096)
        relay.kill()
        cached.stores['b'].kill()
        cached.stores['b'].start()
        relay.start()
        assert cached.read(harness.MIB, 4096) in (b'o' * 4096, b'n' * 4096)
        cached.assert_verified()
    cached.assert_identical()
