"""The unit files, as systemd reads them and as it runs them."""

import contextlib
import os
import pathlib
import shutil
import subprocess
import sys

import psutil
import pytest

import harness
from storm import model
from storm.agent.steering import memory
from storm.model import steering
from storm.standalone import addresses

CHECKOUT = pathlib.Path(__file__).parents[3]
UNITS = sorted((CHECKOUT / 'etc/systemd').glob('*.service'))
AGENT = 'storm-steering-agent'


def test_systemd_has_no_complaint(tmp_path):
    for unit in UNITS:
        text = unit.read_text().replace('/opt/storm', sys.prefix)
        (tmp_path / unit.name).write_text(text)

    result = harness.run(
        *('systemd-analyze', 'verify', '--recursive-errors=no'),
        *tmp_path.iterdir(),
    )

    assert UNITS and 'storm' not in result.stdout + result.stderr


class Machine:
    """Namespaces whose first process is systemd."""

    def __init__(self, pid):
        self._pid = pid
        self.root = pathlib.Path(f'/proc/{pid}/root')

    def run(self, script, check=True):
        command = 'nsenter', '--target', self._pid, '--all', 'sh', '-ec'
        return harness.run(*command, script, check=check).stdout.strip()

    def write(self, name, text):
        path = self.root / 'etc/storm' / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'[DEFAULT]\ntransport_url = fake:/\n{text}')

    def get(self, port, path):
        url = f'http://127.0.0.1:{port}{path}'
        return self.run(f'busybox wget -Y off -qO - {url}')

    def show(self, unit, name):
        return self.run(f'systemctl show --value --property {name} {unit}')

    def wait_for_log(self, unit, words, times=1):
        log = self.root / 'run/test' / f'{unit}.log'

        def logged():
            assert self.show(unit, 'NRestarts') == '0', log.read_text()
            return log.read_text().count(words) >= times

        harness.wait_for(logged, f'{unit} to say "{words}"')


@contextlib.contextmanager
def cgroup():
    top = harness.run('findmnt', '-fnt', 'cgroup2', '-o', 'TARGET').stdout
    own = pathlib.Path('/proc/self/cgroup').read_text().rpartition('0::')[2]
    path = pathlib.Path(top.strip() + own.strip(), f'storm-{model.new_id()}')
    path.mkdir()
    try:
        yield path
    finally:
        events = path / 'cgroup.events'
        harness.wait_for(
            lambda: 'populated 0' in events.read_text(), 'the end'
        )
        for directory, _, _ in os.walk(path, topdown=False):
            os.rmdir(directory)


@pytest.fixture
def machine(tmp_path):
    with cgroup() as group:
        command = [
            *(
                'sh',
                '-c',
                'echo $$ >"$0" && exec "$@"',
                group / 'cgroup.procs',
            ),
            *('unshare', '--mount', '--net', '--uts', '--ipc', '--cgroup'),
            *('--pid', '--fork', '--kill-child', '--mount-proc'),
            *(CHECKOUT / 'tools/harness/boot-systemd', tmp_path),
            *(os.path.realpath(sys.prefix), CHECKOUT),
        ]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as unshare:

            def booted():
                assert unshare.poll() is None
                for child in psutil.Process(unshare.pid).children():
                    if child.name() == 'systemd':
                        made = Machine(child.pid)
                        state = made.run('systemctl is-system-running', False)
                        return made if state == 'running' else None
                return None

            try:
                made = harness.wait_for(booted, 'systemd')
                for unit in UNITS:
                    shutil.copy(unit, made.root / 'etc/systemd/system')
                yield made
            finally:
                unshare.kill()


@pytest.mark.thorough
def test_the_controller_runs_hardened(machine):
    seams = 'compute', 'network', 'volume', 'keys'
    machine.write(
        'storm.conf',
        '[database]\nconnection = sqlite:////var/lib/db/storm.db\n'
        '[keystone_authtoken]\nwww_authenticate_uri = https://keystone.test\n'
        '[metrics]\nexporter_port = 9798\ntimeout = 60\n'
        '[drivers]\n' + ''.join(f'{each}_driver = fake\n' for each in seams),
    )
    # A cloud's database is a server, and needs no such exception.
    machine.run("""
        useradd --system --home-dir /var/lib/storm storm
        install -d -o storm /var/lib/db
        printf '[Service]\\nReadWritePaths=/var/lib/db\\n' \\
            >/etc/systemd/system/service.d/database.conf
        PYTHONPATH=/opt/storm/src setpriv --reuid storm \\
            /opt/storm/bin/storm-manage db sync
        systemctl enable --now storm-api storm-conductor storm-exporter
    """)

    machine.wait_for_log('storm-api', 'Listening on')
    machine.wait_for_log('storm-conductor', 'has started')
    machine.get(9797, '/healthcheck')
    harness.wait_for(lambda: ':9798' in machine.run('ss -ltn'), 'the exporter')
    assert 'storm_database_up 1' in machine.get(9798, '/metrics')
    assert (machine.root / 'var/lib/storm/pki/authority.pem').exists()
    for unit in 'storm-api', 'storm-conductor', 'storm-exporter':
        pid = machine.show(unit, 'MainPID')
        status = (machine.root / f'proc/{pid}/status').read_text()
        assert 'Seccomp:\t2' in status and f'CapBnd:\t{0:016}' in status
        machine.run(f'systemctl stop {unit}')
        assert machine.show(unit, 'Result') == 'success'


@pytest.mark.thorough
def test_guards_and_gateways_outlive_their_agent(machine):
    chain_id, network = (
        model.new_id(),
        addresses.StorageNetwork('198.18.0.0/24'),
    )
    chain = steering.Chain(
        id=chain_id,
        generation=1,
        ingress=network.ingress(chain_id, 0),
        egress=network.egress(chain_id, 0),
        uplink=addresses.uplink(chain_id),
    )
    # With no conductor to ask, the agent builds what it remembers.
    state = machine.root / 'var/lib/storm/steering'
    memory.Memory(state, 'gateway').save([chain])
    machine.write(
        'steering.conf', '[steering]\nhost = gateway\ndatapath_type = netdev\n'
    )
    machine.run(f"""
        ip link add br-storage type bridge
        mkdir /run/openvswitch
        ovsdb-tool create /run/conf.db
        ovsdb-server /run/conf.db --detach --no-chdir \\
            --remote=punix:/run/openvswitch/db.sock >/dev/null 2>&1
        ovs-vsctl --no-wait init
        ovs-vswitchd --detach --disable-system >/dev/null 2>&1
        systemctl enable --now {AGENT}
    """)

    def data_path():
        return machine.run('pgrep -x storm-guard; ip netns list | sort')

    machine.wait_for_log(AGENT, 'Loaded the rules', times=2)
    harness.wait_for(
        lambda: (
            'nw_dst'
            in machine.run('ovs-ofctl -OOpenFlow14 dump-flows br-storm')
        ),
        'the flows',
    )
    before = data_path()
    assert f'storm-egress-{chain_id}' in before
    machine.run(f'ip -netns storm-egress-{chain_id} link')

    machine.run(f'systemctl restart {AGENT}')
    machine.wait_for_log(AGENT, 'Loaded the rules', times=4)
    assert data_path() == before

    machine.run(f'systemctl stop {AGENT}')
    assert machine.show(AGENT, 'Result') == 'success'
    assert data_path() == before
    machine.run(f'ip -netns storm-egress-{chain_id} link')
