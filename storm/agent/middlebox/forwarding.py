"""Makes the box a router, for a chain in forward mode."""

import pathlib

_IPV4 = pathlib.Path('/proc/sys/net/ipv4')


def switch(on: bool) -> None:
    if on:
        # Packets leave by the interface that they came in on. A redirect
        # would tell their sender to go round the box, and the switch, not
        # the routing table, decides where they may come from.
        for name in 'send_redirects', 'accept_redirects', 'rp_filter':
            for setting in _IPV4.glob(f'conf/*/{name}'):
                setting.write_text('0')
    (_IPV4 / 'ip_forward').write_text(str(int(on)))
