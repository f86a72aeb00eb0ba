"""Both ends of the mutual TLS between a conductor and a box.

This needs the standard library only, because it also runs in the box.
"""

import pathlib
import ssl

#: The only name that a box accepts from a client.
CONDUCTOR_NAME = 'conductor.storm.invalid'


def box_name(box_id: str) -> str:
    """Return the name in a box's certificate. It is never resolved."""
    return f'{box_id}.box.storm.invalid'


def conductor_context(
    authority: str, identity: pathlib.Path
) -> ssl.SSLContext:
    """Return a context that checks ``server_hostname=box_name(...)``."""
    return _context(ssl.PROTOCOL_TLS_CLIENT, authority, identity)


def box_context(authority: str, identity: pathlib.Path) -> ssl.SSLContext:
    """Return a context whose peers must then pass :func:`is_conductor`."""
    context = _context(ssl.PROTOCOL_TLS_SERVER, authority, identity)
    context.num_tickets = 0
    return context


def is_conductor(peer: ssl.SSLSocket) -> bool:
    certificate = peer.getpeercert() or {}
    return certificate.get('subjectAltName') == (('DNS', CONDUCTOR_NAME),)


def _context(
    protocol: int, authority: str, identity: pathlib.Path
) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=authority)
    context.load_cert_chain(identity)
    return context
