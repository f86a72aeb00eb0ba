"""Calls to the conductor.

Version 1.0: ``wake`` and ``get_steering``.
Version 1.1: ``get_log``.
"""

import dataclasses
import logging
from typing import Any, Protocol

import oslo_messaging as messaging

from storm.model import errors
from storm.model import steering
from storm.rpc import box
from storm.rpc import transport as bus

LOG = logging.getLogger(__name__)

TOPIC = 'storm-conductor'
VERSION = '1.1'
TIMEOUT = 30


class Conductor(Protocol):
    def wake(self, chain_id: str) -> None:
        """Look at a chain soon, because its wanted state has changed."""

    def get_steering(self, host: str) -> list[steering.Chain]:
        """Return every chain that a gateway host should carry."""

    def get_log(
        self, middlebox_id: str, binding_id: str | None, lines: int
    ) -> list[box.LogLine]:
        """Return the last lines that a box's relays printed, or one of them.

        :raises Unavailable: if the box cannot be asked.
        """


class ConductorClient:
    """A :class:`Conductor` at the far end of the bus."""

    def __init__(self, transport: messaging.Transport) -> None:
        # Each call names the oldest version that has it.
        self._client = bus.client(transport, TOPIC, '1.0', TIMEOUT)

    def wake(self, chain_id: str) -> None:
        try:
            self._client.cast({}, 'wake', chain_id=chain_id)
        except messaging.MessagingException as error:
            # Only a hint: the conductor's sweep finds the change anyway.
            LOG.warning('Could not wake the conductor: %s', error)

    def get_steering(self, host: str) -> list[steering.Chain]:
        chains = self._client.call({}, 'get_steering', host=host)
        return [steering.Chain.from_dict(chain) for chain in chains]

    def get_log(
        self, middlebox_id: str, binding_id: str | None, lines: int
    ) -> list[box.LogLine]:
        try:
            answer = self._client.prepare(version='1.1').call(
                {},
                'get_log',
                middlebox_id=middlebox_id,
                binding_id=binding_id,
                lines=lines,
            )
        except messaging.MessagingException as error:
            LOG.warning('Could not ask the conductor for a log: %s', error)
            raise errors.Unavailable('no conductor can be asked') from None
        if 'error' in answer:
            raise errors.Unavailable(answer['error'])
        return [box.LogLine(**line) for line in answer['lines']]


class _Endpoint:
    target = messaging.Target(version=VERSION)

    def __init__(self, conductor: Conductor) -> None:
        self._conductor = conductor

    def wake(self, context: object, chain_id: str) -> None:
        self._conductor.wake(chain_id)

    def get_steering(self, context: object, host: str) -> list[dict[str, Any]]:
        return [each.to_dict() for each in self._conductor.get_steering(host)]

    def get_log(
        self,
        context: object,
        middlebox_id: str,
        binding_id: str | None,
        lines: int,
    ) -> dict[str, Any]:
        try:
            found = self._conductor.get_log(middlebox_id, binding_id, lines)
        except errors.Unavailable as error:
            return {'error': str(error)}
        return {'lines': [dataclasses.asdict(line) for line in found]}


def server(
    transport: messaging.Transport, name: str, conductor: Conductor
) -> messaging.MessageHandlingServer:
    return bus.server(transport, TOPIC, name, _Endpoint(conductor))
