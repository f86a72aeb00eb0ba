"""What ``replicate`` and ``disperse`` have in common: members, and orders."""

import abc
from collections.abc import Iterable
import dataclasses
import json
import pathlib
import time
from typing import Any, ClassVar, Generic, TypeVar

from storm.agent.middlebox import control
from storm.agent.middlebox import errands
from storm.agent.middlebox import monitor
from storm.common import files
from storm.rpc import box

#: How often mere progress is reported. Each report wakes a conductor.
REPORT_SECONDS = 5.0

Status = TypeVar('Status', box.ReplicationStatus, box.DispersalStatus)


def options(roster: box.Roster, **members: Iterable[box.Member]) -> str:
    """Give what adds the members to a service. It holds no secret.

    :param members: by the option that names each of them.
    """
    pairs = [('name', roster.name)]
    for key, listed in members.items():
        pairs += [(key, f'{each.url}#{each.name}') for each in listed]
    pairs += [('retire', name) for name in roster.retired]
    return ''.join(monitor.option(*pair) for pair in pairs)


def verification(
    said: control.Reply, **findings: int
) -> box.Verification | None:
    """:param findings: fields of the result, as the service counts them."""
    if not said.get('verify_state'):
        return None
    return box.Verification(
        id=said['verify_id'],
        state=box.VerifyState(said['verify_state']),
        reason=monitor.clipped(said.get('verify_reason')),
        bytes_done=said['verify_done'],
        bytes_total=said['verify_total'],
        **findings,
    )


class Attendant(abc.ABC, Generic[Status]):
    """Carries one set of orders to one serving relay, and reports on it."""

    service: ClassVar[str]

    def __init__(self, directory: pathlib.Path, orders: box.Roster) -> None:
        self._directory = directory
        self._order = orders.rebuild
        self._verify = self._rebuild = None
        if orders.verify:
            self._verify = self._errand('verify', orders.verify)
        # Unlike a verification, a rebuild starts anew each time it is asked.
        self._record = directory / 'rebuild.json'
        self._answer = self._recall()
        if self._order and not self._answer:
            self._rebuild = self._errand('rebuild', self._order.copy)
        self._last: Status | None = None
        self._reported = 0.0

    def report(self, status: control.Reply) -> Status:
        """Translate a status that is newer than the last :meth:`advance`."""
        fresh = dataclasses.replace(
            self._translate(status['services'][-1]),
            verify_error=monitor.clipped(self._verify.error)
            if self._verify
            else None,
            rebuild_answered=self._answer.get('id'),
            rebuild_error=self._answer.get('error'),
        )
        now = time.monotonic()
        if (
            self._last is None
            or self._essence(fresh) != self._essence(self._last)
            or now > self._reported + REPORT_SECONDS
        ):
            self._last, self._reported = fresh, now
        return self._last

    def advance(self) -> None:
        if self._verify:
            self._verify.advance()
        if self._rebuild and self._order:
            self._rebuild.advance()
            if self._rebuild.done or self._rebuild.refused:
                self._remember(self._order, self._rebuild.error)
                self._rebuild = None

    def close(self) -> None:
        for errand in self._verify, self._rebuild:
            if errand:
                errand.abandon()

    @abc.abstractmethod
    def _translate(self, said: control.Reply) -> Status:
        """Put the service's own status in the conductor's terms."""

    @abc.abstractmethod
    def _without_progress(self, status: Status) -> Status:
        """Leave out the counts that move all the time while work goes on."""

    def _essence(self, status: Status) -> Status:
        check = status.verification
        if check and check.state is box.VerifyState.RUNNING:
            check = box.Verification(id=check.id, state=check.state)
        steady = self._without_progress(status)
        return dataclasses.replace(steady, verification=check)

    def _errand(self, action: str, argument: str) -> errands.Errand:
        request = control.for_service(self.service, action, argument)
        return errands.Errand(self._directory, **request)

    def _recall(self) -> dict[str, Any]:
        if not (self._order and self._record.exists()):
            return {}
        record: dict[str, Any] = json.loads(self._record.read_bytes())
        box.check_version(record, str(self._record))
        return record if record['id'] == self._order.id else {}

    def _remember(self, order: box.Rebuild, error: str | None) -> None:
        self._answer = {
            'version': box.VERSION,
            'id': order.id,
            'error': monitor.clipped(error),
        }
        files.replace(self._record, json.dumps(self._answer).encode())
