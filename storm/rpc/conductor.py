"""Calls to the conductor.

Version 1.0: ``wake`` and ``get_steering``.
Version 1.1: ``get_log``.
Version 1.2: ``get_samples``, ``get_gateways`` and ``ping``.
Version 1.3: ``get_leakage``.
Version 1.4: ``get_insight``.
"""

import dataclasses
import logging
from typing import Any, Protocol

import oslo_messaging as messaging

from storm.model import errors
from storm.model import steering
from storm.rpc import box
from storm.rpc import steering as steering_rpc
from storm.rpc import transport as bus

LOG = logging.getLogger(__name__)

TOPIC = 'storm-conductor'
VERSION = '1.4'
TIMEOUT = 30
PING_TIMEOUT = 5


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

    def get_samples(
        self, middlebox_id: str, binding_id: str, seconds: int
    ) -> list[box.Sample] | None:
        """Return a volume's recent I/O, or None if the box is too old.

        :raises Unavailable: if the box cannot be asked.
        """

    def get_leakage(
        self, middlebox_id: str, binding_id: str, leakage_id: str
    ) -> box.Leakage | None:
        """Start a measurement, or return it. None says that it still runs.

        :raises Conflict: if the box refuses.
        :raises Unavailable: if the box cannot be asked.
        """

    def get_insight(
        self, middlebox_id: str, binding_id: str
    ) -> box.Insight | None:
        """Return what a relay has counted, or None if the box is too old.

        :raises Unavailable: if the box cannot be asked.
        """

    def get_gateways(self) -> list[steering_rpc.Gateway]:
        """Ask the steering agent of every gateway host how it stands."""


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
        answer = self._ask(
            '1.1',
            'get_log',
            middlebox_id=middlebox_id,
            binding_id=binding_id,
            lines=lines,
        )
        return [box.LogLine(**line) for line in answer['lines']]

    def get_samples(
        self, middlebox_id: str, binding_id: str, seconds: int
    ) -> list[box.Sample] | None:
        samples = self._ask(
            '1.2',
            'get_samples',
            middlebox_id=middlebox_id,
            binding_id=binding_id,
            seconds=seconds,
        )['samples']
        return samples and [box.Sample(**each) for each in samples]

    def get_leakage(
        self, middlebox_id: str, binding_id: str, leakage_id: str
    ) -> box.Leakage | None:
        leakage = self._ask(
            '1.3',
            'get_leakage',
            middlebox_id=middlebox_id,
            binding_id=binding_id,
            leakage_id=leakage_id,
        )['leakage']
        return box.Leakage.from_dict(leakage) if leakage else None

    def get_insight(
        self, middlebox_id: str, binding_id: str
    ) -> box.Insight | None:
        insight = self._ask(
            '1.4',
            'get_insight',
            middlebox_id=middlebox_id,
            binding_id=binding_id,
        )['insight']
        return box.Insight.from_dict(insight) if insight else None

    def get_gateways(self) -> list[steering_rpc.Gateway]:
        gateways = self._ask('1.2', 'get_gateways')['gateways']
        return [steering_rpc.Gateway.from_dict(each) for each in gateways]

    def ping(self) -> None:
        """Raise Unavailable unless some conductor answers soon."""
        client = self._client.prepare(version='1.2', timeout=PING_TIMEOUT)
        try:
            client.call({}, 'ping')
        except messaging.MessagingException as error:
            cause = bus.explain(error, 'the conductor')
            raise errors.Unavailable(cause) from None

    def _ask(self, version: str, method: str, **arguments: object) -> Any:
        """Make a call for which a request to the API is waiting."""
        client = self._client.prepare(version=version)
        try:
            answer = client.call({}, method, **arguments)
        except messaging.MessagingException as error:
            LOG.warning('The call %s to a conductor failed: %s', method, error)
            raise errors.Unavailable('no conductor can be asked') from None
        if 'error' in answer:
            raise errors.Unavailable(answer['error'])
        if 'refusal' in answer:
            raise errors.Conflict(answer['refusal'])
        return answer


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

    def get_samples(
        self, context: object, middlebox_id: str, binding_id: str, seconds: int
    ) -> dict[str, Any]:
        try:
            found = self._conductor.get_samples(
                middlebox_id, binding_id, seconds
            )
        except errors.Unavailable as error:
            return {'error': str(error)}
        return {'samples': found and list(map(dataclasses.asdict, found))}

    def get_leakage(
        self,
        context: object,
        middlebox_id: str,
        binding_id: str,
        leakage_id: str,
    ) -> dict[str, Any]:
        try:
            found = self._conductor.get_leakage(
                middlebox_id, binding_id, leakage_id
            )
        except errors.Conflict as error:
            return {'refusal': str(error)}
        except errors.Unavailable as error:
            return {'error': str(error)}
        return {'leakage': found and dataclasses.asdict(found)}

    def get_insight(
        self, context: object, middlebox_id: str, binding_id: str
    ) -> dict[str, Any]:
        try:
            found = self._conductor.get_insight(middlebox_id, binding_id)
        except (errors.Conflict, errors.Unavailable) as error:
            return {'error': str(error)}
        return {'insight': found and dataclasses.asdict(found)}

    def get_gateways(self, context: object) -> dict[str, Any]:
        found = self._conductor.get_gateways()
        return {'gateways': list(map(dataclasses.asdict, found))}

    def ping(self, context: object) -> None:
        """The answer is all that is wanted."""


def server(
    transport: messaging.Transport, name: str, conductor: Conductor
) -> messaging.MessageHandlingServer:
    return bus.server(transport, TOPIC, name, _Endpoint(conductor))
