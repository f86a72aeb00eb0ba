"""What the tests of Cinder share. A format takes seconds, so they are few."""

import contextlib
import types

import pytest

from storm import conf as storm_conf
from storm.drivers.openstack import volume as cinder
from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts

_SMALL = {'volume_backend_name': 'wrapped', 'lab:mib_per_gib': '64'}
_CHAINABLE = _SMALL | {'storm_splice': '<is> True'}


@pytest.fixture(scope='package')
def driver():
    conf = storm_conf.new()
    conf([], default_config_files=['/etc/storm/storm.conf'])
    return cinder.CinderDriver(conf)


@pytest.fixture(scope='package')
def kinds(admin):
    """Volume types that no other test uses, so that usage can be counted."""
    specs = {
        'chainable': _CHAINABLE,
        'plain': _SMALL,
        'multiattach': _CHAINABLE | {'multiattach': '<is> True'},
    }
    with contextlib.ExitStack() as stack:
        names = {}
        for role, extra_specs in specs.items():
            made = admin.cinder.create_type(
                name=users.unique(role), extra_specs=extra_specs
            )
            stack.callback(admin.cinder.delete_type, made)
            names[role] = made.name
        yield types.SimpleNamespace(**names)


@pytest.fixture(scope='package')
def secret(alice, chain, kinds):
    """An encrypted volume. A test leaves it detached, starting with 0x5A."""
    volume = alice.create_volume(kinds.chainable)
    try:
        alice.bind(chain, volume)
        with hosts.Attachment(alice, volume) as disk:
            disk.write(0x5A)
        yield volume
    finally:
        alice.delete_volume(volume)


@pytest.fixture
def usage(alice, kinds):
    """Read how much of those types Alice's project uses and has reserved."""

    def read():
        path = f'/os-quota-sets/{alice.project_id}?usage=true'
        quotas = hosts.call(alice, 'GET', path).json()['quota_set']
        return {
            name: (quota['in_use'], quota['reserved'])
            for name, quota in quotas.items()
            if name.partition('_')[2] in vars(kinds).values()
        }

    return read
