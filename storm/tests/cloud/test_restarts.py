"""Restarts under load lose nothing, and open no way around the chain."""

import concurrent.futures
import contextlib
import re
import threading

from cloudlab import control
from cloudlab import layout
import harness
from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts

CONDUCTORS = ('storm-conductor-1', 'storm-conductor-2')
#: Each group is killed together. The load must go on while it is away.
GROUPS = [
    ('neutron-agent', 'neutron-agent-host2'),
    ('storm-steering-agent',),
    ('cinder-volume',),
    CONDUCTORS,
    ('rabbitmq',),
    ('mariadb',),
]


def initiators(volume):
    """Return the addresses that are logged in to the volume's real target."""
    listed = harness.run('tgtadm', '--op=show', '--mode=target').stdout
    return {
        address
        for target in re.split(r'^Target \d+: ', listed, flags=re.MULTILINE)
        if volume.id in target.partition('\n')[0]
        for address in re.findall(r'IP Address: (\S+)', target)
    }


@contextlib.contextmanager
def watching_initiators(volume):
    """Yield a set that collects every address seen on the real target."""
    seen, stop = set(), threading.Event()

    def watch():
        while not stop.wait(0.2):
            seen.update(initiators(volume))

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(watch)
        try:
            yield seen
        finally:
            stop.set()
        watcher.result()


def log_size(service):
    return (layout.LOGS / f'{service}.log').stat().st_size


def wait_for_log(service, offset, words):
    log = layout.LOGS / f'{service}.log'
    users.wait_for(
        lambda: words.encode() in log.read_bytes()[offset:],
        f'{service} to log "{words}"',
    )


#: What a service logs once it has done what could disturb the data path.
SETTLED = {
    'neutron-agent': 'Cleaning stale br-int flows',
    'cinder-volume': 'Driver initialization completed successfully',
}


def test_a_verifying_load_rides_out_every_restart(
    alice, admin, chain, guest, bound_volume, cleanup
):
    cleanup.callback(control.start, *(n for group in GROUPS for n in group))
    (egress,) = admin.sdk.network.ports(name=f'storm-egress-{chain["id"]}')
    device = guest.attach(bound_volume)
    cleanup.callback(guest.detach, bound_volume)
    (splice,) = admin.storm.splices.list(
        volume_id=bound_volume.id, all_projects=True
    )

    with watching_initiators(bound_volume) as seen, guest.load(device) as load:
        for group in GROUPS:
            offset = log_size(group[0])
            control.kill(*group)
            load.wait_for_writes()
            control.start(*group)
            if group[0] in SETTLED:
                wait_for_log(group[0], offset, SETTLED[group[0]])
            load.wait_for_writes()
        # Only a control plane that has healed can bind another volume.
        other = alice.create_volume()
        cleanup.callback(alice.delete_volume, other)
        alice.bind(chain, other)
        load.wait_for_writes()

    assert (load.result['errors'], load.result['mismatches']) == (0, 0)
    assert seen == {egress.fixed_ips[0]['ip_address']}
    stored = users.backing_file(bound_volume).read_bytes()
    assert harness.LOAD_MARKER not in stored

    # What the compute host holds opens the chain, but not the real target.
    held = admin.storm.splices.connection(splice['id'])
    account = {
        'auth_username': held['chap_name'],
        'auth_password': held['chap_secret'],
    }
    real = hosts.real_connection(bound_volume)
    assert hosts.admits(real | account | {'target_portal': held['portal']})
    assert not hosts.admits(real | account)
    with hosts.Attachment(alice, other) as attachment:
        assert not attachment.is_direct
