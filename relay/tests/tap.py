"""A proxy between the relay and tgt that records PDUs and injects faults."""

import contextlib
import socket
import threading

import rawiscsi

import harness


class Tap:
    """Set *on_request* or *on_reply* to see each PDU and perhaps change it.

    A PDU that a hook returns is passed on instead.
    While *flowing* is clear, requests are recorded but held back.
    """

    def __init__(self, volume):
        self.requests = []
        self.on_request = self.on_reply = lambda pdu: None
        self.flowing = threading.Event()
        self.flowing.set()
        host, port = volume.portal.split(':')
        self._backend = host, int(port)
        self._listener = socket.create_server(('127.0.0.1', 3262))
        self._sockets = []
        self.url = volume.url.replace(volume.portal, '127.0.0.1:3262')
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._sockets.append(self._listener)
        self.cut()

    def cut(self):
        """End the connections, with whatever they were holding back."""
        sockets, self._sockets = self._sockets, []
        for connection in sockets:
            with connection, contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.flowing.set()

    def commands(self, *opcodes):
        """The CDBs that the relay has sent with these opcodes."""
        return [
            pdu.cdb
            for pdu in self.requests
            if pdu.opcode == rawiscsi.COMMAND and pdu.cdb[0] in opcodes
        ]

    def command_of(self, reply):
        """The CDB that a reply answers."""
        return next(
            pdu.cdb
            for pdu in reversed(self.requests)
            if pdu.opcode == rawiscsi.COMMAND and pdu.tag == reply.tag
        )

    def hold_at(self, opcode):
        """Stop the flow once the next such command has passed."""

        def hold(pdu):
            if pdu.is_command(opcode):
                self.on_request = lambda pdu: None
                self.flowing.clear()

        self.on_request = hold

    def wait_until_held(self):
        harness.wait_for(lambda: not self.flowing.is_set(), 'the flow stops')

    def fail_reply(self, reply, status, sense=0):
        """The reply that a failure would have brought instead."""
        fields = {3: bytes([status])}
        fields |= {at: reply.word(at) for at in (16, 24, 28, 32)}
        key, code = sense >> 16, (sense & 0xFFFF).to_bytes(2)
        data = bytes([0, 18, 0x70, 0, key]) + bytes(9) + code + bytes(4)
        return rawiscsi.Pdu.make(rawiscsi.RESPONSE, 0x80, fields, data)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                relay, _ = self._listener.accept()
                backend = socket.create_connection(self._backend)
                self._sockets += relay, backend
                for route in (
                    (relay, backend, self._request),
                    (backend, relay, lambda pdu: self.on_reply(pdu) or pdu),
                ):
                    threading.Thread(
                        target=self._pump, args=route, daemon=True
                    ).start()

    def _request(self, pdu):
        self.requests.append(pdu)
        self.flowing.wait()
        return self.on_request(pdu) or pdu

    def _pump(self, source, sink, inspect):
        with contextlib.suppress(OSError), source.makefile('rb') as stream:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                sink.sendall(bytes(inspect(rawiscsi.Pdu.read(stream))))
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
