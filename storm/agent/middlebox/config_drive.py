"""Set a box up from Nova's config drive. The image runs this as it boots."""

from collections.abc import Iterator, Mapping
import ipaddress
import json
import os
import pathlib
import subprocess
import sys
from typing import Any


def ip_commands(
    network_data: Mapping[str, Any], interfaces: Mapping[str, str]
) -> Iterator[list[str]]:
    """Yield arguments for ``ip``, given the interfaces' names by MAC."""
    names = {}
    yield ['link', 'set', 'lo', 'up']
    for link in network_data['links']:
        mac = link['ethernet_mac_address'].lower()
        if mac not in interfaces:
            raise ValueError(f'no virtio interface has the address {mac}')
        name = names[link['id']] = interfaces[mac]
        yield ['link', 'set', name, 'mtu', str(link.get('mtu') or 1500), 'up']

    networks = [n for n in network_data['networks'] if n['type'] == 'ipv4']
    if not networks:
        raise ValueError('it gives no IPv4 address; is DHCP on in the subnet?')
    for network in networks:
        device = ['dev', names[network['link']]]
        address = _prefixed(network['ip_address'], network['netmask'])
        yield ['address', 'add', address, *device]
        for route in network.get('routes', ()):
            target = _prefixed(route['network'], route['netmask'])
            yield [
                'route',
                'replace',
                target,
                'via',
                route['gateway'],
                *device,
            ]


def _prefixed(address: str, netmask: str) -> str:
    return ipaddress.IPv4Interface(f'{address}/{netmask}').with_prefixlen


def main(drive: str, boot_data: str) -> None:
    latest = pathlib.Path(drive, 'openstack', 'latest')
    interfaces = {
        path.read_text().strip(): path.parent.name
        for path in pathlib.Path('/sys/class/net').glob('*/address')
    }
    os.umask(0o077)
    try:
        network_data = json.loads((latest / 'network_data.json').read_bytes())
        for arguments in ip_commands(network_data, interfaces):
            subprocess.run(['busybox', 'ip', *arguments], check=True)
        user_data = (latest / 'user_data').read_bytes()
        pathlib.Path(boot_data).write_bytes(user_data)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f'storm-box: cannot use the config drive: {error}')


if __name__ == '__main__':
    main(*sys.argv[1:])
