"""The API's answers, put in the order in which a write meets them."""

from collections.abc import Callable, Mapping, Sequence
import dataclasses
from typing import TYPE_CHECKING

from storm.client import errors
from storm.client.path import summaries
from storm.client.path.parts import Attachment
from storm.client.path.parts import Box
from storm.client.path.parts import Gateway
from storm.client.path.parts import Health
from storm.client.path.parts import Part
from storm.client.path.parts import Path
from storm.client.path.parts import Service
from storm.client.path.parts import Store
from storm.client.path.parts import Volume
from storm.client.path.summaries import status
from storm.client.path.summaries import volume_name
from storm.client.transport import Document

if TYPE_CHECKING:
    from storm.client import Client

_WORST_FIRST = (
    Health.FAILED,
    Health.DEGRADED,
    Health.UNKNOWN,
    Health.BUSY,
    Health.OK,
)


def read(
    storm: 'Client', chain: Document, binding: Document | None = None
) -> Path:
    """Ask the API for the parts of a chain, which may be another project's.

    With a ``binding``, the chain's other volumes are left out.
    """
    within = storm.chains.scope(chain)
    if binding is None:
        bindings = storm.bindings.list(**within)
        splices = storm.splices.list(**within)
    else:
        bindings = [binding]
        splices = storm.splices.list(binding_id=binding['id'], **within)
        if first := binding.get('store_binding_id'):
            bindings.append(storm.bindings.get(first))
    # Copies outlast their service, until the change is through.
    replicated = chain['provisioning_status'] != 'ACTIVE' or any(
        each['name'] == 'replicate' for each in _running(chain)
    )
    return assemble(
        chain,
        storm.middleboxes.list(**within),
        bindings,
        splices,
        _by_binding(storm.replication.get, bindings if replicated else []),
        _by_binding(storm.dispersal.get, [*filter(has_members, bindings)]),
    )


def has_members(binding: Document) -> bool:
    """Tell whether a volume is dispersed, and is no clone."""
    own = not binding.get('store_binding_id') and binding.get('store')
    return bool(own) and 'disperse' in binding['store']['services']


def assemble(
    chain: Document,
    middleboxes: Sequence[Document] = (),
    bindings: Sequence[Document] = (),
    splices: Sequence[Document] = (),
    replications: Mapping[str, Document] | None = None,
    dispersals: Mapping[str, Document] | None = None,
) -> Path:
    """Put the API's answers in order. The last two go by binding id."""
    replications, dispersals = replications or {}, dispersals or {}
    wholes = {**replications, **dispersals}
    by_id = {binding['id']: binding for binding in bindings}
    line: list[Document] = []
    aside: list[Document] = []
    for box in sorted(middleboxes, key=lambda box: box['position']):
        (aside if box.get('standby') else line).append(box)
    troubles = _troubles(by_id, replications, dispersals)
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
            _volume(each, wholes.get(each['id']), by_id) for each in bindings
        ),
        standby=tuple(_box(box, chain, {}) for box in aside),
    )


def _by_binding(
    get: Callable[[str], Document | None], bindings: Sequence[Document]
) -> dict[str, Document]:
    found = {}
    for binding in bindings:
        try:
            whole = get(binding['id'])
        except errors.NotFound:
            continue  # It has left since it was listed.
        except errors.TooOld:
            break
        if whole:
            found[binding['id']] = whole
    return found


def _attachment(splice: Document, binding: Document) -> Attachment:
    part = status(splice, volume_name(binding))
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
        health, state = (
            Health.BUSY,
            summaries.WORK[chain['provisioning_status']],
        )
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


def _troubles(
    bindings: Mapping[str, Document],
    replications: Mapping[str, Document],
    dispersals: Mapping[str, Document],
) -> dict[str, Part | None]:
    """Say what is amiss with each service that can tell."""
    copies = {k: summaries.copies(v) for k, v in replications.items()}
    members = {k: summaries.dispersal(v) for k, v in dispersals.items()}
    # A store's health is that of its worse service.
    stores = {
        key: part
        for key, binding in bindings.items()
        if binding.get('store') and not binding.get('store_binding_id')
        if (part := summaries.store_status(binding['store']))
        != members.get(key)
    }
    return {
        'monitor': _blindness([*bindings.values()]),
        'replicate': _worst(copies, bindings),
        'disperse': _worst(members, bindings),
        'dedup': _worst(stores, bindings),
    }


def _blindness(bindings: Sequence[Document]) -> Part | None:
    reasons = [
        f'{volume_name(each)}: {each["coverage_reason"] or "not all is seen"}'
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


def _worst(
    parts: Mapping[str, Part], bindings: Mapping[str, Document]
) -> Part | None:
    """Tell of the volume that is the worst off, if any is amiss."""
    amiss = [
        dataclasses.replace(
            part,
            reason=part.reason
            and f'{volume_name(bindings[key])}: {part.reason}',
        )
        for key, part in parts.items()
        if part.health is not Health.OK
    ]
    return min(amiss, key=lambda p: _WORST_FIRST.index(p.health), default=None)


def _volume(
    binding: Document, whole: Document | None, bindings: Mapping[str, Document]
) -> Volume:
    part = status(binding, volume_name(binding))
    members = [
        summaries.store(each, dispersed=has_members(binding))
        for each in (whole['members'] if whole else ())
    ]
    members.sort(key=lambda member: member.role != 'original')
    alone = Store(
        **_fields(part), role='original', volume_id=binding['volume_id']
    )
    stores = [each for each in members if each.role != 'witness']
    store, first = binding.get('store'), binding.get('store_binding_id')
    owner = bindings.get(first) if first else None
    return Volume(
        **_fields(part),
        binding_id=binding['id'],
        volume_id=binding['volume_id'],
        size=binding['size'],
        stores=tuple(stores or [alone]),
        witnesses=tuple(each for each in members if each.role == 'witness'),
        store=summaries.store_status(store) if store else None,
        store_binding_id=first,
        clone_of=volume_name(owner) if owner else None,
    )


def _running(chain: Document) -> list[Document]:
    field = 'running_services' if 'running_services' in chain else 'services'
    return list(chain[field])


def _fields(part: Part) -> Document:
    return dataclasses.asdict(part)
