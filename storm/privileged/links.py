"""Network interfaces, with their addresses and routes.

Every call changes only what differs, so it is safe under live traffic. A
namespace of None is the host's own.
"""

from collections.abc import Iterator
import contextlib
import errno
import os
import socket
from typing import Any

import pyroute2
from pyroute2.netlink.rtnl import ifinfmsg

from storm import privileged
from storm.model import errors
from storm.privileged import namespaces


@contextlib.contextmanager
def _netlink(namespace: str | None) -> Iterator[Any]:
    try:
        with namespaces.inside(namespace), pyroute2.IPRoute() as ip:
            yield ip
    except pyroute2.NetlinkError as error:
        raise errors.Unavailable(
            f'Cannot configure the network of {namespace or "the host"}: '
            f'{error.args[-1]}'
        ) from error


def _find(ip: Any, name: str) -> Any:
    try:
        return ip.link('get', ifname=name)[0]
    except pyroute2.NetlinkError as error:
        if error.code != errno.ENODEV:
            raise
        return None


@privileged.context.entrypoint
def exists(namespace: str | None, name: str) -> bool:
    with namespaces.inside(namespace):
        try:
            socket.if_nametoindex(name)
        except OSError as error:
            # Python gives no number for "no such interface".
            if error.errno is not None:
                raise
            return False
        return True


@privileged.context.entrypoint
def create_bridge(namespace: str | None, name: str) -> None:
    with _netlink(namespace) as ip:
        if _find(ip, name) is None:
            ip.link('add', ifname=name, kind='bridge')


@privileged.context.entrypoint
def create_pair(
    namespace: str | None,
    name: str,
    peer_namespace: str | None,
    peer_name: str,
) -> None:
    """Make a veth pair, with each end in its place from the first."""
    with namespaces.inside(peer_namespace):
        there = open('/proc/thread-self/ns/net', 'rb')
    with there, _netlink(namespace) as ip:
        peer = {'ifname': peer_name, 'net_ns_fd': there.fileno()}
        ip.link('add', ifname=name, kind='veth', peer=peer)


@privileged.context.entrypoint
def remove(namespace: str | None, name: str) -> None:
    with _netlink(namespace) as ip:
        try:
            ip.link('del', ifname=name)
        except pyroute2.NetlinkError as error:
            if error.code != errno.ENODEV:
                raise


@privileged.context.entrypoint
def bring_up(
    namespace: str | None,
    name: str,
    *,
    mtu: int | None = None,
    mac: str | None = None,
    bridge: str | None = None,
    arp: bool = True,
    address: str | None = None,
    routes: dict[str, str | None] | None = None,
) -> None:
    """Set an interface up.

    :param bridge: a Linux bridge to join.
    :param address: its only IPv4 address, as ``ADDRESS/LENGTH``.
    :param routes: for each network, its router, or None if it is on the link.
    """
    with _netlink(namespace) as ip:
        link = ip.link('get', ifname=name)[0]
        index = link['index']
        wanted: dict[str, Any] = {'mtu': mtu, 'address': mac}
        if bridge is not None:
            wanted['master'] = ip.link('get', ifname=bridge)[0]['index']
        for key, value in wanted.items():
            if value is not None and link.get(key) != value:
                ip.link('set', index=index, **{key: value})
        mask = ifinfmsg.IFF_UP | ifinfmsg.IFF_NOARP
        flags = ifinfmsg.IFF_UP if arp else mask
        if link['flags'] & mask != flags:
            ip.link('set', index=index, flags=flags, change=mask)
        if address is not None:
            _set_address(ip, index, address)
        for network, router in (routes or {}).items():
            via = {'gateway': router} if router else {'scope': 'link'}
            ip.route('replace', dst=network, oif=index, **via)


@privileged.context.entrypoint
def deafen(namespace: str | None, name: str) -> None:
    """Keep the IP stack from taking packets from an addressless interface."""
    # With no address, there is no source that passes the reverse path test.
    settings = {f'ipv4/conf/{name}/rp_filter': 1}
    if os.path.exists('/proc/sys/net/ipv6'):
        settings[f'ipv6/conf/{name}/disable_ipv6'] = 1
    namespaces.configure(namespace, settings)


def _set_address(ip: Any, index: int, wanted: str) -> None:
    found = {
        f'{each.get("address")}/{each["prefixlen"]}'
        for each in ip.addr('dump', index=index, family=socket.AF_INET)
    }
    for address in found - {wanted}:
        ip.addr('del', index=index, address=address)
    if wanted not in found:
        ip.addr('add', index=index, address=wanted)


def routed_networks() -> list[str]:
    """List the IPv4 networks that the host has a route to, in any table."""
    with _netlink(None) as ip:
        return [
            f'{route.get("dst")}/{route["dst_len"]}'
            for route in ip.route('dump', family=socket.AF_INET)
            if route['dst_len']
        ]
