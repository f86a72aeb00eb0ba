"""Stacks of services, listed from the VM to the storage.

The rules go by what a type declares, never by its name. So they hold for
tenants' services as they do for StorM's.
"""

from collections.abc import Sequence
import dataclasses
import itertools

from storm.model import caching
from storm.model import classes
from storm.model import dispersal
from storm.model import errors
from storm.model import monitoring
from storm.model import replication
from storm.model import store as store_rules
from storm.model.catalogue import Catalogue
from storm.model.service import Service
from storm.model.service_type import BOX
from storm.model.service_type import ServiceType
from storm.model.status import Mode

MAX_BOXES = 8
#: As many values as a relay takes for one service.
MAX_VALUES = 1024

Services = Sequence[Service]


@dataclasses.dataclass(frozen=True)
class Box:
    """One middle-box's share of a stack."""

    #: None is StorM's own.
    image: str | None = None
    services: tuple[Service, ...] = ()


def layout(services: Services, types: Catalogue) -> tuple[Box, ...]:
    """Share a stack out among as few boxes as it allows, and at least one."""
    groups: list[list[Service]] = []
    for service in services:
        if groups and _can_share([*groups[-1], service], types):
            groups[-1].append(service)
        else:
            groups.append([service])
    return tuple(
        Box(next(iter(_images(group, types)), None), tuple(group))
        for group in groups or [[]]
    )


def for_relay(service: Service, types: Catalogue) -> Service:
    """Give a service as storm-relay knows it."""
    if types[service.name].monitors:
        return monitoring.for_relay(service)
    kind = types[service.name]
    if kind.disperses:
        service = dispersal.for_relay(service)
    if kind.caches:
        service = caching.for_relay(service)
    ours = (BOX.name, 'copies') if kind.replicates else (BOX.name,)
    options = tuple(pair for pair in service.options if pair[0] not in ours)
    return Service(kind.path or service.name, options)


def check(services: Services, mode: Mode, types: Catalogue) -> None:
    """Refuse a stack that is wrong.

    A refusal's place is one in the chain, as the API writes that.
    """
    kinds = []
    for index, service in enumerate(services):
        try:
            kinds.append(types[service.name])
        except errors.NotFound as error:
            place = 'services', index, 'name'
            raise errors.InvalidService(str(error)).at(*place) from None
    for index, service in enumerate(services):
        with errors.within('services', index):
            _check_service(service, kinds[index])
    check_order(services, types)
    _check_mode(kinds, mode)
    _check_writing_back(services, types)
    with errors.within('services'):
        _check_size(services, types)
        _check_boxes(layout(services, types), types)


def check_order(services: Services, types: Catalogue) -> None:
    pairs = itertools.combinations(enumerate(services), 2)
    for (_, first), (index, second) in pairs:
        if fault := _misorder(first, second, types):
            raise errors.InvalidOrder(fault).at('services', index)


def formats(services: Services, types: Catalogue) -> bool:
    """Tell whether the stack keeps a format of its own on the volume."""
    return any(kind.formats for kind in _kinds(services, types))


def shapes_data(services: Services, types: Catalogue) -> bool:
    """Tell whether what the stack stores is unreadable without it."""
    return any(kind.shapes_data for kind in _kinds(services, types))


def needs_key(services: Services, types: Catalogue) -> bool:
    return any(kind.needs_key for kind in _kinds(services, types))


def monitor(
    services: Services, types: Catalogue
) -> monitoring.Settings | None:
    """Tell what the stack's monitor is to do, if it has one."""
    for service in services:
        if types[service.name].monitors:
            return monitoring.Settings.of(service)
    return None


def replicate(services: Services, types: Catalogue) -> Service | None:
    """Give the service that keeps copies, if the stack has it."""
    return next((s for s in services if types[s.name].replicates), None)


def disperse(services: Services, types: Catalogue) -> Service | None:
    """Give the service that scatters the volume, if the stack has it."""
    return next((s for s in services if types[s.name].disperses), None)


def stores(services: Services, types: Catalogue) -> tuple[Service, ...]:
    """Give the services that keep a store. They share a box."""
    return tuple(each for each in services if types[each.name].stores)


def top_store(services: Services, types: Catalogue) -> Service | None:
    """Give the service whose store keeps the snapshots and clones."""
    return next(iter(stores(services, types)), None)


def above_store(services: Services, types: Catalogue) -> tuple[Service, ...]:
    """Give the services before the topmost store, or all if there is none."""
    return tuple(
        itertools.takewhile(lambda s: not types[s.name].stores, services)
    )


def fixed_part(services: Services, types: Catalogue) -> tuple[Service, ...]:
    """Reduce a stack to what it takes new relays to change."""
    return tuple(_fixed(each, types[each.name]) for each in services)


def overhead(services: Services, types: Catalogue) -> int:
    """Tell how many bytes of a volume the stack keeps for itself."""
    return sum(kind.overhead for kind in _kinds(services, types))


def volume_size(services: Services, types: Catalogue, data: int) -> int:
    """Tell how large a bound volume must be to take so much data."""
    needed = data
    for service in services:
        kind = types[service.name]
        needed += kind.overhead
        if kind.stores:
            needed = store_rules.room_for(needed)
        if kind.disperses:
            needed //= dispersal.width(service) - dispersal.parity(service)
    if stores(services, types):
        needed += -needed % (1 << 20)
    return max(needed, data + overhead(services, types))


def guest_size(services: Services, types: Catalogue) -> int | None:
    """Tell what a guest sees, if the stack's ``size=`` settles that."""
    top = top_store(services, types)
    size = store_rules.option_bytes(top, 'size') if top else None
    return size and size - overhead(above_store(services, types), types)


def imprint(services: Services, types: Catalogue) -> tuple[Service, ...]:
    """Reduce a stack to what decides the stored bytes.

    Two stacks with the same imprint can read each other's volumes.
    """
    return tuple(
        types[service.name].imprint(service)
        for service in services
        if types[service.name].shapes_data
    )


def signature(services: Services, types: Catalogue) -> tuple[Service, ...]:
    """Reduce a stack to what it must share with a volume to adopt it.

    That is its imprint, less what a header with a key says for itself.
    """
    return tuple(
        Service(service.name) if types[service.name].needs_key else service
        for service in imprint(services, types)
    )


def _kinds(services: Services, types: Catalogue) -> list[ServiceType]:
    return [types[service.name] for service in services]


def _fixed(service: Service, kind: ServiceType) -> Service:
    if kind.monitors:
        return monitoring.for_relay(service)
    if kind.caches:
        return caching.for_relay(service)
    return dispersal.for_relay(service) if kind.disperses else service


def _images(services: Services, types: Catalogue) -> set[str | None]:
    """Give the images that are needed. A built-in service runs in any."""
    return {kind.image for kind in _kinds(services, types) if kind.path}


def _can_share(services: Services, types: Catalogue) -> bool:
    alone = any('own' in service.values(BOX.name) for service in services)
    return not alone and len(_images(services, types)) <= 1


def _check_service(service: Service, kind: ServiceType) -> None:
    if kind.path and not kind.available:
        raise errors.NotReady(
            f'service type {kind.name} is not ACTIVE: its plugin has not '
            'declared itself'
        ).at('name')
    if len(service.options) > MAX_VALUES:
        raise errors.InvalidService(
            f'{kind.name}: a service takes at most {MAX_VALUES} options'
        ).at('options')
    kind.check(service)
    if kind.monitors:
        monitoring.check(service)
    if kind.replicates:
        replication.check(service)
    if kind.stores:
        store_rules.check(service)
    if kind.disperses:
        dispersal.check(service)
    if kind.caches:
        caching.check(service)
    if kind.classifies:
        classes.check(service)


def _misorder(first: Service, second: Service, types: Catalogue) -> str | None:
    """Tell why one service cannot be anywhere before another."""
    upper, lower = types[first.name], types[second.name]
    if upper.name == lower.name:
        return f'{upper.name} can appear only once'
    if upper.fans_out and lower.fans_out:
        return f'a chain can have {upper.name} or {lower.name}, but not both'
    if upper.fans_out:
        return (
            f'{upper.name} must come last, so that every copy passes through '
            'the other services'
        )
    if upper.keeps_data_in_box and lower.transforms and not lower.stores:
        return (
            f'{upper.name} must come after {lower.name}, so that no '
            "plaintext reaches the middle-box's disk"
        )
    if lower.monitors and (upper.caches or upper.classifies):
        return (
            f'{lower.name} must come before {upper.name}, so that it sees '
            "the guest's reads, and no others"
        )
    if lower.classifies and upper.uses_classes:
        return (
            f'{lower.name} must come before {upper.name}, which uses classes'
        )
    if upper.caches and caching.writes_back(first):
        return (
            f'with write=back, {upper.name} must come last, since a write '
            f'would end in its log before {lower.name} has had it'
        )
    if not upper.transforms:
        return None
    if lower.needs_plaintext:
        return (
            f'{lower.name} needs plaintext, so it must come before '
            f'{upper.name}'
        )
    for option in lower.options:
        if option.needs_plaintext and second.values(option.name):
            return (
                f'{lower.name} with {option.name}= needs plaintext, so it '
                f'cannot follow {upper.name}'
            )
    return None


def _check_mode(kinds: Sequence[ServiceType], mode: Mode) -> None:
    if mode is Mode.FORWARD and kinds:
        raise errors.InvalidService(
            'a forward chain only routes packets, so it runs no service; use '
            'mode active or passive'
        ).at('mode')
    for index, kind in enumerate(kinds):
        if mode is Mode.PASSIVE and not kind.passive:
            raise errors.InvalidService(
                f'{kind.name} cannot run in passive mode; use mode active'
            ).at('services', index)


def _check_writing_back(services: Services, types: Catalogue) -> None:
    """Only a store's snapshots are taken through the cache."""
    watch = monitor(services, types)
    if not (watch and (watch.snapshot_every or watch.ransomware.snapshots)):
        return
    cache = caching.service(services, types)
    if caching.writes_back(cache) and not stores(services, types):
        raise errors.InvalidService(
            "the monitor's snapshots would lack the writes that are in the "
            "cache's log; use write=through, or add dedup, which keeps the "
            'snapshots itself'
        ).at('services', len(services) - 1, 'options', 'write')


def _check_size(services: Services, types: Catalogue) -> None:
    size = guest_size(services, types)
    if size is not None and size <= 0:
        above = above_store(services, types)
        raise errors.InvalidService(
            f'size must be more than the {overhead(above, types) >> 20}M that '
            'the services before the store keep for themselves'
        ).at(len(above), 'options', 'size')


def _check_boxes(boxes: Sequence[Box], types: Catalogue) -> None:
    if len(boxes) > MAX_BOXES:
        raise errors.InvalidService(
            f'these services need {len(boxes)} middle-boxes, and a chain has '
            f'at most {MAX_BOXES}'
        )
    # A format is laid down, and found blank, through the boxes after its own.
    for earlier, later in itertools.combinations(boxes, 2):
        for upper, lower in itertools.product(
            _kinds(earlier.services, types), _kinds(later.services, types)
        ):
            if upper.formats and lower.shapes_data:
                raise errors.InvalidOrder(
                    f'{upper.name} keeps a format on the volume, so '
                    f'{lower.name}, which changes what is stored, cannot be '
                    'in a later middle-box; let the two share one, with no '
                    'box=own and no second image from one to the other'
                )
