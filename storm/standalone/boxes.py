"""Middle-boxes as network namespaces, each with a supervised box agent."""

import contextlib
import dataclasses
import graphlib
import itertools
import os
import pathlib
import shutil
import urllib.parse

import psutil

from storm.agent.middlebox import store
from storm.agent.steering import switch as switching
from storm.common import files
from storm.drivers import compute
from storm.model import steering
from storm.privileged import namespaces
from storm.rpc import box as box_rpc
from storm.standalone import fabric
from storm.standalone import processes
from storm.standalone import records
from storm.standalone.layout import Layout

AGENT = 'box-agent'

_INTERFACE = 'eth0'


def port_name(box_id: str) -> str:
    return steering.port_name('mb', box_id)


def present(layout: Layout) -> list['Box']:
    """Return the boxes that have a namespace or an agent."""
    agent, namespace = f'{AGENT}-', f'{layout.name}-box-'
    ids = {n.removeprefix(agent) for n in processes.Table(layout).known(agent)}
    ids |= {n.removeprefix(namespace) for n in namespaces.names(namespace)}
    return [Box(layout, box_id) for box_id in sorted(ids)]


def in_path_order(layout: Layout) -> list['Box']:
    """Return the boxes, each before the one that its relays write to."""
    found = present(layout)
    try:
        return list(graphlib.TopologicalSorter(_feeders(found)).static_order())
    except (ValueError, TypeError):
        # They are changing places, or have orders of a newer release.
        return found


def _feeders(found: list['Box']) -> dict['Box', set['Box']]:
    orders = [(box, volume) for box in found for volume in box.orders()]
    listeners = {(v.binding_id, v.listen): b for b, v in orders if v.listen}
    feeders: dict[Box, set[Box]] = {box: set() for box in found}
    for box, volume in orders:
        portal = urllib.parse.urlsplit(volume.url).netloc.rpartition('@')[2]
        if following := listeners.get((volume.binding_id, portal)):
            feeders[following].add(box)
    return feeders


class Box:
    def __init__(self, layout: Layout, box_id: str) -> None:
        self.id = box_id
        self.namespace = f'{layout.name}-box-{box_id}'
        self.agent_name = f'{AGENT}-{box_id}'
        self._table = processes.Table(layout)
        self._switch = fabric.switch(layout)
        self._port = port_name(box_id)
        self._state_dir = layout.state / 'boxes' / box_id
        # Short, because the agent makes Unix sockets below it.
        self._run_dir = layout.run / self._port
        self._place = records.Records(self._run_dir / 'port.json')
        self._lock = layout.run / f'{self._port}.lock'

    def find(self) -> compute.Server | None:
        reason = None
        if self._table.find(self.agent_name) is None:
            return None
        if not namespaces.exists(self.namespace):
            state, reason = compute.State.ERROR, 'its namespace was deleted'
        elif self._table.pid(self.agent_name):
            state = compute.State.RUNNING
        else:
            state = compute.State.BUILDING  # The supervisor is on its way.
        return compute.Server(id=self.id, state=state, reason=reason)

    def boot(self, spec: compute.BoxSpec) -> None:
        with records.locked(self._lock):
            self._run_dir.mkdir(mode=0o700, exist_ok=True)
            self._state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            boot_data = self._run_dir / 'boot-data.json'
            files.replace(boot_data, spec.boot_data)
            self._place.write(dataclasses.asdict(spec.port.port))
            namespaces.create(self.namespace)
            fabric.fit_tcp(self.namespace)
            self._plug()
            # Last, since this is what makes find() see the box.
            self._table.add(self._agent(spec.chain_id, boot_data))

    def mend(self) -> None:
        """Put the box's cable, address and route right, if it can be."""
        with records.locked(self._lock):
            server = self.find()
            if server is None:
                self._lock.unlink()
            elif server.state is compute.State.ERROR:
                # The conductor replaces no box that still answers.
                self.halt()
            else:
                self._plug()

    def halt(self) -> None:
        """End every process, letting the relays finish what they hold."""
        self._table.remove(self.agent_name)
        processes.end({*self.relays(), *self._residents()})

    def destroy(self) -> None:
        with records.locked(self._lock):
            self.halt()
            self._switch.unplug_chain(self._port)
            namespaces.remove(self.namespace)
            for directory in self._run_dir, self._state_dir:
                with contextlib.suppress(FileNotFoundError):
                    shutil.rmtree(directory)
            log = self._table.log(self.agent_name)
            for path in log.parent.glob(f'{log.name}*'):
                path.unlink()
            self._lock.unlink()

    def orders(self) -> tuple[box_rpc.Volume, ...]:
        """Return what the box was last told to do, with the keys."""
        # Only the tmpfs is read: the disk may be what is broken.
        memory = store.Store(self._run_dir, self._run_dir)
        try:
            return memory.load().volumes
        except FileNotFoundError:  # The box is being destroyed.
            return ()

    def relays(self) -> dict[psutil.Process, str]:
        """Find the box's relays, and the binding of each.

        They are known by their control sockets, which works even after the
        namespace has lost its name.
        """
        found = {}
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                argv = process.cmdline()
                options = dict(itertools.pairwise(argv))
                control = pathlib.Path(options.get('--control', ''))
                if control.is_relative_to(self._run_dir):
                    found[process] = control.parent.name
        return found

    def _residents(self) -> list[psutil.Process]:
        if not namespaces.exists(self.namespace):
            return []
        home = os.stat(namespaces.DIRECTORY / self.namespace)
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(OSError):
                if process.pid != os.getpid() and os.path.samestat(
                    home, os.stat(f'/proc/{process.pid}/ns/net')
                ):
                    found.append(process)
        return found

    def _plug(self) -> None:
        place = steering.Port(**self._place.read())
        self._switch.plug_chain(
            self._port,
            self.namespace,
            _INTERFACE,
            mtu=place.mtu,
            tag=self.namespace,
        )
        switching.set_up(self.namespace, _INTERFACE, place)

    def _agent(
        self, chain_id: str, boot_data: pathlib.Path
    ) -> processes.Program:
        return processes.Program(
            name=self.agent_name,
            argv=processes.python(
                'storm.cmd.box_agent',
                f'--boot-data={boot_data}',
                f'--state-dir={self._state_dir}',
                f'--runtime-dir={self._run_dir}',
            ),
            labels={'role': AGENT, 'chain': chain_id, 'box': self.id},
            namespace=self.namespace,
        )
