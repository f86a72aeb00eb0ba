"""Finds the addresses at which a webhook's receiver may be reached."""

from collections.abc import Sequence
import contextlib
import ipaddress
import socket
import threading

from storm.model import errors
from storm.model.destinations import Allowance
from storm.model.destinations import Destination

#: The tenant's own name server decides how long a look-up takes.
LOOKUP_SECONDS = 5.0


def allowed_addresses(
    destination: Destination, entries: Sequence[str]
) -> list[str]:
    """Give those that the operator's entries allow, or refuse.

    Connect to one of these, and never to the name, whose answer can change.
    """
    if not entries:
        raise errors.DestinationRefused(
            'the operator allows webhooks no destination; see '
            '[webhooks] allowed_destinations'
        )
    host, port = destination.host, destination.port
    allowances = [Allowance.parse(entry) for entry in entries]
    allowed = [
        address
        for address in _look_up(host)
        if any(
            a.covers(ipaddress.ip_address(address), port) for a in allowances
        )
    ]
    if not allowed:
        # One answer for both causes, or it would tell which names exist.
        raise errors.DestinationRefused(
            f'{host} does not resolve to an address that the operator allows '
            f'for port {port}'
        )
    return allowed


def _look_up(host: str) -> list[str]:
    with contextlib.suppress(ValueError):
        return [str(ipaddress.ip_address(host))]
    found: list[str] = []

    def ask() -> None:
        with contextlib.suppress(OSError, UnicodeError):
            answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
            found.extend([str(answer[4][0]) for answer in answers])

    # getaddrinfo takes no time-out.
    asking = threading.Thread(target=ask, name='look-up', daemon=True)
    asking.start()
    asking.join(LOOKUP_SECONDS)
    return list(dict.fromkeys(found))
