"""A project's member types in the tutorial as it stands."""

import json
import os

import pytest

import harness
from storm.tests import manual
from storm.tests.cloud import census
from storm.tests.cloud import users

TUTORIAL = manual.Page('user/tutorial')
SECRET = 'Nobody but the tenant reads this.'
MEBIBYTES = 4


@pytest.fixture
def my_server(alice, guest, cleanup):
    """The shared guest under the tutorial's name. What is left is deleted."""
    cleanup.callback(
        alice.nova.update_server, guest.id, name=guest.server.name
    )
    alice.nova.update_server(guest.id, name='my-server')
    yield guest
    guest.run('umount /data && rmdir /data || true')
    for volume in alice.cinder.volumes(name='data'):
        if volume.attachments:
            guest.detach(volume)
        alice.delete_volume(volume)
    for chain in alice.storm.chains.list(name='vault'):
        alice.delete_chain(chain)


@pytest.fixture
def terminal(alice, tmp_path):
    folder = tmp_path / 'mine'
    folder.mkdir()
    [chain_file] = TUTORIAL.blocks('yaml')
    (folder / 'vault.yaml').write_text(chain_file)
    environment = os.environ | {'OS_CLOUD': alice.name, 'LC_ALL': 'C.UTF-8'}
    with manual.terminal(folder, environment) as opened:
        yield opened


def bytes_from(mac):
    """Count what br-storm has taken from a box towards the egress."""
    return sum(
        size
        for rule, size in census.flows().items()
        if f'dl_src={mac}' in rule and 'nw_dst=100.64.0.2' in rule
    )


def assert_writes_cross_the_box(alice, admin, guest):
    (chain,) = alice.storm.chains.list(name='vault')
    (box,) = admin.storm.middleboxes.list(
        chain_id=chain['id'], all_projects=True
    )
    assert admin.nova.get_server(box['compute_id']).status == 'ACTIVE'
    (port,) = admin.sdk.network.ports(device_id=box['compute_id'])
    sent = bytes_from(port.mac_address)

    guest.run(f'yes {SECRET} | head -c {MEBIBYTES << 20} >/data/more; sync')

    users.wait_for(
        lambda: bytes_from(port.mac_address) - sent > MEBIBYTES << 20,
        "the switch to count the box's traffic",
    )


def assert_stored_as_luks2(alice):
    stored = users.backing_file(alice.cinder.find_volume('data'))
    header = json.loads(
        harness.run(
            'cryptsetup', 'luksDump', '--dump-json-metadata', stored
        ).stdout
    )
    segment = header['segments']['0']
    assert segment['encryption'] == 'aes-xts-plain64'
    with stored.open('rb') as file:
        assert file.read(8) == b'LUKS\xba\xbe\x00\x02'
        file.seek(int(segment['offset']))
        assert file.read(4096).count(0) < 64  # The superblock's block.
    found = harness.run('grep', '-qF', SECRET, stored, check=False)
    assert found.returncode == 1


def test_the_tutorial(alice, admin, my_server, terminal):
    before = census.take(admin)
    judged = False

    for step in TUTORIAL.steps():
        if step.command.startswith('mkfs'):
            device = my_server.device(alice.cinder.find_volume('data'))
            assert device in step.command
        if step.command.startswith('umount'):
            assert_writes_cross_the_box(alice, admin, my_server)
            assert_stored_as_luks2(alice)
            judged = True
        if step.prompt == 'root@my-server#':
            step.check(0, my_server.run(step.command))
        elif {'show', 'list'} & set(step.command.split()):
            terminal.look(step)
        else:
            terminal.follow(step)

    assert judged
    census.wait_for_no_more_than(admin, before)
