"""Rescans, key changes and header backups, all without a new relay."""

import dataclasses
import json
import os
import subprocess
import sys

import pytest

import harness
from storm import model
from storm.agent.middlebox import launch
from storm.rpc import box
from storm.rpc import box_client
from storm.tests.functional.middlebox import support

replace = dataclasses.replace

#: A relay of the first release, as far as an agent can tell.
OLD_RELAY = """
import json, socket, sys
status = dict(ok=True, protocol=1, state='serving', size=1, legs=[])
status |= dict(pid=1, counters={}, services=[])
with socket.create_server(sys.argv[2], family=socket.AF_UNIX) as listener:
    while True:
        with listener.accept()[0] as caller:
            caller.recv(65536)
            caller.sendall(json.dumps(status).encode())
"""


def grow(tgtd, target, size):
    """tgt learns of a file's new size only by opening it again."""
    os.truncate(target.path, size)
    tgtd.restart()


def adding(volume, key):
    return replace(
        volume,
        other_key_ref='new',
        other_key=key,
        other_key_action=box.KeyAction.ADD,
    )


def settle(middlebox, volume):
    middlebox.load(volume)
    return middlebox.until(volume, lambda status: status.keys_settled)


def test_a_rescan_waits_for_the_storage_and_gives_the_new_size(
    middlebox, served, tgtd, target
):
    relays = middlebox.relays()
    tgtd.kill()
    middlebox.load(grown := replace(served, rescans=1, sole_lun=True))
    assert middlebox.wait(grown, box.State.STALLED).rescanned == 0
    grow(tgtd, target, 64 * harness.MIB)
    status = middlebox.until(grown, lambda status: status.rescanned == 1)
    assert status.size == 48 * harness.MIB
    assert middlebox.relays() == relays


def test_a_rotation_under_load_survives_restarts_of_the_agent(
    middlebox, served, target
):
    relays, old, new = middlebox.relays(), served.key, support.new_key()
    digests = {middlebox.status().volumes[0].header_digest}
    # The box holds both by now, so the second step sends neither.
    removing = replace(
        served,
        key_ref='new',
        key=None,
        other_key_ref='key',
        other_key_action=box.KeyAction.REMOVE,
    )
    with harness.Load(support.url(target), verify=True, rate=2000) as load:
        for step, old_opens in (adding(served, new), True), (removing, False):
            middlebox.load(step)
            middlebox.agent.kill()
            middlebox.start()
            status = middlebox.until(step, lambda s: s.keys_settled)
            digests.add(status.header_digest)
            assert support.opens(target.path, new)
            assert support.opens(target.path, old) == old_opens
            load.wait_for_writes()
        assert load.finish().reconnects == 0
    assert len(digests) == 3 and middlebox.relays() == relays
    middlebox.load(replace(served, key_ref='new', key=None))
    assert old not in (middlebox.runtime_dir / 'wanted.json').read_text()
    assert new not in middlebox.agent.output


def test_a_missing_second_key_does_not_stop_the_volume(
    middlebox, served, target
):
    middlebox.reboot()
    middlebox.load(waiting := adding(served, None))
    status = middlebox.wait(waiting, box.State.SERVING)
    assert status.lacks_key and not status.keys_settled
    assert support.admits(target, support.ACCOUNT)
    assert not settle(middlebox, adding(served, support.new_key())).lacks_key


def test_the_only_key_is_not_removed(middlebox, served, target):
    mistaken = replace(
        served,
        key_ref='never added',
        key=support.new_key(),
        other_key_ref='key',
        other_key_action=box.KeyAction.REMOVE,
    )
    middlebox.load(mistaken)
    status = middlebox.until(mistaken, lambda status: status.key_error)
    assert status.state == 'serving' and not status.keys_settled
    assert support.opens(target.path, served.key)


def test_cryptsetup_opens_a_header_backup(middlebox, served, tmp_path):
    status = settle(middlebox, adding(served, new := support.new_key()))
    header = middlebox.client.header(middlebox.endpoint, served.binding_id)
    assert header.digest == status.header_digest
    backup = tmp_path / 'header'
    with backup.open('wb') as file:
        file.truncate(header.size)
        for offset, data in header.extents:
            os.pwrite(file.fileno(), data, offset)
    assert support.opens(backup, served.key) and support.opens(backup, new)
    for unknown in model.new_id(), '../..':
        with pytest.raises(box_client.BoxError, match='no header of'):
            middlebox.client.header(middlebox.endpoint, unknown)


def test_a_shared_target_is_refused_where_it_must_be_exclusive(
    middlebox, volume, tgtd, target
):
    other = tgtd.add_target('other').path
    tgtd.admin(
        'logicalunit', 'new', tid=target.tid, lun=2, backing_store=other
    )
    status = middlebox.run(replace(volume, sole_lun=True), box.Task.FORMAT)
    assert status.state == 'refused' and 'other disks' in status.reason


def test_an_old_relay_is_kept_until_it_has_an_errand(middlebox, volume):
    volume = replace(volume, services=(), key_ref=None, key=None)
    middlebox.agent.kill()
    directory = middlebox.runtime_dir / 'relays' / volume.binding_id
    directory.mkdir()
    (directory / 'log').touch()
    (directory / 'events').touch()
    (directory / 'launched').write_text(launch.digest(volume))
    wanted = box.Wanted(volumes=(volume,)).to_dict()
    (middlebox.runtime_dir / 'wanted.json').write_text(json.dumps(wanted))
    control = '--control', directory / 'control'
    old = subprocess.Popen(
        [sys.executable, '-c', OLD_RELAY, *control], start_new_session=True
    )
    middlebox.start()
    assert middlebox.wait(volume, box.State.SERVING).size == 1
    middlebox.load(grown := replace(volume, rescans=1))
    status = middlebox.until(grown, lambda status: status.rescanned)
    assert status.size == 48 * harness.MIB and old.poll() is not None
