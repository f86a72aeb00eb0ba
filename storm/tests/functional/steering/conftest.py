"""A gateway host with a real Open vSwitch, and boxes that copy bytes."""

import contextlib
import dataclasses
import os
import shutil
import signal
import socket
import struct
import threading
import uuid

import pytest

import harness
from storm import privileged
from storm.agent.steering import agent
from storm.agent.steering import switch
import storm.conf
from storm.model import steering
from storm.privileged import namespaces
from storm.privileged import ovs
from storm.standalone import addresses
from storm.standalone import fabric
from storm.standalone import processes
from storm.standalone.layout import Layout

PORT, AGENT_PORT, TARGET_PORT = 4000, 9443, 3260
PATIENCE = 60
TARGET, INITIATOR = 'iqn.test:target', 'iqn.test:box'


def pdu(opcode, flags, data=b''):
    header = bytes([opcode, flags, 0, 0]) + len(data).to_bytes(4) + bytes(40)
    return header + data + bytes(-len(data) % 4)


# Just enough iSCSI for the guard to let bytes through.
LOGIN = pdu(
    0x43, 0x87, f'InitiatorName={INITIATOR}\0TargetName={TARGET}\0'.encode()
)
WELCOME = pdu(0x23, 0x87)


def write_command(tag, data):
    """A WRITE (10) to LUN 1 that carries all of its data."""
    fields = 0x01, 0xA0, len(data), 1, tag, len(data), 0x2A
    return struct.pack('>BB2xIH6xII8xB15x', *fields) + data


def receive(connection, size):
    with connection.makefile('rb', buffering=0) as stream:
        data = b''
        while len(data) < size and (more := stream.read(size - len(data))):
            data += more
        return data


def copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    for end in source, sink:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


def background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


class Host:
    """The switch, a target that echoes, and a conductor that has a list."""

    def __init__(self, directory, cleanup):
        self.layout = Layout(directory)
        self.network = addresses.StorageNetwork('198.18.0.0/24')
        self.wanted = []
        self.conductor_is_up = True
        #: For each listener's namespace, the addresses it was called from.
        self.callers = {}
        self._cleanup = cleanup
        self._table = processes.Table(self.layout)
        self._children = []
        self._slots = iter(range(addresses.MAX_CHAINS))

        self.layout.logs.mkdir()
        self.layout.run.mkdir(parents=True)
        cleanup.callback(shutil.rmtree, self.layout.run)
        cleanup.callback(fabric.remove, self.layout)
        cleanup.callback(self._stop_switch)
        fabric.build(self.layout, self.network)
        fabric.create_database(self.layout)
        for program in fabric.ovs_programs(self.layout):
            self._table.add(program)
            self.revive(program.name)
            harness.wait_for((self.layout.ovs / 'db.sock').exists, 'ovsdb')
        ovs.create_bridge(
            str(self.layout.ovs), switch.BRIDGE, fabric.datapath_type()
        )
        self.listen(self.layout.storage_namespace, TARGET_PORT)

    def get_steering(self, host):
        if not self.conductor_is_up:
            raise TimeoutError('no conductor answers')
        return list(self.wanted)

    def new_agent(self, memory=None, **options):
        conf = storm.conf.new()
        conf([], default_config_files=[])
        for name, value in {
            'ovs_run_dir': str(self.layout.ovs),
            'datapath_type': fabric.datapath_type(),
            'switch_namespace': self.layout.switch_namespace,
            'namespace_prefix': self.layout.name,
            'poll_interval': 0.1,
            'repair_interval': 0.5,
            **options,
        }.items():
            conf.set_override(name, value, 'steering')
        return agent.Agent(conf, self, memory)

    def start_agent(self, *arguments, **options):
        started = self.new_agent(*arguments, **options)
        started.start()
        self._cleanup.callback(started.stop)
        return started

    def new_chain(self, *active, mtu=1500):
        """Describe a chain, and make its boxes: True relays, False routes."""
        chain_id, slot = str(uuid.uuid4()), next(self._slots)
        hops = [self._box(n, each, mtu) for n, each in enumerate(active)]
        relays = [hop for hop in hops if hop.active]
        stops = [
            *(hop.port.address for hop in relays),
            steering.EGRESS_ADDRESS,
        ]
        for hop, onward in zip(relays, stops[1:], strict=True):
            self.listen(self.box(hop), PORT, onward=(onward, PORT))
        return steering.Chain(
            id=chain_id,
            generation=1,
            ingress=self.network.ingress(chain_id, slot),
            egress=self.network.egress(chain_id, slot),
            uplink=addresses.uplink(chain_id),
            hops=tuple(hops),
            entrances=(
                steering.Entrance(binding_id='b', port=PORT, relay_port=PORT),
            ),
            legs=(
                steering.Leg(
                    binding_id='b',
                    port=PORT,
                    target_address=self.network.storage.address,
                    target_port=TARGET_PORT,
                    target_iqn=TARGET,
                    initiator_name=INITIATOR,
                    lun=1,
                ),
            ),
        )

    def box(self, hop):
        return f'{self.layout.name}-box-{hop.id}'

    def gateway(self, role, chain):
        return f'{self.layout.name}-{role}-{chain.id}'

    def listen(self, namespace, port, onward=None):
        """Echo each connection, or else carry it onward."""
        with namespaces.inside(namespace):
            listener = socket.create_server(('', port))
        self._cleanup.enter_context(listener)
        self._cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
        callers = self.callers.setdefault(namespace, set())

        def handle(near):
            with near, contextlib.suppress(OSError):
                if port == TARGET_PORT:
                    receive(near, len(LOGIN))
                    near.sendall(WELCOME)
                if onward is None:
                    return copy(near, near)
                with self.dial(onward, namespace) as far:
                    far.settimeout(None)
                    background(copy, far, near)
                    copy(near, far)

        def accept():
            with contextlib.suppress(OSError):
                while True:
                    near, (caller, _) = listener.accept()
                    callers.add(caller)
                    background(handle, near)

        background(accept)

    def dial(self, address, namespace=None, timeout=PATIENCE):
        with namespaces.inside(namespace):
            return socket.create_connection(address, timeout)

    def connect(self, chain, timeout=PATIENCE):
        return self.log_in((chain.ingress.address, PORT), timeout=timeout)

    def log_in(self, *arguments, **options):
        with contextlib.ExitStack() as on_failure:
            connection = self.dial(*arguments, **options)
            on_failure.enter_context(connection)
            connection.sendall(LOGIN)
            if receive(connection, len(WELCOME)) != WELCOME:
                raise ConnectionAbortedError('the login failed')
            on_failure.pop_all()
            return connection

    def echoes(self, connection):
        """Send a megabyte, and say whether all of it came back."""
        sent = b''.join(write_command(n, os.urandom(8192)) for n in range(128))

        def send():
            with contextlib.suppress(OSError):
                connection.sendall(sent)

        background(send)
        with contextlib.suppress(OSError), connection.makefile('rb') as stream:
            return stream.read(len(sent)) == sent
        return False

    def carries(self, chain, timeout=PATIENCE):
        with contextlib.suppress(OSError):
            with self.connect(chain, timeout) as connection:
                return self.echoes(connection)
        return False

    def run(self, *command):
        environment = os.environ | {'OVS_RUNDIR': str(self.layout.ovs)}
        return harness.run(*command, env=environment).stdout

    def ofctl(self, action, *arguments):
        return self.run(
            'ovs-ofctl', '-OOpenFlow14', action, switch.BRIDGE, *arguments
        )

    def flows(self):
        dump = self.ofctl('dump-flows', '--names', '--no-stats')
        return sorted(dump.splitlines())

    def kill(self, name):
        os.kill(self._table.pid(name), signal.SIGKILL)
        harness.wait_for(lambda: not self._table.pid(name), f'{name} ends')

    def revive(self, name):
        self._children.append(self._table.revive(name))

    def _box(self, slot, active, mtu):
        box_id = str(uuid.uuid4())
        hop = steering.Hop(
            id=box_id,
            port=dataclasses.replace(addresses.box(box_id, slot), mtu=mtu),
            interface=steering.port_name('mb', box_id),
            management_port=AGENT_PORT + slot,
            agent_port=AGENT_PORT,
            active=active,
        )
        namespace = self.box(hop)
        namespaces.create(namespace)
        fabric.fit_tcp(namespace)
        namespaces.configure(namespace, {'ipv4/ip_forward': int(not active)})
        fabric.switch(self.layout).plug_chain(
            hop.interface, namespace, 'eth0', mtu=mtu, tag=namespace
        )
        switch.set_up(namespace, 'eth0', hop.port)
        self.listen(namespace, AGENT_PORT)
        return hop

    def _stop_switch(self):
        for child in self._children:
            child.kill()
            child.wait()


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setattr(privileged.context, 'client_mode', False)
    with harness.private_network(), contextlib.ExitStack() as cleanup:
        yield Host(tmp_path, cleanup)
