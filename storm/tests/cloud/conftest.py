"""Fixtures for tests that run inside the lab: ``tools/lab exec pytest``.

Servers boot slowly, so the tests share one chain and one guest. With
``STORM_TEST_KEEP=NAME`` the two stay after a run, for the next one to use.
"""

import contextlib
import os

import pytest

pytest.register_assert_rewrite(
    'storm.tests.cloud.guests', 'storm.tests.cloud.users'
)

from cloudlab import layout  # noqa: E402
from storm.tests.cloud import guests  # noqa: E402
from storm.tests.cloud import users  # noqa: E402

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
