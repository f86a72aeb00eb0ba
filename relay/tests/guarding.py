"""Legs for storm-guard, and a target that shows what got past it."""

import contextlib
import queue
import socket
import threading

import rawiscsi

INITIATOR = 'iqn.test:raw'
PATIENCE = 60


def leg(port, portal, iqn, **changes):
    host, _, target_port = portal.partition(':')
    described = {
        'address': '127.0.0.1',
        'port': port,
        'client': '127.0.0.1',
        'box': 'first',
        'target_address': host,
        'target_port': int(target_port),
        'target_iqn': iqn,
        'initiator_name': INITIATOR,
        'lun': 1,
    } | changes
    return {k: v for k, v in described.items() if v is not None}


def url(leg, user=''):
    return f'iscsi://{user}127.0.0.1:{leg["port"]}/{leg["target_iqn"]}/1'


class Witness:
    """A target that accepts any login, and keeps every byte it is sent."""

    portal = '127.0.0.1:3262'

    def __init__(self):
        #: The keys and the status of each of its login responses.
        self.answer, self.status = b'', 0
        #: What the newest connection has sent so far.
        self.latest = b''
        self._listener = socket.create_server(('127.0.0.1', 3262))
        self._connections = queue.Queue()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def collect(self):
        """Wait for the connections so far to end; return what they sent."""
        # The listener's queue is in order, so this is accepted last.
        with socket.create_connection(('127.0.0.1', 3262)) as last:
            marker = last.getsockname()
            received = []
            while True:
                peer, thread, data = self._connections.get(timeout=PATIENCE)
                if peer == marker:
                    return received
                thread.join(PATIENCE)
                assert not thread.is_alive()
                received.append(bytes(data))

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, peer = self._listener.accept()
                self.latest = data = bytearray()
                thread = threading.Thread(
                    target=self._serve, args=(connection, data), daemon=True
                )
                thread.start()
                self._connections.put((peer, thread, data))

    def _serve(self, connection, data):
        start, logging_in = 0, True
        with connection, contextlib.suppress(OSError):
            while more := connection.recv(65536):
                data += more
                length = int.from_bytes(data[start + 5 : start + 8])
                end = start + 48 + length + -length % 4
                if logging_in and len(data) >= end:
                    flags = data[start + 1]
                    reply = rawiscsi.Pdu.make(
                        rawiscsi.LOGIN_RESPONSE,
                        flags,
                        {36: self.status << 16},
                        self.answer,
                    )
                    connection.sendall(bytes(reply))
                    start, logging_in = end, flags & 0x83 != 0x83
