"""An instance's own network: its Open vSwitch and its storage bridge.

Both live in a namespace. All that the host sees is one interface.
"""

import functools
import json
import os

import pyroute2

from storm.agent.steering import gateways
from storm.agent.steering import switch as switching
from storm.common import programs
from storm.privileged import guards
from storm.privileged import links
from storm.privileged import namespaces
from storm.standalone import addresses
from storm.standalone import processes
from storm.standalone.layout import Layout

STORAGE_BRIDGE = 'br-storage'
OVSDB = 'ovsdb-server'
VSWITCHD = 'ovs-vswitchd'

_HOST_PORT = 'host'


def switch(layout: Layout) -> switching.Switch:
    return switching.Switch(
        namespace=layout.switch_namespace,
        ovs_run_dir=str(layout.ovs),
        storage_bridge=STORAGE_BRIDGE,
    )


@functools.cache
def datapath_type() -> str:
    """Choose the kernel's datapath if there is one. Asking loads it."""
    with pyroute2.GenericNetlinkSocket() as netlink:
        try:
            netlink.discovery('ovs_datapath')
        except pyroute2.NetlinkError:
            return 'netdev'
    return 'system'


def fit_tcp(box_namespace: str) -> None:
    """Keep a box's connections within what the datapath can queue."""
    if datapath_type() == 'netdev':
        namespaces.configure(box_namespace, gateways.SMALL_WINDOWS)


def build(layout: Layout, network: addresses.StorageNetwork) -> None:
    """Make or mend the storage network."""
    namespaces.create(layout.switch_namespace)
    namespaces.create(layout.storage_namespace)
    links.create_bridge(layout.switch_namespace, STORAGE_BRIDGE)
    links.bring_up(layout.switch_namespace, STORAGE_BRIDGE)
    cables = switch(layout)
    cables.plug_storage(_HOST_PORT, None, layout.name, network.host)
    cables.plug_storage(
        'storage', layout.storage_namespace, 'eth0', network.storage
    )


def remove(layout: Layout) -> None:
    """Remove every namespace of the instance, and the host's interface."""
    # A namespace takes its cables with it, but only some time later.
    if namespaces.exists(layout.switch_namespace):
        switch(layout).unplug_storage(_HOST_PORT)
    links.remove(None, layout.name)
    for name in namespaces.names(f'{layout.name}-'):
        guards.stop(name)
        namespaces.remove(name)


def create_database(layout: Layout) -> None:
    """Make Open vSwitch's database, unless there is one."""
    database, draft = layout.ovs / 'conf.db', layout.ovs / 'draft.db'
    if database.exists():
        return
    layout.ovs.mkdir(exist_ok=True)
    draft.unlink(missing_ok=True)
    # Without this the userspace datapath passes on TCP segments with the
    # checksum that a veth left unfinished. It is read only at start.
    options = []
    if datapath_type() == 'netdev':
        options.append(['userspace-tso-enable', 'true'])
    root = {
        'op': 'insert',
        'table': 'Open_vSwitch',
        'row': {'other_config': ['map', options]},
    }
    programs.run('ovsdb-tool', 'create', str(draft))
    programs.run(
        'ovsdb-tool',
        'transact',
        str(draft),
        json.dumps(['Open_vSwitch', root]),
    )
    os.rename(draft, database)


def ovs_programs(layout: Layout) -> list[processes.Program]:
    socket = layout.ovs / 'db.sock'
    arguments = {
        OVSDB: [str(layout.ovs / 'conf.db'), f'--remote=punix:{socket}'],
        VSWITCHD: [f'unix:{socket}'],
    }
    return [
        processes.Program(
            name=name,
            argv=[name, *own, '--pidfile', '-vsyslog:off', '-vconsole:info'],
            labels={'role': name},
            namespace=layout.switch_namespace,
            environment={
                f'OVS_{kind}DIR': str(layout.ovs)
                for kind in ('RUN', 'DB', 'LOG', 'SYSCONF')
            },
        )
        for name, own in arguments.items()
    ]
