"""Fixtures for tests that run inside the lab: ``tools/lab exec pytest``.

Servers boot slowly, so the tests share one chain and one guest. With
``STORM_TEST_KEEP=NAME`` the two stay after a run, for the next one to use.
"""

import contextlib
import os

import pytest

pytest.register_assert_rewrite(
    'storm.tests.cloud.cinder.hosts',
    'storm.tests.cloud.guests',
    'storm.tests.cloud.users',
)

from cloudlab import layout  # noqa: E402
from storm.tests.cloud import guests  # noqa: E402
from storm.tests.cloud import stores  # noqa: E402
from storm.tests.cloud import users  # noqa: E402
from storm.tests.cloud.cinder import hosts  # noqa: E402

KEEP = os.environ.get('STORM_TEST_KEEP')
SHARED = KEEP or users.unique('shared')


def pytest_collection_modifyitems(items):
    # The rest of the cloud takes its time to get over the restarts.
    items.sort(key=lambda item: item.path.name == 'test_restarts.py')


@pytest.fixture(scope='session')
def admin():
    return users.User('admin')


@pytest.fixture(scope='session')
def alice():
    """A member of the project ``red``."""
    return users.User('alice')


@pytest.fixture(scope='session')
def rita():
    """A reader in ``red``."""
    return users.User('rita')


@pytest.fixture(scope='session')
def bob():
    """A member of the project ``blue``."""
    return users.User('bob')


@pytest.fixture(scope='session')
def chain(alice):
    """Alice's chain, which encrypts."""
    chains = alice.storm.chains
    found = chains.list(name=SHARED)
    chain = found[0] if found else chains.create(SHARED, users.ENCRYPT)
    try:
        yield chains.wait(chain['id'], layout.PATIENCE)
    finally:
        if not KEEP:
            alice.delete_chain(chain)


@pytest.fixture(scope='session')
def guest(alice):
    """Alice's server. A test leaves it running, with nothing attached."""
    found = alice.nova.find_server(SHARED)
    guest = (
        guests.Guest(alice, found.id) if found else guests.boot(alice, SHARED)
    )
    try:
        yield guest.wait_ready()
    finally:
        if not KEEP:
            guest.delete()


@pytest.fixture
def cleanup():
    """An ExitStack that ends with the test."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def new_volume(alice, cleanup):
    """Make volumes of Alice's, which go with the test, bound or not."""

    def create(*arguments, **fields):
        volume = alice.create_volume(*arguments, **fields)
        cleanup.callback(alice.delete_volume, volume)
        return volume

    return create


@pytest.fixture
def bound_volume(alice, chain, new_volume):
    """A small, blank volume in the shared chain."""
    volume = new_volume()
    alice.bind(chain, volume)
    return volume


@pytest.fixture
def store(alice, chain, cleanup):
    """The same, for a test whose ``chain`` keeps a store."""
    return stores.Store(alice, chain, cleanup)


@pytest.fixture
def back_up(alice, cleanup):
    """Make backups, which go with the test."""

    def create(volume, **fields):
        backup = alice.cinder.create_backup(volume_id=volume.id, **fields)
        cleanup.callback(alice.cinder.delete_backup, backup)
        hosts.wait_available(alice.cinder.get_backup, backup)
        return backup

    return create


@pytest.fixture
def snapshot(alice, cleanup):
    """Make snapshots, which go with the test."""

    def delete(made):
        alice.cinder.delete_snapshot(made)
        users.wait_for(
            lambda: not alice.cinder.find_snapshot(made.id), 'a snapshot to go'
        )

    def create(volume):
        made = alice.cinder.create_snapshot(
            volume_id=volume.id, is_forced=True
        )
        cleanup.callback(delete, made)
        hosts.wait_available(alice.cinder.get_snapshot, made)
        return made

    return create
