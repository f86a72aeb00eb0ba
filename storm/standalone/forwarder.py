"""Carry connections from the storage network to a LUN outside it.

The forwarder listens in the storage namespace and dials from the host's. So
it reaches whatever the host does, loopback, IPv6 and names included, and the
host needs no routing, translation or firewall rule on its account.
"""

import argparse
import contextlib
import ipaddress
import logging
import os
import socket
import threading

from storm.privileged import namespaces

LOG = logging.getLogger('storm.standalone.forwarder')

MAX_CONNECTIONS = 64

_CONNECT_TIMEOUT = 10
_CHUNK = 1 << 20


def _pump(source: socket.socket, sink: socket.socket) -> None:
    """Move bytes one way, inside the kernel, until either side is done."""
    pipe_out, pipe_in = os.pipe()
    with contextlib.suppress(OSError):
        while count := os.splice(source.fileno(), pipe_in, _CHUNK):
            while count:
                count -= os.splice(pipe_out, sink.fileno(), count)
    os.close(pipe_out)
    os.close(pipe_in)
    # iSCSI has no use for half a connection.
    for end in source, sink:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


def _carry(near: socket.socket, portal: tuple[str, int]) -> None:
    with socket.create_connection(portal, _CONNECT_TIMEOUT) as far:
        far.settimeout(None)
        for end in near, far:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # A peer that vanishes must not hold its place for ever.
            end.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
        back = threading.Thread(target=_pump, args=(far, near))
        back.start()
        _pump(near, far)
        back.join()


def serve(
    listener: socket.socket,
    portal: tuple[str, int],
    clients: list[ipaddress.IPv4Network],
) -> None:
    places = threading.BoundedSemaphore(MAX_CONNECTIONS)

    def handle(near: socket.socket) -> None:
        try:
            with near:
                _carry(near, portal)
        except OSError as error:
            LOG.warning('Cannot reach %s port %d: %s', *portal, error)
        finally:
            places.release()

    while True:
        near, (peer, _) = listener.accept()
        admitted = any(ipaddress.IPv4Address(peer) in n for n in clients)
        if admitted and places.acquire(blocking=False):
            threading.Thread(target=handle, args=(near,), daemon=True).start()
        else:
            LOG.warning('Turned away a connection from %s.', peer)
            near.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('namespace')
    parser.add_argument('port', type=int)
    parser.add_argument('to_host')
    parser.add_argument('to_port', type=int)
    parser.add_argument('clients', nargs='+', type=ipaddress.IPv4Network)
    args = parser.parse_args()
    logging.basicConfig(format='%(asctime)s %(levelname)s %(message)s')
    with namespaces.inside(args.namespace):
        listener = socket.create_server(('', args.port))
    serve(listener, (args.to_host, args.to_port), args.clients)


if __name__ == '__main__':
    main()
