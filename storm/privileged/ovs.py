"""Open vSwitch: its database, and a bridge's OpenFlow socket.

An instance is named by its run directory, which holds its sockets.
"""

import json
import socket
import struct

from storm import privileged
from storm.common import programs
from storm.model import errors

TIMEOUT = 20

_HEADER = struct.Struct('!BBHI')
_BARRIER_REPLY = 21


def _vsctl(run_dir: str, *arguments: str) -> str:
    """Run ovs-vsctl, which returns once any change has taken effect."""
    return programs.run(
        'ovs-vsctl',
        f'--db=unix:{run_dir}/db.sock',
        f'--timeout={TIMEOUT}',
        '--no-syslog',
        *arguments,
    )


@privileged.context.entrypoint
def create_bridge(run_dir: str, bridge: str, datapath_type: str) -> None:
    """Make a bridge that forwards nothing without a flow."""
    _vsctl(
        run_dir,
        *('--', '--may-exist', 'add-br', bridge),
        *('--', 'set', 'Bridge', bridge, 'fail_mode=secure'),
        f'datapath_type={datapath_type}',
    )


@privileged.context.entrypoint
def datapath_type(run_dir: str, bridge: str) -> str:
    found = _vsctl(run_dir, '--', 'get', 'Bridge', bridge, 'datapath_type')
    return found.strip('"\n') or 'system'


@privileged.context.entrypoint
def add_port(
    run_dir: str,
    bridge: str,
    port: str,
    tag: str,
    *,
    peer: str | None = None,
    first_vlan: int | None = None,
    external_ids: dict[str, str] | None = None,
) -> None:
    """Add a port, with a tag by which ``list_ports`` finds it again.

    :param peer: makes it a patch to this port of another bridge.
    :param first_vlan: the VLAN of a new port. An old one keeps its own.
    """
    settings = [
        f'external_ids:{key}={json.dumps(value)}'
        for key, value in {**(external_ids or {}), 'storm-tag': tag}.items()
    ]
    if peer:
        settings += ['type=patch', f'options:peer={json.dumps(peer)}']
    _vsctl(
        run_dir,
        *('--', '--may-exist', 'add-port', bridge, port),
        *([f'tag={first_vlan:d}'] if first_vlan else []),
        *('--', 'set', 'Interface', port, *settings),
    )


@privileged.context.entrypoint
def remove_port(run_dir: str, port: str) -> None:
    _vsctl(run_dir, '--', '--if-exists', 'del-port', port)


@privileged.context.entrypoint
def list_ports(run_dir: str) -> dict[str, str]:
    """Return the tag of each port that has one."""
    table = _vsctl(
        run_dir,
        *('--format=json', '--', '--columns=name,external_ids'),
        *('list', 'Interface'),
    )
    return {
        name: value
        for name, (_, pairs) in json.loads(table)['data']
        for key, value in pairs
        if key == 'storm-tag'
    }


@privileged.context.entrypoint
def exchange(run_dir: str, bridge: str, messages: bytes) -> list[bytes]:
    """Send OpenFlow messages that end in a barrier; return the replies."""
    replies: list[bytes] = []
    try:
        with socket.socket(socket.AF_UNIX) as channel:
            channel.settimeout(TIMEOUT)
            channel.connect(f'{run_dir}/{bridge}.mgmt')
            channel.sendall(messages)
            with channel.makefile('rb') as stream:
                while len(header := stream.read(_HEADER.size)) == _HEADER.size:
                    _, kind, length, _ = _HEADER.unpack(header)
                    if kind == _BARRIER_REPLY:
                        return replies
                    replies.append(header + stream.read(length - len(header)))
    except OSError as error:
        raise errors.Unavailable(
            f'Open vSwitch does not answer for {bridge}: {error}'
        ) from error
    raise errors.Unavailable(f'Open vSwitch hung up on {bridge}.')
