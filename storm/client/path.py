"""A chain's path, from the VMs to the stores, and the health of each part.

The API tells of chains, boxes, bindings, splices and copies one at a time.
This puts them in the order in which a write meets them::

    drawn = path.read(storm, storm.chains.find('vault'))
    for box in drawn.boxes:
        print(box.name, box.health, [each.name for each in box.services])

Names, states and reasons are plain text, which a tenant or a box may have
chosen. Whoever shows them escapes them.
"""

from collections.abc import Mapping, Sequence
import dataclasses
import enum
from typing import TYPE_CHECKING

from storm.client import errors
from storm.client.transport import Document

if TYPE_CHECKING:
    from storm.client import Client


class Health(enum.StrEnum):
    """What a part's colour or mark stands for."""

    OK = 'ok'
    #: It is being made, changed or removed.
    BUSY = 'busy'
    #: It works, but not as well as was asked.
    DEGRADED = 'degraded'
    FAILED = 'failed'
    #: Nothing speaks for it. It may well work.
    UNKNOWN = 'unknown'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Part:
    name: str
    health: Health
    #: A word or two that say more than ``health``, such as "in sync".
    state: str
    reason: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Attachment(Part):
    """A VM's way in to the volume that it is named after."""

    binding_id: str
    #: The VM's host, which only an admin is told.
    host: str | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gateway(Part):
    #: Only an admin is told.
    host: str | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Service(Part):
    options: Mapping[str, Sequence[str]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Box(Part):
    #: None while the chain has no middle-box yet.
    id: str | None
    services: tuple[Service, ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Store(Part):
    """A volume that holds a binding's data, or a witness of which does."""

    #: original, copy or witness.
    role: str
    volume_id: str | None
    backend: str | None = None
    #: Of a rebuild under way.
    percent: int | None = None
    #: It holds only the files of ``only=``.
    partial: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Volume(Part):
    binding_id: str
    volume_id: str
    #: In bytes, as the VM sees it.
    size: int | None
    #: The original, then any copies.
    stores: tuple[Store, ...]
    witnesses: tuple[Store, ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Path(Part):
    """A chain as a whole, and its parts in order."""

    mode: str
    vms: tuple[Attachment, ...]
    ingress: Gateway
    boxes: tuple[Box, ...]
    egress: Gateway
    volumes: tuple[Volume, ...]
    #: Booted for a change or being retired. No data passes them.
    standby: tuple[Box, ...]


_WORK = {
    'CREATING': 'starting',
    'UPDATING': 'changing',
    'DELETING': 'leaving',
}
_OPERATING = {
    'ONLINE': Health.OK,
    'DEGRADED': Health.DEGRADED,
    'OFFLINE': Health.FAILED,
}
_MEMBER = {
    'in-sync': Health.OK,
    'rebuilding': Health.BUSY,
    'failed': Health.FAILED,
}
_REPLICATION = {
    'healthy': Health.OK,
    'unreplicated': Health.BUSY,
    'degraded': Health.DEGRADED,
    'stalled': Health.FAILED,
    'unproven': Health.FAILED,
}
_WORST_FIRST = (
    Health.FAILED,
    Health.DEGRADED,
    Health.UNKNOWN,
    Health.BUSY,
    Health.OK,
)


def read(storm: 'Client', chain: Document) -> Path:
    """Ask the API for the parts of a chain, which may be another project's."""
    within = storm.chains.scope(chain)
    bindings = storm.bindings.list(**within)
    # Copies outlast their service, until the change is through.
    replicated = chain['provisioning_status'] != 'ACTIVE' or any(
        each['name'] == 'replicate' for each in _running(chain)
    )
    return assemble(
        chain,
        storm.middleboxes.list(**within),
        bindings,
        storm.splices.list(**within),
        _replications(storm, bindings) if replicated else {},
    )


def assemble(
    chain: Document,
    middleboxes: Sequence[Document] = (),
    bindings: Sequence[Document] = (),
    splices: Sequence[Document] = (),
    replications: Mapping[str, Document] | None = None,
) -> Path:
    """Put the API's answers in order. ``replications`` go by binding id."""
    replications = replications or {}
    by_id = {binding['id']: binding for binding in bindings}
    line: list[Document] = []
    aside: list[Document] = []
    for box in sorted(middleboxes, key=lambda box: box['position']):
        (aside if box.get('standby') else line).append(box)
    troubles = {
        'monitor': _blindness(bindings),
        'replicate': _lack_of_copies(replications, by_id),
    }
    boxes = [_box(box, chain, troubles) for box in line]
    return Path(
        **_fields(status(chain, chain['name'])),
        mode=chain['mode'],
        vms=tuple(
            _attachment(splice, by_id[splice['binding_id']])
            for splice in splices
            if splice['binding_id'] in by_id
        ),
        ingress=_gateway('ingress gateway', chain, line),
        boxes=tuple(boxes or [_box_to_come(chain)]),
        egress=_gateway('egress gateway', chain, line),
        volumes=tuple(
            _volume(each, replications.get(each['id'])) for each in bindings
        ),
        standby=tuple(_box(box, chain, {}) for box in aside),
    )


def status(resource: Document, name: str = '') -> Part:
    """Sum up the two statuses of a chain, a middle-box or a binding."""
    provisioning = resource['provisioning_status']
    operating = resource.get('operating_status', 'ONLINE')
    if provisioning == 'ERROR':
        # A change that failed may leave the old services running.
        serving = resource.get('operating_status') in ('ONLINE', 'DEGRADED')
        health = Health.DEGRADED if serving else Health.FAILED
        state = 'error, still serving' if serving else 'error'
    elif provisioning in _WORK:
        health, state = Health.BUSY, _WORK[provisioning]
    else:
        health = _OPERATING.get(operating, Health.UNKNOWN)
        state = operating.lower()
    reason = resource['status_reason']
    return Part(name=name, health=health, state=state, reason=reason)


def store(member: Document) -> Store:
    """Sum up one of the ``members`` of a binding's replication."""
    health = _MEMBER.get(member['state'], Health.UNKNOWN)
    state = member['state'].replace('-', ' ')
    if member['lost']:
        health, state = Health.FAILED, 'lost'
    elif member['stage'] == 'new':
        health, state = Health.BUSY, 'being made'
    elif member['stage'] == 'leaving':
        health, state = Health.BUSY, 'leaving'
    elif member['stage'] == 'aside':
        health, state = Health.DEGRADED, 'set aside'
    elif member['differs'] and health is Health.OK:
        health, state = Health.DEGRADED, 'differs'
    total, percent = member['bytes_total'], None
    if state == 'rebuilding' and total:
        percent = 100 * max(total - member['bytes_left'], 0) // total
    reasons = filter(None, (member['differs'], member['status_reason']))
    return Store(
        name=_volume_name(member) or f'a new {member["role"]}',
        health=health,
        state=state,
        reason='; '.join(reasons) or None,
        role=member['role'],
        volume_id=member['volume_id'],
        backend=member['backend'],
        percent=percent,
        partial=member['partial'],
    )


def copies(replication: Document) -> Part:
    """Sum up a binding's replication as a whole."""
    return Part(
        name='',
        health=_REPLICATION.get(replication['health'], Health.UNKNOWN),
        state=replication['health'],
        reason=replication['status_reason'],
    )


def _replications(
    storm: 'Client', bindings: Sequence[Document]
) -> dict[str, Document]:
    found = {}
    for binding in bindings:
        try:
            replication = storm.replication.get(binding['id'])
        except errors.NotFound:
            continue  # It has left since it was listed.
        except errors.TooOld:
            break
        if replication:
            found[binding['id']] = replication
    return found


def _attachment(splice: Document, binding: Document) -> Attachment:
    part = status(splice, _volume_name(binding))
    if part.health is Health.OK:
        part = dataclasses.replace(part, state='attached')
    return Attachment(
        **_fields(part), binding_id=binding['id'], host=splice['host']
    )


def _gateway(name: str, chain: Document, line: Sequence[Document]) -> Gateway:
    """A box is ONLINE only through working gateways.

    It is DEGRADED only by their fault. Otherwise nothing is known of them.
    """
    seen = {box['operating_status'] for box in line}
    health, state = Health.UNKNOWN, 'unknown'
    if 'DEGRADED' in seen:
        health, state = Health.DEGRADED, 'degraded'
    elif 'ONLINE' in seen:
        health, state = Health.OK, 'online'
    elif chain['provisioning_status'] in ('CREATING', 'DELETING'):
        health, state = Health.BUSY, _WORK[chain['provisioning_status']]
    return Gateway(
        name=name, health=health, state=state, host=chain['gateway_host']
    )


def _box(
    box: Document, chain: Document, troubles: Mapping[str, Part | None]
) -> Box:
    part = status(box, f'middle-box {box["position"]}')
    if box.get('standby') and box['provisioning_status'] == 'ACTIVE':
        part = dataclasses.replace(part, health=Health.BUSY, state='standby')
    # Before API 1.2 a chain has one box, which does not list its services.
    services = (box if 'services' in box else chain)['services']
    return Box(
        **_fields(part),
        id=box['id'],
        services=tuple(
            _service(each, part, troubles.get(each['name']))
            for each in services
        ),
    )


def _box_to_come(chain: Document) -> Box:
    going = chain['deleting']
    failed = chain['provisioning_status'] == 'ERROR'
    part = Part(
        name='middle-box 0',
        health=Health.FAILED if failed and not going else Health.BUSY,
        state='gone' if going else 'not booted',
    )
    services = tuple(_service(each, part, None) for each in _running(chain))
    return Box(**_fields(part), id=None, services=services)


def _service(service: Document, box: Part, trouble: Part | None) -> Service:
    """A service is as well as its box, unless it has a trouble of its own."""
    part = Part(name='', health=box.health, state=box.state)
    if box.health is Health.OK:
        part = trouble or dataclasses.replace(part, state='running')
    return Service(
        **_fields(part) | {'name': service['name']}, options=service['options']
    )


def _blindness(bindings: Sequence[Document]) -> Part | None:
    reasons = [
        f'{_volume_name(each)}: {each["coverage_reason"] or "not all is seen"}'
        for each in bindings
        if each.get('coverage') in ('partial', 'none')
    ]
    if not reasons:
        return None
    return Part(
        name='',
        health=Health.DEGRADED,
        state='misses files',
        reason='; '.join(reasons),
    )


def _lack_of_copies(
    replications: Mapping[str, Document], bindings: Mapping[str, Document]
) -> Part | None:
    """Tell of the volume whose copies are the worst off, if any are amiss."""
    parts = [
        dataclasses.replace(
            copies(each),
            reason=each['status_reason']
            and f'{_volume_name(bindings[key])}: {each["status_reason"]}',
        )
        for key, each in replications.items()
        if each['health'] != 'healthy'
    ]
    return min(parts, key=lambda p: _WORST_FIRST.index(p.health), default=None)


def _volume(binding: Document, replication: Document | None) -> Volume:
    part = status(binding, _volume_name(binding))
    members = [store(each) for each in (replication or {}).get('members', ())]
    members.sort(key=lambda member: member.role != 'original')
    alone = Store(
        **_fields(part), role='original', volume_id=binding['volume_id']
    )
    stores = [each for each in members if each.role != 'witness']
    return Volume(
        **_fields(part),
        binding_id=binding['id'],
        volume_id=binding['volume_id'],
        size=binding['size'],
        stores=tuple(stores or [alone]),
        witnesses=tuple(each for each in members if each.role == 'witness'),
    )


def _running(chain: Document) -> list[Document]:
    field = 'running_services' if 'running_services' in chain else 'services'
    return list(chain[field])


def _volume_name(item: Document) -> str:
    return str(item['volume_name'] or item['volume_id'] or '')


def _fields(part: Part) -> Document:
    return dataclasses.asdict(part)
