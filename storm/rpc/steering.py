"""Calls to the steering agent of one gateway host.

Version 1.0: ``sync`` and ``get_reports``.
"""

from collections.abc import Mapping
import dataclasses
from typing import Any, Protocol, Self

import oslo_messaging as messaging

from storm.model import steering
from storm.rpc import transport as bus

TOPIC = 'storm-steering'
VERSION = '1.0'
TIMEOUT = 30
#: Short, so that a dead host's chains do not tie up the conductor's workers.
REPORT_TIMEOUT = 5


class Agent(Protocol):
    def sync(self) -> list[steering.Report]:
        """Fetch the host's wanted state, build it, and report.

        The fetch begins after this call does, and the call fails if the
        fetch does. So a withdrawn chain that the answer does not mention is
        gone for good.
        """

    def get_reports(self) -> list[steering.Report]:
        """Return the outcome of the latest round, without waiting."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gateway:
    """What came of asking a host for its reports."""

    host: str
    #: Why there are none. None if its agent has answered.
    silence: str | None = None
    reports: tuple[steering.Report, ...] = ()

    @property
    def failures(self) -> list[steering.Report]:
        return [report for report in self.reports if report.error]

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        reports = tuple(steering.Report(**each) for each in data['reports'])
        return cls(host=data['host'], silence=data['silence'], reports=reports)


class SteeringClient:
    """Reaches the :class:`Agent` of any host."""

    def __init__(self, transport: messaging.Transport) -> None:
        self._client = bus.client(transport, TOPIC, VERSION, TIMEOUT)

    def sync(self, host: str) -> list[steering.Report]:
        return self._call(host, 'sync', TIMEOUT)

    def get_reports(self, host: str) -> list[steering.Report]:
        return self._call(host, 'get_reports', REPORT_TIMEOUT)

    def inquire(self, host: str) -> Gateway:
        try:
            return Gateway(host=host, reports=tuple(self.get_reports(host)))
        except messaging.MessagingException as error:
            silence = bus.explain(error, 'the steering agent')
            return Gateway(host=host, silence=silence)

    def _call(
        self, host: str, method: str, timeout: float
    ) -> list[steering.Report]:
        reports = self._client.prepare(server=host, timeout=timeout).call(
            {}, method
        )
        return [
            steering.Report(
                chain_id=report['chain_id'],
                generation=report['generation'],
                error=report['error'],
            )
            for report in reports
        ]


class _Endpoint:
    target = messaging.Target(version=VERSION)

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def sync(self, context: object) -> list[dict[str, Any]]:
        return [dataclasses.asdict(each) for each in self._agent.sync()]

    def get_reports(self, context: object) -> list[dict[str, Any]]:
        return [dataclasses.asdict(each) for each in self._agent.get_reports()]


def server(
    transport: messaging.Transport, host: str, agent: Agent
) -> messaging.MessageHandlingServer:
    return bus.server(transport, TOPIC, host, _Endpoint(agent))
