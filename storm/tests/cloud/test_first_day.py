"""A project's member protects a volume, with ``openstack`` alone."""

import json

import harness
from storm.tests.cloud import census
from storm.tests.cloud import users

TEXT = 'nobody-but-the-tenant-reads-this'
MEBIBYTES = 4


def bytes_from(mac):
    """Count what br-storm has taken from a box towards the egress."""
    return sum(
        size
        for rule, size in census.flows().items()
        if f'dl_src={mac}' in rule and 'nw_dst=100.64.0.2' in rule
    )


def test_what_a_guest_writes_crosses_a_box_and_is_stored_as_luks2(
    alice, admin, guest, cleanup
):
    name = users.unique('first')
    before = census.take(admin)

    @cleanup.callback
    def tidy():
        for volume in alice.cinder.volumes(name=name):
            if volume.attachments:
                guest.detach(volume)
            alice.delete_volume(volume)
        for chain in alice.storm.chains.list(name=name):
            alice.delete_chain(chain)

    chain = alice.cli_json(
        'storm', 'chain', 'create', name, '--service=encrypt', '--wait'
    )
    alice.cli('volume', 'create', name, '--size=1', '--type=chainable')
    volume = alice.wait_for_volume(alice.cinder.find_volume(name))
    alice.cli('storm', 'chain', 'add', 'volume', name, name, '--wait')
    alice.cli('server', 'add', 'volume', guest.id, name)
    alice.wait_for_volume(volume, 'in-use')
    device = guest.device(volume)

    (box,) = admin.storm.middleboxes.list(
        chain_id=chain['id'], all_projects=True
    )
    assert admin.nova.get_server(box['compute_id']).status == 'ACTIVE'
    (port,) = admin.sdk.network.ports(device_id=box['compute_id'])
    sent = bytes_from(port.mac_address)
    written = guest.write(device, TEXT, MEBIBYTES)

    assert guest.checksum(device, MEBIBYTES) == written
    users.wait_for(
        lambda: bytes_from(port.mac_address) - sent > MEBIBYTES << 20,
        "the switch to count the box's traffic",
    )
    stored = users.backing_file(volume)
    header = json.loads(
        harness.run(
            'cryptsetup', 'luksDump', '--dump-json-metadata', stored
        ).stdout
    )
    assert header['segments']['0']['encryption'] == 'aes-xts-plain64'
    with stored.open('rb') as file:
        assert file.read(8) == b'LUKS\xba\xbe\x00\x02'
        file.seek(int(header['segments']['0']['offset']))
        assert file.read(MEBIBYTES << 20).count(0) < MEBIBYTES << 13
    assert harness.run('grep', '-q', TEXT, stored, check=False).returncode == 1

    alice.cli('server', 'remove', 'volume', guest.id, name)
    alice.wait_for_volume(volume)
    alice.cli(
        *('storm', 'chain', 'remove', 'volume', name, name),
        *('--destroy-data', '--wait'),
    )
    alice.cli('storm', 'chain', 'delete', name, '--wait')

    census.wait_for_no_more_than(admin, before)
