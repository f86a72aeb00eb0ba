"""The manual's way to take StorM out of a cloud, typed in as it stands.

The lab must live on, so the test has a project and a back end of its own.
"""

import contextlib
import os
import pathlib
import shutil
import signal

import openstack
import pytest
import yaml

from cloudlab import layout
from cloudlab import networks
from cloudsetup import identity
from cloudsetup import ini
from cloudsetup import resources
from cloudsetup import settings
import harness
from storm.tests import manual
from storm.tests.cloud import guests
from storm.tests.cloud import users

pytestmark = pytest.mark.thorough


class BackEnd:
    """A cinder-volume in a zone of its own, which no other volume asks for."""

    def __init__(self, name, directory):
        self.name, self.host = name, f'{layout.CONTROLLER.name}@{name}'
        self.conf = pathlib.Path(
            shutil.copy('/etc/cinder/cinder.conf', directory)
        )
        self._process = None
        section = {
            'volume_backend_name': name,
            'backend_availability_zone': name,
            'volume_driver': 'cloudlab.standins.file_driver.FileDriver',
        }
        ini.update(
            self.conf, {'DEFAULT': {'enabled_backends': name}, name: section}
        )
        settings.cinder(layout.SITE, self.conf, [name], layout.TARGET_ADDRESS)

    def start(self, admin, wrapped):
        self._process = harness.Process(
            [
                *('python', '-m', 'cloudlab.standins.cinder_volume'),
                *('--config-file', self.conf),
            ],
            self.conf.with_name('cinder-volume.log'),
            start_new_session=True,
        )

        def has_reported():
            assert self._process.running, self._process.output
            return any(
                pool.name.startswith(self.host)
                and bool(pool.capabilities.get('storm_splice')) == wrapped
                for pool in admin.cinder.backend_pools()
            )

        users.wait_for(has_reported, 'the back end')

    def stop(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


@pytest.fixture
def back_end(admin, project, tmp_path, cleanup):
    """It has the volume types NAME-plain and NAME-chainable."""
    made = BackEnd(project.name, tmp_path)
    cleanup.callback(
        harness.run,
        *('cinder-manage', 'service', 'remove', 'cinder-volume', made.host),
        timeout=layout.PATIENCE,
    )
    cleanup.callback(made.stop)
    made.start(admin, wrapped=True)

    @cleanup.callback
    def delete_types():
        for kind in list(admin.cinder.types()):
            if kind.name.startswith(made.name):
                admin.cinder.delete_type(kind)

    specs = {'volume_backend_name': made.name, 'lab:mib_per_gib': '24'}
    resources.create_type(admin.cinder, f'{made.name}-plain', specs)
    specs['storm_splice'] = '<is> True'
    resources.create_type(admin.cinder, f'{made.name}-chainable', specs)
    return made


@pytest.fixture
def owner(admin, project, back_end, tmp_path, monkeypatch, cleanup):
    """A member of the project. What it leaves is deleted."""
    keystone, name = admin.sdk.identity, project.name
    identity.create_user(keystone, layout.SITE, name, name, ['member'])
    cleanup.callback(keystone.delete_user, keystone.find_user(name))
    known = pathlib.Path(os.environ['OS_CLIENT_CONFIG_FILE']).read_text()
    clouds = yaml.safe_load(known)
    clouds['clouds']['owner'] = {'auth': layout.SITE.credentials(name, name)}
    (tmp_path / 'clouds.yaml').write_text(yaml.dump(clouds))
    monkeypatch.setenv('OS_CLIENT_CONFIG_FILE', str(tmp_path / 'clouds.yaml'))
    user = users.User('owner')
    networks.admit_shell(user.name)

    @cleanup.callback
    def clear():
        admin.storm.settings.update(
            project.id, default_chain_id=None, require_binding=False
        )
        for server in user.nova.servers():
            guests.Guest(user, server.id).delete()
        for volume in user.cinder.volumes():
            user.delete_volume(user.wait_for_volume(volume))
        for chain in user.storm.chains.list():
            user.delete_chain(chain)
        for key in user.storm.keys.list():
            user.storm.keys.delete(key['id'])
        for group in admin.sdk.network.security_groups(project_id=project.id):
            admin.sdk.network.delete_security_group(group)
        keystone.delete_project(project)
        harness.run(
            *('storm-manage', 'project', 'forget', project.id),
            timeout=layout.PATIENCE,
        )

    return user


def create_volume(owner, back_end):
    def create():
        # Cinder looks for a new zone only once it has refused it.
        with contextlib.suppress(openstack.exceptions.BadRequestException):
            return owner.create_volume(
                f'{back_end.name}-chainable', availability_zone=back_end.name
            )

    return create() or create()


def test_no_volume_is_stranded(admin, owner, back_end, status, tmp_path):
    guest = guests.boot(owner, back_end.name)
    chain = owner.storm.chains.create('vault', users.ENCRYPT)
    volume, other = (create_volume(owner, back_end) for _ in range(2))
    owner.storm.chains.wait(chain['id'], layout.PATIENCE)
    owner.bind(chain, volume)
    with guest.wait_ready().attached(other) as device:
        unbound = guest.write(device, 'never in a chain')
    encrypted = guest.write(guest.attach(volume), 'not stranded')
    snapshot = owner.cinder.create_snapshot(volume_id=volume.id, force=True)
    owner.cinder.wait_for_status(snapshot, 'available', wait=layout.PATIENCE)
    owner.storm.settings.update(owner.project_id, default_chain_id=chain['id'])
    (tmp_path / 'shell').mkdir()
    environment = os.environ | {
        'PROJECT': owner.project_id,
        'SERVER': guest.id,
        'CHAIN': 'vault',
        'VOLUME': volume.id,
        'OTHER_VOLUME': other.id,
        'PLAIN_TYPE': f'{back_end.name}-plain',
        'CHAINABLE_TYPE': f'{back_end.name}-chainable',
        'CINDER_CONF': str(back_end.conf),
    }

    with manual.terminal(tmp_path / 'shell', environment) as terminal:
        for step in manual.Page('admin/removing').steps():
            user = 'owner' if step.prompt.startswith('owner') else 'admin'
            terminal.type(f'export OS_CLOUD={user}')
            match step.command.split():
                case ['systemctl', 'restart', *_]:
                    back_end.stop()
                    back_end.start(admin, wrapped=False)
                case ['systemctl', *_]:
                    assert not [
                        each
                        for each in status('removal').findings
                        if each['project_id'] == owner.project_id
                    ]
                case ['storm-status', *_]:
                    # Its status speaks of the other projects too.
                    output = terminal.type(step.command)[1].read_text()
                    assert step.is_borne_out_by(output), output
                case [_, 'volume', 'show', *_]:
                    terminal.look(step)
                case [_, 'volume', 'delete', *_]:
                    terminal.follow(step)
                    users.wait_for(
                        lambda: not owner.cinder.find_volume(volume.id),
                        'the volume to go',
                    )
                case [_, 'volume', 'type', 'delete', *_]:
                    # A migration's source is deleted in the background.
                    users.wait_for(
                        lambda s=step: not terminal.type(s.command)[0],
                        'the type to go',
                    )
                case _:
                    terminal.follow(step)

    assert 'storm.cinder' not in back_end.conf.read_text()
    assert not list(owner.sdk.key_manager.secrets())
    plain = owner.cinder.find_volume('plain')
    assert guest.checksum(guest.device(plain)) == encrypted
    guest.detach(plain)
    for each, written in (plain, encrypted), (other, unbound):
        with guest.attached(each) as device:
            assert guest.checksum(device) == written
