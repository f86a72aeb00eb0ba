"""The phases of the DevStack plugin that need no cloud.

``storm/tests/cloud/test_devstack.py`` runs the others.
"""

import sys

import pytest

from cloudsetup import ini
from cloudsetup.site import CHECKOUT
import harness


def run_phase(dest, phase, localrc=''):
    (dest / 'localrc').write_text(localrc)
    return harness.run(
        CHECKOUT / 'tools/cloudlab/standins/devstack',
        *(dest, 'stack', phase),
        check=False,
    )


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\n{body}\n')
    path.chmod(0o755)


def noting(dest, path):
    script(dest / path, f'echo {path} "$@" >>{dest}/calls')


def calls(dest):
    return (dest / 'calls').read_text().splitlines()


def test_the_sample_is_accepted(tmp_path):
    sample = (CHECKOUT / 'devstack/local.conf.sample').read_text()
    localrc = (
        'DEVSTACK_PLUGINS=\nenable_plugin() { DEVSTACK_PLUGINS+=,$1; }\n'
        + sample.partition('[[local|localrc]]')[2]
    )

    result = run_phase(tmp_path, 'pre-install', localrc)

    assert (result.returncode, result.stderr) == (0, '')


@pytest.mark.parametrize(
    ('localrc', 'cause'),
    [
        ('is_ubuntu() { false; }', 'needs Debian or Ubuntu'),
        ('ENABLED_SERVICES=c-vol', 'enable_plugin barbican'),
        ('ENABLED_SERVICES=${ENABLED_SERVICES/c-vol}', 'the service c-vol'),
        ('Q_AGENT=macvtap', 'not macvtap'),
        ('CINDER_ENABLED_BACKENDS=ceph:lvm,lvm2:a', 'an lvm back end'),
        ('CINDER_TARGET_PROTOCOL=nvmet_tcp', 'needs iSCSI'),
        ('USE_VENV=True', 'set USE_VENV=False'),
        ('DEVSTACK_PLUGINS=,barbican,storm,heat', "'enable_plugin heat' befo"),
        ('DISTRO=noble', 'set STORM_IMAGE_FILE'),
        ('STORM_IMAGE_FILE=/nowhere', 'is not a file: /nowhere'),
    ],
)
def test_what_cannot_work_is_refused_first(tmp_path, localrc, cause):
    result = run_phase(tmp_path, 'pre-install', localrc)

    assert result.returncode == 1
    assert cause in result.stderr


def test_installing_leaves_the_cloud_its_own_libraries(tmp_path):
    pip = 'data/storm-venv/bin/pip'
    noting(tmp_path, pip)

    result = run_phase(tmp_path, 'install', 'sudo() { note sudo "$@"; }')

    assert result.returncode == 0
    assert calls(tmp_path) == [
        f'install_bindep {CHECKOUT}/bindep.txt compile',
        f'venv {tmp_path}/data/storm-venv',
        f'{pip} install --editable {CHECKOUT} python-memcached '
        f'--constraint {CHECKOUT}/tools/cloudlab/constraints.txt',
        f'pip_install --no-deps --editable {CHECKOUT}',
        f'sudo {CHECKOUT}/tools/build-image '
        f'{tmp_path}/data/storm-middlebox.qcow2',
    ]


def test_offline_nothing_is_installed_or_built(tmp_path):
    localrc = 'OFFLINE=True; sudo() { note sudo "$@"; }'

    assert run_phase(tmp_path, 'install', localrc).returncode == 0
    assert not (tmp_path / 'calls').exists()


@pytest.mark.parametrize(('status', 'fails'), [(0, 0), (1, 0), (2, 1)])
def test_only_something_missing_fails_the_last_phase(tmp_path, status, fails):
    script(tmp_path / 'data/storm-venv/bin/storm-status', f'exit {status}')

    result = run_phase(tmp_path, 'test-config', 'ENABLED_SERVICES=')

    assert result.returncode == fails


def test_tempest_gets_the_plugin_and_its_volume_types(tmp_path):
    pip = 'tempest/.tox/tempest/bin/pip'
    noting(tmp_path, pip)
    programs = tmp_path / 'data/storm-venv/bin'
    script(programs / 'python', f'exec {sys.executable} "$@"')
    script(programs / 'storm-status', 'true')
    config = tmp_path / 'tempest/etc/tempest.conf'
    config.parent.mkdir()
    config.write_text('[service_available]\nnova = True\n')

    result = run_phase(
        tmp_path,
        'test-config',
        'CINDER_ENABLED_BACKENDS=nfs:files,lvm:fast,lvm:slow\n'
        'SERVICE_PASSWORD=hunter2\n'
        'set -o xtrace\n',
    )

    assert result.returncode == 0
    assert 'hunter2' not in result.stderr
    assert calls(tmp_path) == [
        f'{pip} install --no-deps --editable {CHECKOUT}'
    ]
    assert ini.get(config, 'service_available', 'nova') == 'True'
    assert ini.get(config, 'service_available', 'storm') == 'True'
    assert ini.get(config, 'storm', 'volume_type') == 'chainable'
    assert ini.get(config, 'storm', 'plain_volume_type') == 'fast'
