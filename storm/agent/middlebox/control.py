"""Commands on a relay's control socket."""

import json
import pathlib
import select
import socket
from typing import Any

TIMEOUT = 5.0
MAX_REPLY_BYTES = 64 << 10

Reply = dict[str, Any]


class ControlError(Exception):
    """The relay did not answer on its control socket, or said no."""


class Refusal(ControlError):
    def __init__(self, command: str, reply: Reply) -> None:
        super().__init__(f'{command} was refused: {reply["error"]}')
        self.cause: str = reply['error']
        #: It meant "not now".
        self.passing = bool(reply.get('retry'))


class Declined(Refusal):
    """A store said no, and is sure to have done nothing."""


def for_service(service: str, action: str, *words: object) -> dict[str, Any]:
    """Give the arguments of a :class:`Call` that goes to a service."""
    return {
        'command': 'service',
        'service': service,
        'action': action,
        'argument': ' '.join(map(str, words)),
    }


class Call:
    """A command that has been sent. Hanging up does not cancel it."""

    def __init__(
        self, directory: pathlib.Path, command: str, **arguments: Any
    ) -> None:
        self._command = arguments.get('action', command)
        self._socket = socket.socket(socket.AF_UNIX)
        request = json.dumps({'command': command, **arguments}) + '\n'
        try:
            self._socket.settimeout(TIMEOUT)
            self._socket.connect(str(directory / 'control'))
            self._socket.sendall(request.encode())
        except OSError as error:
            self.hang_up()
            raise ControlError(f'no answer to {command}: {error}') from None

    def answered(self) -> bool:
        poller = select.poll()
        poller.register(self._socket, select.POLLIN)
        return bool(poller.poll(0))

    def reply(self, timeout: float = TIMEOUT) -> Reply:
        """Wait for the answer, and hang up."""
        try:
            self._socket.settimeout(timeout)
            with self._socket, self._socket.makefile('rb') as replies:
                reply: Reply = json.loads(replies.readline(MAX_REPLY_BYTES))
        except (OSError, ValueError) as error:
            raise ControlError(
                f'no answer to {self._command}: {error}'
            ) from None
        if not reply['ok']:
            kind = Declined if reply.get('declined') else Refusal
            raise kind(self._command, reply)
        return reply

    def hang_up(self) -> None:
        self._socket.close()
