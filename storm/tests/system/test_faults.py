"""Processes die under a self-verifying load on two volumes of one chain."""

import contextlib
import json
import time

import pytest

import harness
from storm.tests.system import instance

VOLUMES = ['left', 'right']
# Small enough that most of it is written, and so checked, in every test.
LOAD = {'size': '4k:64k', 'depth': 8, 'span': '8m', 'flush': 1}
# What carries data is killed under an unlimited load, so that it dies with
# commands in its hands. Elsewhere the load only has to keep going.
FLAT_OUT, GENTLE = False, 500


@pytest.fixture(scope='module')
def urls(storm):
    for volume in VOLUMES:
        storm.create_volume(volume)
    return {volume: storm.bind('vault', volume) for volume in VOLUMES}


@pytest.fixture(scope='module')
def stray_packets(storm):
    """Count what reaches the storage other than from the egress gateway."""
    egress, storage = storm.namespace('egress'), storm.namespace('storage')
    (device,) = json.loads(
        harness.run(
            'ip', '-n', egress, '-j', '-4', 'a', 'ls', 'storage'
        ).stdout
    )
    gateway = device['addr_info'][0]['local']
    nft = ['ip', 'netns', 'exec', storage, 'nft']
    harness.run(
        *nft,
        f"""table ip witness {{
            counter stray {{}}
            chain input {{
                type filter hook input priority raw
                ip saddr != {gateway} counter name stray
            }}
        }}""",
    )

    def count():
        listing = harness.run(*nft, '--json', 'list counter ip witness stray')
        return json.loads(listing.stdout)['nftables'][-1]['counter']['packets']

    return count


@pytest.fixture
def rate():
    return FLAT_OUT


@pytest.fixture
def loads(storm, urls, stray_packets, rate):
    """Each test adds to one ledger, and so checks all earlier writes too."""
    with contextlib.ExitStack() as stack:
        loads = [
            stack.enter_context(
                harness.Load(
                    url,
                    ledger=storm.directory / f'{volume}.ledger',
                    reconnect=True,
                    patience=120,
                    rate=rate,
                    **LOAD,
                )
            )
            for volume, url in urls.items()
        ]
        wait_for_writes(loads)
        yield loads


def wait_for_writes(loads):
    for load in loads:
        load.wait_for_writes(100)


def count_writing(loads):
    """How many of the loads complete a write in the next half second."""
    before = {load: load.progress().writes for load in loads}
    time.sleep(0.5)
    return sum(load.progress().writes > before[load] for load in loads)


def assert_nothing_lost_or_leaked(storm, loads, stray_packets):
    reports = [load.finish() for load in loads]
    assert all(report.verified > report.writes > 0 for report in reports)
    assert stray_packets() == 0
    for volume in VOLUMES:
        instance.assert_encrypted(storm.stored_file(volume))
    return reports


def assert_only_the_relays_lead_to_storage(storm, loads):
    """With the relays frozen, writes stop. With a way around, they go on."""
    with instance.frozen(storm.pids('relay')):
        harness.wait_for(lambda: count_writing(loads) == 0, 'writes to stop')
    wait_for_writes(loads)


@pytest.mark.parametrize(
    ('role', 'rate'),
    [
        ('relay', FLAT_OUT),
        ('guard', FLAT_OUT),
        ('box-agent', GENTLE),
        ('daemon', GENTLE),
        ('ovs-vswitchd', FLAT_OUT),
        ('ovsdb-server', GENTLE),
        ('supervisor', GENTLE),
        ('tgtd', FLAT_OUT),
    ],
)
def test_kill(storm, loads, stray_packets, role):
    before = storm.pids(role)

    instance.kill(before[0])

    harness.wait_for(
        lambda: len(storm.pids(role)) == len(before), f'a new {role}'
    )
    wait_for_writes(loads)
    storm.wait_until_healthy()
    assert before[0] not in storm.pids(role)
    assert_only_the_relays_lead_to_storage(storm, loads)
    assert_nothing_lost_or_leaked(storm, loads, stray_packets)


def test_a_dead_relay_stops_its_own_volume_only(storm, loads, stray_packets):
    # A frozen agent cannot bring the relay back.
    with instance.frozen(storm.pids('box-agent')):
        instance.kill(storm.pids('relay')[0])
        harness.wait_for(
            lambda: count_writing(loads) == 1, 'one volume to stop'
        )

    wait_for_writes(loads)
    reports = assert_nothing_lost_or_leaked(storm, loads, stray_packets)
    assert sorted(report.reconnects > 0 for report in reports) == [False, True]
    storm.wait_until_healthy()


@contextlib.contextmanager
def control_plane_stopped(storm):
    with storm.control_plane_stopped():
        yield
    storm.wait_until_healthy()


@pytest.mark.parametrize('rate', [GENTLE])
def test_io_goes_on_without_the_control_plane(storm, loads, stray_packets):
    with (
        control_plane_stopped(storm),
        instance.frozen(storm.pids('box-agent')),
    ):
        for load in loads:
            load.wait_for_writes(500)
    wait_for_writes(loads)

    reports = assert_nothing_lost_or_leaked(storm, loads, stray_packets)
    assert [report.reconnects for report in reports] == [0, 0]


def test_relays_return_without_the_control_plane(storm, loads, stray_packets):
    with control_plane_stopped(storm):
        for relay in storm.pids('relay'):
            instance.kill(relay)
        wait_for_writes(loads)

    reports = assert_nothing_lost_or_leaked(storm, loads, stray_packets)
    assert all(report.reconnects > 0 for report in reports)
