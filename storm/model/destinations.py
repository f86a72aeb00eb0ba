"""Where webhooks may be sent: only where the operator has said."""

import dataclasses
import ipaddress
import re
from typing import Self
from urllib import parse

from storm.model import errors

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network

#: As a network: every address of the internet at large.
PUBLIC = 'public'

_PORTS = {'http': 80, 'https': 443}
_ALLOWANCE = re.compile(
    r'(?:\[(?P<ipv6>[^]]+)\]|(?P<other>[^:]+))(?::(?P<port>[0-9]{1,5}))?'
)
_HOST = re.compile(r'(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-f:.]+', re.ASCII)
_IPV6_INTERNET = ipaddress.IPv6Network('2000::/3')


@dataclasses.dataclass(frozen=True)
class Allowance:
    """One of the operator's entries, written ``NETWORK[:PORT]``."""

    #: None stands for PUBLIC.
    network: Network | None
    #: None allows any.
    port: int | None

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = _ALLOWANCE.fullmatch(text)
        port = int(parts['port']) if parts and parts['port'] else None
        if not parts or not (port is None or 0 < port < 1 << 16):
            raise ValueError(
                f'{text!r} must look like 192.0.2.7, 192.0.2.0/24:443, '
                f'[2001:db8::/32]:443 or {PUBLIC}:443'
            )
        name = parts['ipv6'] or parts['other']
        return cls(
            None if name == PUBLIC else ipaddress.ip_network(name), port
        )

    def covers(self, address: Address, port: int) -> bool:
        address = getattr(address, 'ipv4_mapped', None) or address
        if self.port not in (None, port) or _is_never_allowed(address):
            return False
        if self.network is None:
            return _is_public(address)
        # A wide network is not meant to open the conductor's own services.
        if address.is_loopback and not self.network.is_loopback:
            return False
        return address in self.network


@dataclasses.dataclass(frozen=True, kw_only=True)
class Destination:
    """A webhook's URL, taken apart."""

    tls: bool
    host: str
    port: int
    #: The path and the query.
    target: str = dataclasses.field(repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        if not re.fullmatch(r'[!-~]+', url):
            raise _bad_url('must be in ASCII, with no blanks')
        try:
            parts = parse.urlsplit(url)
            host, port = parts.hostname or '', parts.port
        except ValueError:
            raise _bad_url('has a malformed host or port') from None
        if parts.scheme not in _PORTS:
            raise _bad_url('must start with https:// or http://')
        if '@' in parts.netloc:
            raise _bad_url('must not hold a user or a password')
        if port == 0 or len(host) > 254 or not _HOST.fullmatch(host):
            raise _bad_url('has a malformed host or port')
        query = f'?{parts.query}' if parts.query else ''
        return cls(
            tls=parts.scheme == 'https',
            host=host,
            port=port or _PORTS[parts.scheme],
            target=(parts.path or '/') + query,
        )


def _bad_url(fault: str) -> errors.Invalid:
    return errors.Invalid(f'the URL {fault}')


def _is_never_allowed(address: Address) -> bool:
    """Clouds serve metadata on link-local addresses."""
    return (
        address.is_link_local or address.is_multicast or address.is_unspecified
    )


def _is_public(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv4Address):
        return address.is_global
    # Tunnels and translators lead to IPv4 addresses, which may be private.
    native = address in _IPV6_INTERNET and not address.sixtofour
    return native and address.is_global
