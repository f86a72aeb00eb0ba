"""``down`` leaves nothing running, and ``up`` brings everything back."""

import pathlib

import psutil

import harness
from storm.tests.system import instance

LOAD = {'size': '4k:64k', 'depth': 8, 'span': '8m', 'rate': 1000}


def inventory(storm):
    api = storm.api
    records = [*api.chains.list(), *api.bindings.list(), *api.splices.list()]
    volumes = storm.standalone('volume', 'list', '--json')
    return [record['id'] for record in records], volumes


def test_down_then_up_keeps_everything(storm, tmp_path):
    volumes = ['left', 'right']
    urls = {}
    for volume in volumes:
        storm.create_volume(volume)
        urls[volume] = storm.bind('vault', volume)
    storm.create_volume('plain')
    urls['plain'] = storm.standalone('attach', 'plain')
    for volume, url in urls.items():
        harness.run_load(url, ledger=tmp_path / volume, **LOAD)
    events = harness.wait_for(storm.api.events.list, 'events')
    before, status = inventory(storm), storm.status()

    storm.standalone('down')

    assert storm.status()['state'] == 'down'
    assert not any(instance.is_alive(p['pid']) for p in status['processes'])
    names = harness.run('ip', 'netns', 'list').stdout
    assert not any(each['name'] in names for each in status['namespaces'])
    assert not pathlib.Path(status['run_dir']).exists()
    assert list(psutil.net_if_addrs()) == ['lo']

    storm.standalone('up')

    # The old URLs work as soon as "up" returns, with no new attach.
    for volume, url in urls.items():
        report = harness.run_load(url, 0, ledger=tmp_path / volume, **LOAD)
        assert report.verified > 0
        assert storm.standalone('attach', volume) == url
    assert inventory(storm) == before
    kept = storm.api.events.list()
    assert all(event in kept for event in events)
    storm.wait_until_healthy()


def test_a_load_rides_through_down_and_up(storm):
    storm.create_volume('busy')
    url = storm.bind('vault', 'busy')

    with harness.Load(
        url, verify=True, reconnect=True, patience=300, **LOAD
    ) as load:
        load.wait_for_writes()
        storm.standalone('down')
        storm.standalone('up')
        load.wait_for_writes()

        assert load.finish().reconnects > 0
    instance.assert_encrypted(storm.stored_file('busy'))
