"""Both ends of the mutual TLS between a conductor and a box.

This needs the standard library only, because it also runs in the box.
"""

import contextlib
import datetime
import os
import ssl

#: The only name that a box accepts from a client.
CONDUCTOR_NAME = 'conductor.storm.invalid'

# OpenSSL's, which the ssl module has no names for.
_X509_V_FLAG_NO_CHECK_TIME = 0x200000
_X509_V_ERR_CERT_HAS_EXPIRED = 10


def box_name(box_id: str) -> str:
    """Return the name in a box's certificate. It is never resolved."""
    return f'{box_id}.box.storm.invalid'


def conductor_context(
    authority: str, identity: str, *, accept_expired: bool = False
) -> ssl.SSLContext:
    """Return a context that checks ``server_hostname=box_name(...)``."""
    context = _context(ssl.PROTOCOL_TLS_CLIENT, authority, identity)
    if accept_expired:
        context.verify_flags |= _X509_V_FLAG_NO_CHECK_TIME
    return context


def box_context(authority: str, identity: str) -> ssl.SSLContext:
    """Return a context whose peers must then pass :func:`is_conductor`."""
    context = _context(ssl.PROTOCOL_TLS_SERVER, authority, identity)
    context.num_tickets = 0
    # A box has no time server, and its clock stops while it is suspended. It
    # must not then take every newer certificate for one from the future.
    context.verify_flags |= _X509_V_FLAG_NO_CHECK_TIME
    return context


def check_box_context(
    context: ssl.SSLContext, authority: str, box_id: str
) -> None:
    """Raise :class:`ssl.SSLError` unless a conductor would see this box."""
    judge = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    judge.load_verify_locations(cadata=authority)
    judge.verify_flags |= _X509_V_FLAG_NO_CHECK_TIME
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = judge.wrap_bio(down, up, server_hostname=box_name(box_id))
    server = context.wrap_bio(up, down, server_side=True)
    # In TLS 1.3 the client has judged the server after one round trip.
    for end in client, server:
        with contextlib.suppress(ssl.SSLWantReadError):
            end.do_handshake()
    client.do_handshake()


def is_conductor(peer: ssl.SSLSocket) -> bool:
    names = (peer.getpeercert() or {}).get('subjectAltName')
    now = datetime.datetime.now(datetime.UTC)
    return names == (('DNS', CONDUCTOR_NAME),) and now < expiry(peer)


def expiry(peer: ssl.SSLSocket) -> datetime.datetime:
    """Return when the certificate of the other end expires."""
    text = str((peer.getpeercert() or {})['notAfter'])
    seconds = ssl.cert_time_to_seconds(text)
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC)


def is_about_expiry(error: Exception) -> bool:
    return (
        isinstance(error, ssl.SSLCertVerificationError)
        and error.verify_code == _X509_V_ERR_CERT_HAS_EXPIRED
    )


def _context(protocol: int, authority: str, identity: str) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=authority)
    # The ssl module takes a private key from a file only.
    with open(os.memfd_create('identity'), 'w') as file:
        file.write(identity)
        file.flush()
        context.load_cert_chain(f'/proc/self/fd/{file.fileno()}')
    return context
