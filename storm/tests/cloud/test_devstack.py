"""The DevStack plugin's phases, with host2 as DevStack's machine.

They set up a second StorM on the lab's real services. It has its own account,
database, bus and files, and only the catalog's entry is the first one's.
"""

import contextlib
import json
import os
import pathlib
import sys

import openstack
import pytest
import yaml

from cloudlab import layout
from cloudsetup import ini
import harness
from storm import client
from storm.tests.cloud import users

HOST = layout.HOSTS[1]
NAME = 'devstack'
ADDRESS = '192.168.177.2'
_BUS = f'rabbit://lab:{layout.PASSWORD}@{layout.CONTROLLER.address}/{NAME}'
_LOCALRC = f"""
OFFLINE=True
STORM_VENV={sys.prefix}
STORM_ACCOUNT={NAME}
STORM_VOLUME_TYPE={NAME}-chainable
STORM_COPY_TYPE={NAME}-copy
STORM_FLAVOR_RAM=384
CINDER_ENABLED_BACKENDS=lvm:wrapped,nfs:files
KEYSTONE_SERVICE_URI={layout.ENDPOINTS['identity']}
SERVICE_PASSWORD={layout.PASSWORD}
SERVICE_HOST={layout.CONTROLLER.address}
SERVICE_LISTEN_ADDRESS={HOST.address}
MEMCACHE_SERVERS={layout.CONTROLLER.address}:11211
BASE_SQL_CONN=mysql+pymysql://lab:{layout.PASSWORD}@{layout.CONTROLLER.address}
TRANSPORT_URL={_BUS}
export OS_CLIENT_CONFIG_FILE=$DEST/clouds.yaml
"""
_CINDER_CONF = """\
[wrapped]
volume_driver = cinder.volume.drivers.lvm.LVMVolumeDriver
[files]
volume_driver = cinder.volume.drivers.nfs.NfsDriver
"""


def on_host(*command):
    return harness.run(
        'on-host', HOST.name, *command, timeout=layout.PATIENCE
    ).stdout


def network_state():
    links = json.loads(on_host('ip', '-json', 'link'))
    return {
        # Nova's taps come and go with servers.
        *(link['ifname'] for link in links if link['ifname'][:3] != 'tap'),
        *on_host('ip', 'netns', 'list').split(),
        *on_host('ovs-vsctl', 'list-br').split(),
        *(
            port
            for port in on_host('ovs-vsctl', 'list-ports', 'br-int').split()
            if port[:3] != 'tap'
        ),
    }


class DevStack:
    """A directory like the one that DevStack has made by ``post-config``."""

    def __init__(self, dest):
        self.dest = dest
        self.storm_conf = dest / 'etc/storm/storm.conf'
        clouds = pathlib.Path(os.environ['OS_CLIENT_CONFIG_FILE']).read_text()
        admin = yaml.safe_load(clouds)['clouds']['admin']
        self.write('localrc', _LOCALRC)
        self.write(
            'clouds.yaml', yaml.dump({'clouds': {'devstack-admin': admin}})
        )
        self.cinder_conf = self.write('etc/cinder/cinder.conf', _CINDER_CONF)
        self.heat_conf = self.write(
            'etc/heat/heat.conf', '[DEFAULT]\nplugin_dirs = /theirs\n'
        )
        self.write('tempest/etc/tempest.conf', '')
        self.panels = self.write(
            'horizon/openstack_dashboard/local/enabled/_50_theirs.py', ''
        ).parent

    def write(self, name, text):
        path = self.dest / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open('a') as file:
            file.write(text)
        return path

    def run(self, *phase):
        on_host(layout.SOURCES / 'standins/devstack', self.dest, *phase)


def remove_resources(admin):
    """DevStack would drop every database. Here the cloud lives on."""
    keystone, neutron = admin.sdk.identity, admin.sdk.network
    project = keystone.find_project(NAME)
    if not project:
        return
    for server in admin.nova.servers(all_projects=True, project_id=project.id):
        admin.nova.delete_server(server)
        admin.nova.wait_for_delete(server, 0.5, layout.PATIENCE)
    for network in neutron.networks(project_id=project.id):
        for port in neutron.ports(network_id=network.id):
            neutron.delete_port(port)
        neutron.delete_network(network)
    for group in neutron.security_groups(project_id=project.id):
        neutron.delete_security_group(group)
    for image in admin.sdk.image.images(owner=project.id):
        admin.sdk.image.delete_image(image)
    admin.nova.delete_flavor(f'{NAME}-middlebox')
    for kind in admin.cinder.types():
        if kind.name.startswith(NAME):
            admin.cinder.delete_type(kind)
    for name in NAME, f'cinder-{NAME}':
        keystone.delete_user(keystone.find_user(name))
    keystone.delete_project(project)


@pytest.fixture
def devstack(tmp_path, admin, cleanup):
    devstack = DevStack(tmp_path)
    cleanup.callback(remove_resources, admin)
    cleanup.callback(devstack.run, 'unstack')
    return devstack


def test_the_plugin_fits_storm_in_and_takes_it_out(devstack, admin):
    image = devstack.dest / 'box.qcow2'
    harness.run('qemu-img', 'create', '-f', 'qcow2', image, '1M')
    devstack.write(
        'localrc',
        f'STORM_IMAGE_FILE={image}\nrun_process() {{ note "$1" "$4"; }}\n',
    )
    before = network_state()

    devstack.run('stack', 'post-config')

    cinder_conf = devstack.cinder_conf
    assert ini.get(cinder_conf, 'wrapped', 'target_ip_address') == ADDRESS
    assert 'LVM' in ini.get(cinder_conf, 'wrapped', 'storm_wrapped_driver')
    assert 'Nfs' in ini.get(cinder_conf, 'files', 'volume_driver')
    assert ADDRESS in on_host('ip', 'address')
    plugins = ini.get(devstack.heat_conf, 'DEFAULT', 'plugin_dirs')
    in_lab = ini.get(
        pathlib.Path('/etc/heat/heat.conf'), 'DEFAULT', 'plugin_dirs'
    ).split(',')
    assert '/usr/lib/heat' in in_lab
    assert plugins.split(',') == ['/theirs', in_lab[-1]]
    assert any('storm' in p.read_text() for p in devstack.panels.iterdir())
    assert devstack.storm_conf.stat().st_mode & 0o777 == 0o600
    wrapper = openstack.connect(
        auth=layout.SITE.credentials(
            ini.get(cinder_conf, 'storm', 'username'),
            ini.get(cinder_conf, 'storm', 'project_name'),
        ),
        load_envvars=False,
    ).session
    assert wrapper.auth.get_access(wrapper).role_names == ['service']

    devstack.run('stack', 'extra')

    project = admin.sdk.identity.find_project(NAME)
    port = admin.sdk.network.find_port('storm-host')
    assert (port.status, port.binding_host_id) == ('ACTIVE', HOST.name)
    storage = admin.sdk.network.get_network(port.network_id)
    assert (storage.project_id, storage.is_shared) == (project.id, False)
    [uploaded] = admin.sdk.image.images(
        owner=project.id, tag='storm-middlebox'
    )
    assert uploaded.size == image.stat().st_size
    assert admin.nova.get_flavor(f'{NAME}-middlebox').ram == 384
    assert admin.cinder.find_type(f'{NAME}-chainable').extra_specs == {
        'storm_splice': '<is> True',
        'storm:copy_type': f'{NAME}-copy',
        'volume_backend_name': 'wrapped',
    }
    assert (devstack.dest / 'calls').read_text().split()[:5] == [
        *('storm-api', 'storm-conductor', 'storm-exporter'),
        *('storm-steering-agent', 'root'),
    ]

    devstack.run('unstack')
    devstack.run('clean')

    assert network_state() == before
    assert os.listdir(devstack.panels) == ['_50_theirs.py']
    assert not os.listdir(cinder_conf.with_name('policy.d'))
    assert not os.listdir(devstack.dest / 'data')
    assert not devstack.storm_conf.parent.exists()


@contextlib.contextmanager
def own_bus():
    def control(*arguments):
        harness.run(
            *('/usr/lib/rabbitmq/bin/rabbitmqctl', '--node=rabbit@localhost'),
            *arguments,
            timeout=layout.PATIENCE,
        )

    control('add_vhost', NAME)
    try:
        control('set_permissions', '--vhost', NAME, 'lab', '.*', '.*', '.*')
        yield
    finally:
        control('delete_vhost', NAME)


@pytest.mark.thorough
def test_the_storm_that_it_starts_boots_a_chain(devstack, alice):
    devstack.write('localrc', f'STORM_IMAGE_FILE={layout.IMAGES}/box/image\n')
    before = network_state()
    devstack.run('stack', 'post-config')
    # As local.conf would.
    ini.update(
        devstack.storm_conf, {'conductor': {'boot_timeout': layout.PATIENCE}}
    )
    with own_bus():
        devstack.run('stack', 'extra')
        users.wait_for(
            lambda: f'{HOST.address}:9797' in on_host('ss', '-ltn'), 'the API'
        )
        devstack.run('stack', 'test-config')
        chains = client.Client(
            alice.sdk.session, endpoint_override=f'http://{HOST.address}:9797'
        ).chains

        chain = chains.create(NAME, users.ENCRYPT)
        chains.wait(chain['id'], layout.PATIENCE)

        assert f'storm-ingress-{chain["id"]}' in network_state()
        devstack.run('unstack')
    assert network_state() == before
