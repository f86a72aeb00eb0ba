"""The services that keep a store: their options, and their status."""

from collections.abc import Iterable
import dataclasses
import re
import time

from storm.agent.middlebox import control
from storm.agent.middlebox import dispersal
from storm.agent.middlebox import memory
from storm.agent.middlebox import monitor
from storm.rpc import box

#: The bounds of the option ``memory``, and what an index takes unasked.
LEAST_MEMORY = 16 * memory.MIB
MOST_MEMORY = 128 * memory.MIB
USUAL_INDEX = 16 * memory.MIB
#: Figures of space that have changed are reported after this long. It doubles
#: while they go on changing, since each report wakes a conductor.
FIRST_REPORT_SECONDS = 1.0
LAST_REPORT_SECONDS = 60.0

_SIZE = re.compile(r'([0-9]+)([KMGT]?)\Z')
_UNITS = {'': 0, 'K': 10, 'M': 20, 'G': 30, 'T': 40}


def options(service: str) -> dict[str, str]:
    """Read those of a service to which no tenant can give a comma."""
    return dict(each.partition('=')[::2] for each in service.split(',')[1:])


def size(text: str) -> int | None:
    found = _SIZE.match(text)
    return int(found[1]) << _UNITS[found[2]] if found else None


def places(volume: box.Volume) -> dict[str, int]:
    """Tell where each store is among a volume's services, topmost first."""
    names = enumerate(map(box.service_name, volume.services))
    return {name: at for at, name in names if name in box.STORE_SERVICES}


def topmost(volume: box.Volume) -> str | None:
    return next(iter(places(volume)), None)


def without_services_above(volume: box.Volume) -> box.Volume:
    """Give orders for a relay that has the store open, and admits nobody."""
    if not (top := topmost(volume)):
        raise ValueError('the volume has no store')
    services = volume.services[places(volume)[top] :]
    names = set(map(box.service_name, services))
    keyed = 'encrypt' in names
    return dataclasses.replace(
        volume,
        services=services,
        plugins=tuple(
            p for p in volume.plugins if box.service_name(p.path) in names
        ),
        accounts=(),
        monitor=None,
        key_ref=volume.key_ref if keyed else None,
        key=volume.key if keyed else None,
    )


def prepare(
    volume: box.Volume, services: Iterable[str], share: int
) -> list[str]:
    """Return the services for a new relay.

    :param share: the bytes of memory that each store may take.
    """
    return [
        _prepare(volume, each, share)
        if box.service_name(each) in box.STORE_SERVICES
        else each
        for each in services
    ]


def _prepare(volume: box.Volume, service: str, share: int) -> str:
    name, given = box.service_name(service), options(service)
    if 'size' not in given and (fitting := _size(volume, name)):
        given['size'] = fitting
    if volume.task in (box.Task.FORMAT, box.Task.CHECK):
        unproven = volume.task is box.Task.FORMAT and not volume.key_ref
        given['check'] = 'unused' if unproven else 'open'
    if name == 'dedup':
        share //= 2
        if (size(given.get('index-memory', '')) or USUAL_INDEX) > share:
            given['index-memory'] = f'{max(share, memory.MIB)}'
    given['memory'] = f'{min(max(share, LEAST_MEMORY), MOST_MEMORY)}'
    text = name + ''.join(monitor.option(*pair) for pair in given.items())
    if name == dispersal.NAME and volume.dispersal:
        text += dispersal.options(volume.dispersal)
    return text


def _size(volume: box.Volume, name: str) -> str | None:
    """The guest sees the bound volume's size. Below that, all room is used."""
    members = volume.dispersal
    if name == topmost(volume) or members is None:
        return 'backend'
    staying = {members.name, *(each.name for each in members.further)}
    staying -= set(members.retired)
    # A volume never shrinks, so it must not grow into a passing member's room.
    return None if 0 < members.width < len(staying) else 'room'


def stall(volume: box.Volume, status: control.Reply) -> str | None:
    """Say why a store is holding a relay's I/O, if one is."""
    for name, place in reversed(places(volume).items()):
        said = status['services'][place]
        if said.get('health') == box.Health.STALLED:
            return f'{name}: {said["reason"]}'
    return None


class Gauge:
    """Reports on the stores of one serving relay."""

    def __init__(self, volume: box.Volume) -> None:
        self._places = places(volume)
        self._space: dict[str, int] = {}
        self._changed_at = 0.0
        self._pause = FIRST_REPORT_SECONDS

    def report(self, status: control.Reply) -> box.StoreStatus:
        said = [status['services'][at] for at in self._places.values()]
        top = said[0]
        # The trouble of a store below is the cause of any above.
        worst = max(
            reversed(said), key=lambda s: list(box.Health).index(s['health'])
        )
        exports = (e for e in status['exports'] if e['state'] == 'serving')
        return box.StoreStatus(
            services=tuple(self._places),
            health=box.Health(worst['health']),
            reason=monitor.clipped(worst['reason']),
            full=any(each['full'] for each in said),
            bytes_capacity=min(each['bytes_capacity'] for each in said),
            revision=top['revision'],
            version_count=top['version_count'],
            generation=top['generation'],
            exports=tuple(sorted(each['version'] for each in exports)),
            **self._steadied(top),
        )

    def _steadied(self, said: control.Reply) -> dict[str, int]:
        names = 'bytes_used', 'bytes_mapped', 'bytes_saved'
        fresh = {name: said.get(name, 0) for name in names}
        waited = time.monotonic() - self._changed_at
        if fresh != self._space and (waited >= self._pause or not self._space):
            was_at_rest = waited > 2 * LAST_REPORT_SECONDS or not self._space
            doubled = min(2 * self._pause, LAST_REPORT_SECONDS)
            self._pause = FIRST_REPORT_SECONDS if was_at_rest else doubled
            self._space, self._changed_at = fresh, time.monotonic()
        return self._space
