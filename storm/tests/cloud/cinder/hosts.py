"""Attachments with no server: qemu-io stands where a compute host would."""

import contextlib
import json
import os
import re
import subprocess

from cloudlab import control
from cloudlab import databases
from cloudlab import layout
import harness
from storm.tests.cloud import users

REAL_PORTAL = f'{layout.TARGET_ADDRESS}:3260'

_LOGIN_SECONDS = 10


def call(user, method, path, body=None):
    """Call Cinder, and return the response whatever its status."""
    return user.cinder.request(path, method, json=body, microversion='3.70')


def act(user, volume, action, **fields):
    """Start an action on a volume, which Cinder's API must accept."""
    answer = call(
        user, 'POST', f'/volumes/{volume.id}/action', {action: fields}
    )
    assert answer.ok, answer.text
    return answer


@contextlib.contextmanager
def storm_down():
    control.stop('storm-api')
    try:
        yield
    finally:
        control.start('storm-api')


def connector(host='somewhere', **more):
    return {'host': host, 'initiator': f'iqn.2026-01.test:{host}', **more}


class Refused(Exception):
    """Cinder answered an attach with HTTP 400 and this text."""


class Attachment:
    """A volume attached to a host, until ``close`` or the end of a block."""

    def __init__(self, user, volume, host='somewhere', server=None, **more):
        self._user = user
        reserve = {'volume_uuid': volume.id}
        if server:
            reserve['instance_uuid'] = server
        made = call(user, 'POST', '/attachments', {'attachment': reserve})
        assert made.ok, made.text
        self.id = made.json()['attachment']['id']
        self._path = f'/attachments/{self.id}'
        try:
            self.info = self.connect(connector(host, **more))
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def connect(self, connector):
        body = {'attachment': {'connector': connector}}
        answer = call(self._user, 'PUT', self._path, body)
        if answer.status_code == 400:
            raise Refused(answer.json()['badRequest']['message'])
        assert answer.ok, answer.text
        call(self._user, 'POST', f'{self._path}/action', {'os-complete': None})
        return answer.json()['attachment']['connection_info']

    def close(self):
        answer = call(self._user, 'DELETE', self._path)
        assert answer.ok or answer.status_code == 404, answer.text

    @property
    def is_direct(self):
        return self.info['target_portal'] == REAL_PORTAL

    def write(self, byte):
        _run(self.info, 'qemu-io', '-f', 'raw', '-c', f'write -P {byte} 0 64k')

    def holds(self, byte):
        read = f'read -P {byte} 0 64k'
        result = _run(
            self.info, 'qemu-io', '-f', 'raw', '-c', read, check=False
        )
        assert 'read 65536/65536' in result.stdout, result.stderr
        return result.returncode == 0

    def size(self):
        result = _run(self.info, 'qemu-img', 'info', '--output=json')
        return json.loads(result.stdout)['virtual-size']


def admits(info):
    """Tell whether connection info still lets a host log in."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        result = _run(
            info, 'qemu-img', 'info', check=False, timeout=_LOGIN_SECONDS
        )
        return result.returncode == 0
    return False


@contextlib.contextmanager
def session(info):
    """Stay logged in. The function yielded tells whether a read works."""
    with subprocess.Popen(
        ['qemu-io', '-f', 'raw', _url(info)],
        env=_environment(info),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
    ) as shell:
        os.set_blocking(shell.stdout.fileno(), False)

        def reads(seconds=layout.PATIENCE):
            shell.stdin.write(b'read 0 512\n')
            with contextlib.suppress(TimeoutError):
                return harness.wait_for(
                    lambda: b'read 512/512' in (shell.stdout.read() or b''),
                    'a read',
                    seconds,
                )
            return False

        try:
            yield reads
        finally:
            shell.kill()


def real_connection(volume):
    """Return what only the volume's relay should know, from tgt's files."""
    text = (layout.DATA / 'cinder/targets' / f'volume-{volume.id}').read_text()
    words = text.split()
    name, secret = words[words.index('incominguser') + 1 :][:2]
    return {
        'target_portal': REAL_PORTAL,
        'target_iqn': words[1].rstrip('>'),
        'target_lun': 1,
        'auth_username': name,
        'auth_password': secret,
    }


def lose(volume):
    """Take a volume's data and its target, as a failing back end would."""
    users.backing_file(volume).unlink()
    (layout.DATA / 'cinder/targets' / f'volume-{volume.id}').unlink()
    tgtadm = 'tgtadm', '--lld=iscsi', '--mode=target'
    listing = harness.run(*tgtadm, '--op=show').stdout
    (tid,) = re.findall(rf'^Target (\d+): \S+{volume.id}$', listing, re.M)
    harness.wait_for(
        lambda: (
            not harness.run(
                *tgtadm, '--op=delete', '--force', f'--tid={tid}', check=False
            ).returncode
        ),
        'the target to go',
    )


def open_splices(user, volume):
    return user.storm.splices.list(volume_id=volume.id)


def wait_available(get, resource):
    """Wait for a snapshot, backup or group."""

    def available():
        now = get(resource.id)
        assert now.status != 'error', now
        return now.status == 'available'

    users.wait_for(available, f'{resource.id} to be available')


def retype(user, volume, kind):
    act(user, volume, 'os-retype', new_type=kind, migration_policy='on-demand')


def all_names():
    """Name the volumes that Cinder has had, its temporary ones too.

    Its API lists none that has been deleted.
    """
    rows = databases.execute('SELECT display_name FROM cinder.volumes')
    return {name for (name,) in rows}


def restore(user, backup, volume=None):
    """Start a restore, by default to a volume that Cinder makes."""
    body = {'restore': {'volume_id': volume and volume.id}}
    answer = call(user, 'POST', f'/backups/{backup.id}/restore', body)
    assert answer.ok, answer.text
    return user.cinder.get_volume(answer.json()['restore']['volume_id'])


def refusal(user, volume, operation, status='available'):
    """Wait for an operation's refusal, and the status after it. Give why."""

    def refused():
        now = user.cinder.get_volume(volume.id)
        _, _, text = now.metadata.get('storm_refused', '').partition(' ')
        return (
            text.startswith(f'{operation}: ') and now.status == status and text
        )

    text = users.wait_for(refused, f'the {operation} to be refused')
    call(user, 'DELETE', f'/volumes/{volume.id}/metadata/storm_refused')
    return text


def _url(info):
    return 'iscsi://{target_portal}/{target_iqn}/{target_lun}'.format_map(info)


def _environment(info):
    return os.environ | {
        'LIBISCSI_CHAP_USERNAME': info['auth_username'],
        'LIBISCSI_CHAP_PASSWORD': info['auth_password'],
    }


def _run(info, *command, timeout=layout.PATIENCE, **options):
    return harness.run(
        *command,
        _url(info),
        env=_environment(info),
        timeout=timeout,
        **options,
    )
