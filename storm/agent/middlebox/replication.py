"""A replicated volume: its members, its orders, and how its copies stand."""

from collections.abc import Iterable
import dataclasses
import json
import pathlib
import time
from typing import Any
import urllib.parse

from storm.agent.middlebox import control
from storm.agent.middlebox import errands
from storm.agent.middlebox import monitor
from storm.common import files
from storm.rpc import box

#: Among a volume's services, where plugins go by their paths.
NAME = 'replicate'
#: How often mere progress is reported. Each report wakes a conductor.
REPORT_SECONDS = 5.0

_DOUBTS = {
    f'{NAME}: cannot tell which copy is current: ': box.Doubt.UNPROVEN,
    f'{NAME}: no current copy can be reached: ': box.Doubt.UNREACHABLE,
}


def is_replicate(service: str) -> bool:
    return service.partition(',')[0] == NAME


def options(members: box.Replication) -> str:
    """Give what adds the members to the service. It holds no secret."""
    pairs = [('name', members.name)]
    pairs += [('replica', f'{m.url}#{m.name}') for m in members.replicas]
    pairs += [('witness', f'{m.url}#{m.name}') for m in members.witnesses]
    pairs += [('retire', name) for name in members.retired]
    return ''.join(monitor.option(*pair) for pair in pairs)


def prepare(volume: box.Volume, services: Iterable[str]) -> list[str]:
    """Return the services for a new relay."""
    added = options(volume.replication) if volume.replication else ''
    return [each + added * is_replicate(each) for each in services]


def doubt(reason: str) -> box.Doubt | None:
    """Recognise the last words of a relay that would not guess."""
    found = (v for words, v in _DOUBTS.items() if reason.startswith(words))
    return next(found, None)


def stall(status: control.Reply) -> str | None:
    """Say why the service is holding a relay's I/O, if it is."""
    for said in status['services'][-1:]:
        if said['name'] == NAME and said.get('health') == box.Health.STALLED:
            return f'{NAME}: {said.get("reason")}'
    return None


def unreached(
    members: box.Replication, url: str, events: pathlib.Path
) -> tuple[str, ...]:
    """Name those that a choice could not reach, from its relay's events.

    :param url: the original's.
    """
    lines = events.read_bytes().split(b'\n')[:-1] if events.exists() else []
    away = {
        _place(event['url'])
        for event in map(json.loads, lines)
        if event['type'] == 'unreached'
    }
    urls = {members.name: url} | {m.name: m.url for m in members.members}
    return tuple(name for name, at in urls.items() if _place(at) in away)


def _place(url: str) -> object:
    parts = urllib.parse.urlsplit(url)
    return parts.hostname, parts.port or 3260, parts.path


def differences(directory: pathlib.Path, offset: int) -> control.Reply:
    request = _request('differences', str(offset))
    return control.Call(directory, **request).reply()


def _request(action: str, argument: str) -> dict[str, Any]:
    return {
        'command': 'service',
        'service': NAME,
        'action': action,
        'argument': argument,
    }


class Attendant:
    """Carries one set of orders to one serving relay, and reports on it."""

    def __init__(
        self, directory: pathlib.Path, orders: box.Replication | None
    ) -> None:
        self._replicates = orders is not None
        self._order = orders.rebuild if orders else None
        self._verify = self._rebuild = None
        if orders and orders.verify:
            request = _request('verify', orders.verify)
            self._verify = errands.Errand(directory, **request)
        # Unlike a verification, a rebuild starts anew each time it is asked.
        self._record = directory / 'rebuild.json'
        self._answer = self._recall()
        if self._order and not self._answer:
            request = _request('rebuild', self._order.copy)
            self._rebuild = errands.Errand(directory, **request)
        self._last: box.ReplicationStatus | None = None
        self._reported = 0.0

    def report(self, status: control.Reply) -> box.ReplicationStatus | None:
        """Translate a status that is newer than the last :meth:`advance`."""
        if not self._replicates:
            return None
        fresh = dataclasses.replace(
            _translate(status['services'][-1]),
            verify_error=monitor.clipped(self._verify.error)
            if self._verify
            else None,
            rebuild_answered=self._answer.get('id'),
            rebuild_error=self._answer.get('error'),
        )
        now = time.monotonic()
        if (
            self._last is None
            or _without_progress(fresh) != _without_progress(self._last)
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


def _translate(said: control.Reply) -> box.ReplicationStatus:
    return box.ReplicationStatus(
        health=box.Health(said['health']),
        reason=monitor.clipped(said.get('reason')),
        copies=tuple(map(_copy, said['copies'])),
        witnesses=tuple(map(_witness, said['witnesses'])),
        verification=_verification(said) if said['verify_state'] else None,
    )


def _copy(said: control.Reply) -> box.CopyStatus:
    return box.CopyStatus(
        name=said['name'],
        state=box.CopyState(said['state']),
        reason=monitor.clipped(said.get('reason')),
        partial=bool(said['partial']),
        connected=bool(said['connected']),
        size=said['size'],
        bytes_left=said['bytes_left'],
        bytes_total=said['bytes_total'],
        bytes_repaired=said['bytes_repaired'],
    )


def _witness(said: control.Reply) -> box.WitnessStatus:
    return box.WitnessStatus(
        name=said['name'],
        state=box.WitnessState(said['state']),
        reason=monitor.clipped(said.get('reason')),
    )


def _verification(said: control.Reply) -> box.Verification:
    return box.Verification(
        id=said['verify_id'],
        state=box.VerifyState(said['verify_state']),
        reason=monitor.clipped(said.get('verify_reason')),
        bytes_done=said['verify_done'],
        bytes_total=said['verify_total'],
        differences=said['differences'],
    )


def _without_progress(status: box.ReplicationStatus) -> box.ReplicationStatus:
    """Leave out the counts that move all the time while work goes on."""
    copies = tuple(
        each
        if each.state is box.CopyState.IN_SYNC
        else dataclasses.replace(
            each, bytes_left=0, bytes_total=0, bytes_repaired=0
        )
        for each in status.copies
    )
    check = status.verification
    if check and check.state is box.VerifyState.RUNNING:
        check = dataclasses.replace(check, bytes_done=0, differences=0)
    return dataclasses.replace(status, copies=copies, verification=check)
