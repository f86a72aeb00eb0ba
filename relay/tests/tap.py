"""A proxy between the relay and tgt that records PDUs and injects faults."""

import contextlib
import socket
import threading

import rawiscsi

import harness


class _Framing:
    """Follows a connection's login, to know which digests its PDUs have."""

    def __init__(self):
        self.digests = set()
        self._agreed = set()

    def read(self, stream):
        """Return the next PDU, and its two digests."""
        header = bytearray(stream.read(48))
        if len(header) < 48:
            raise ConnectionResetError('the connection ended')
        length = int.from_bytes(header[5:8])
        after_header = stream.read(4 * ('HeaderDigest' in self.digests))
        pdu = rawiscsi.Pdu(header, stream.read(length + -length % 4)[:length])
        has_digest = length > 0 and 'DataDigest' in self.digests
        after_data = stream.read(4 * has_digest)
        if pdu.opcode == rawiscsi.LOGIN_RESPONSE:
            self._agreed |= {k for k, v in pdu.keys.items() if v == 'CRC32C'}
            if header[1] & 0x83 == 0x83:
                self.digests = self._agreed
        return pdu, after_header, after_data


class Tap:
    """Set *on_request* or *on_reply* to see each PDU and perhaps change it.

    A PDU that a hook returns is passed on instead.
    While *flowing* is clear, requests are recorded but held back.
    Digests pass as they came, so a change to a PDU makes them wrong.
    """

    def __init__(self, volume):
        self.requests = []
        self.on_request = self.on_reply = lambda pdu: None
        self.digests = set()  # The keys that the latest login set to CRC32C.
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

    def inject(self, pdu):
        """Send the relay a PDU, while the target is sending none."""
        self._sockets[-2].sendall(bytes(pdu))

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
                framing = _Framing()
                for route in (
                    (relay, backend, framing, self._request),
                    (backend, relay, framing, self._reply),
                ):
                    threading.Thread(
                        target=self._pump, args=route, daemon=True
                    ).start()

    def _request(self, pdu):
        self.requests.append(pdu)
        self.flowing.wait()
        return self.on_request(pdu) or pdu

    def _reply(self, pdu):
        return self.on_reply(pdu) or pdu

    def _pump(self, source, sink, framing, inspect):
        with contextlib.suppress(OSError), source.makefile('rb') as stream:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                pdu, after_header, after_data = framing.read(stream)
                self.digests = framing.digests
                sent = bytes(inspect(pdu))
                sink.sendall(sent[:48] + after_header + sent[48:] + after_data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
