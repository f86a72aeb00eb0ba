"""The middle-box image, and the Nova driver against the real Nova."""

import pytest

from storm import conf as configuration
from storm.drivers import compute
from storm.drivers import network
from storm.drivers.openstack import compute as nova
from storm.model import steering
from storm.rpc import box as box_rpc
from storm.tests.cloud import box_shell
from storm.tests.cloud import users

AGENTS = 'grep -l "storm.cmd.box_agen[t]" /proc/[0-9]*/cmdline | cut -d/ -f3'
LISTENING = 'is listening'


@pytest.fixture(scope='module')
def box(admin, chain):
    return box_shell.Box(admin, chain)


@pytest.fixture(scope='module')
def driver():
    conf = configuration.new()
    conf([], project='storm')
    return nova.NovaDriver(conf)


def console(admin, box):
    return admin.nova.get_server_console_output(box.server)['output']


def test_the_driver_finds_a_box_and_makes_no_second(driver, box, chain):
    box_id, server = box.record['id'], box.server
    port = steering.Port(id='unused', mac='', address='', prefix_length=0)
    driver.create(
        compute.BoxSpec(
            box_id=box_id,
            chain_id=chain['id'],
            project_id=chain['project_id'],
            port=network.BoxPort(port=port, interface=''),
            boot_data=b'unused',
        )
    )
    driver.start(box_id)
    running = compute.Server(id=server.id, state=compute.State.RUNNING)
    assert driver.find(box_id) == running
    assert driver.find(chain['id']) is None


def test_a_tenants_newer_image_with_the_tag_is_passed_over(
    driver, bob, cleanup
):
    genuine = driver._images.newest_own()
    planted = bob.sdk.image.create_image(
        users.unique('planted'),
        data=bytes(512),
        disk_format='raw',
        container_format='bare',
        visibility='community',
        tags=['storm-middlebox'],
    )
    cleanup.callback(bob.sdk.image.delete_image, planted)
    assert bob.sdk.image.get_image(planted).status == 'active'
    assert driver._images.newest_own() == genuine


def test_the_image_has_no_way_in_and_nothing_of_its_builder(box):
    packages = box.run("dpkg-query -Wf '${Package} '").split()
    assert 'cryptsetup-bin' in packages
    unwanted = 'ssh', 'dropbear', 'cloud-init', 'dhcp', 'sudo', 'openstack'
    assert not [p for p in packages for word in unwanted if word in p]
    assert box.run('cut -d: -f2 /etc/passwd | sort -u') == '*'
    assert not box.run('tail -n +2 /proc/swaps; cat /etc/resolv.conf')
    assert not box.run('find /etc/apt /var/lib/apt /var/log -type f 2>&- || :')
    mounts = [line.split() for line in box.run('cat /proc/mounts').split('\n')]
    on_disk = {m[1]: m[3][:2] for m in mounts if m[0].startswith('/dev/')}
    assert on_disk == {
        '/': 'ro',
        '/var/lib/storm': 'rw',
        '/var/cache/storm': 'rw',
    }
    sockets = box.run('busybox netstat -lntu 2>/dev/null | tail -n +3')
    ports = {line.split()[3] for line in sockets.split('\n')}
    relays = box.run('cat /proc/[0-9]*/cmdline 2>/dev/null || :').split('\0')
    assert ports - set(relays) == {f'0.0.0.0:{box_rpc.AGENT_PORT}'}


@pytest.mark.thorough
def test_a_box_outlives_its_agent_and_a_power_cut(
    admin, box, guest, bound_volume
):
    with guest.attached(bound_volume) as device, guest.load(device) as load:
        relays, agent = box.run('pidof storm-relay'), box.run(AGENTS)
        starts = console(admin, box).count(LISTENING)
        box.run(f'kill -KILL {agent}')
        users.wait_for(
            lambda: console(admin, box).count(LISTENING) > starts,
            'another agent',
        )
        load.wait_for_writes()
        assert box.run('pidof storm-relay') == relays

        # The search is made in the box, so that no key is printed here.
        keys = box.run(
            """grep -Po '"(key|backend_secret)": "\\K[^"]+' """
            '/run/storm/wanted.json | tee /tmp/keys | wc -l'
        )
        assert int(keys) > 0
        assert not box.run('grep -rlFf /tmp/keys /var/lib/storm || :')

        boot = box.run('cat /proc/sys/kernel/random/boot_id')
        admin.nova.reboot_server(box.server, 'HARD')
        users.wait_for(lambda: box.server.status == 'ACTIVE', 'the reboot')
        load.wait_for_writes()
        assert box.run('cat /proc/sys/kernel/random/boot_id') != boot
