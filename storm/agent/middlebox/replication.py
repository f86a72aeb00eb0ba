"""A replicated volume: its members, its orders, and how its copies stand."""

from collections.abc import Iterable
import dataclasses
import json
import pathlib
import urllib.parse

from storm.agent.middlebox import control
from storm.agent.middlebox import monitor
from storm.agent.middlebox import rosters
from storm.rpc import box

#: Among a volume's services, where plugins go by their paths.
NAME = 'replicate'

_DOUBTS = {
    f'{NAME}: cannot tell which copy is current: ': box.Doubt.UNPROVEN,
    f'{NAME}: no current copy can be reached: ': box.Doubt.UNREACHABLE,
}


def is_replicate(service: str) -> bool:
    return box.service_name(service) == NAME


def options(members: box.Replication) -> str:
    return rosters.options(
        members, replica=members.replicas, witness=members.witnesses
    )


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
    request = control.for_service(NAME, 'differences', offset)
    return control.Call(directory, **request).reply()


class Attendant(rosters.Attendant[box.ReplicationStatus]):
    service = NAME

    def _translate(self, said: control.Reply) -> box.ReplicationStatus:
        return box.ReplicationStatus(
            health=box.Health(said['health']),
            reason=monitor.clipped(said.get('reason')),
            copies=tuple(map(_copy, said['copies'])),
            witnesses=tuple(map(_witness, said['witnesses'])),
            verification=rosters.verification(
                said, differences=said.get('differences', 0)
            ),
        )

    def _without_progress(
        self, status: box.ReplicationStatus
    ) -> box.ReplicationStatus:
        copies = tuple(
            each
            if each.state is box.CopyState.IN_SYNC
            else dataclasses.replace(
                each, bytes_left=0, bytes_total=0, bytes_repaired=0
            )
            for each in status.copies
        )
        return dataclasses.replace(status, copies=copies)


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
