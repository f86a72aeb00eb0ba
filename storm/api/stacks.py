"""Giving a chain its services and its mode, or other ones."""

from collections.abc import Sequence
from typing import Any

from storm import db
from storm import model
from storm.api import microversion
from storm.api import overlaps
from storm.api.request import Request
from storm.model import errors
from storm.model import monitoring
from storm.model import pipeline
from storm.model import store
from storm.model.catalogue import BUILT_IN
from storm.model.catalogue import Catalogue
from storm.model.service_type import BOX

_WAY_OUT = (
    'To store the data differently, export each volume and import it into '
    'another chain'
)


def check(
    req: Request, chain: model.Chain, old_mode: model.Mode, types: Catalogue
) -> None:
    if req.version < microversion.V1_2:
        _refuse_if_newer(chain)
    with errors.within('chain'):
        pipeline.check(chain.services, chain.mode, types)
    # A chain that an operator once allowed can still be changed.
    if chain.mode not in (model.Mode.ACTIVE, old_mode):
        if not req.backend.conf.api.allow_passthrough:
            raise errors.Forbidden(
                f'this cloud does not allow mode {chain.mode}, in which a '
                "compute host gets the storage's own CHAP secret; use active, "
                'or ask the operator to set [api] allow_passthrough'
            ).at('chain', 'mode')


def change(
    req: Request,
    tx: db.Transaction,
    old: model.Chain,
    new: model.Chain,
    types: Catalogue,
) -> dict[str, Any]:
    """Give the fields that begin a change. The chain must be locked."""
    check(req, new, old.mode, types)
    outgoing = None
    if db.bindings.count(tx, chain_id=old.id):
        if req.version < microversion.V1_2:
            refuse_if_in_use(tx, old, 'change its services')
        if new.mode is not old.mode:
            with errors.within('chain', 'mode'):
                refuse_if_in_use(tx, old, 'change its mode')
        with errors.within('chain', 'services'):
            _refuse_if_unreadable(old, new, types)
            _refuse_if_it_shrinks(tx, old, new, types)
            _refuse_if_it_lifts_a_hold(tx, new, types)
        if new.services != old.running_services:
            outgoing = old.running_services
            if conversion := overlaps.unfinished(tx, chain_id=old.id):
                raise overlaps.converting(
                    f'a volume of chain {old.name!r}', conversion
                )
    return {
        'outgoing_services': outgoing,
        'provisioning_status': model.ProvisioningStatus.UPDATING,
        'status_reason': None,
    }


def refuse_if_in_use(
    tx: db.Transaction, chain: model.Chain, action: str
) -> None:
    if count := db.bindings.count(tx, chain_id=chain.id):
        volumes = 'a volume' if count == 1 else f'{count} volumes'
        raise errors.ChainInUse(
            f'chain {chain.name!r} carries {volumes}; remove every volume '
            f'before you {action}'
        )


def _refuse_if_newer(chain: model.Chain) -> None:
    need = microversion.needs(microversion.V1_2)
    if chain.mode is not model.Mode.ACTIVE:
        raise errors.Unsupported(f'mode {chain.mode} {need}')
    for service in chain.services:
        if service.name not in BUILT_IN:
            raise errors.InvalidService(
                f'there is no service type {service.name!r} built in, and '
                f"one of the project's own {need}"
            )
        if service.values(BOX.name):
            raise errors.InvalidService(f'the option {BOX.name} {need}')


def _refuse_if_unreadable(
    old: model.Chain, new: model.Chain, types: Catalogue
) -> None:
    before = pipeline.imprint(old.services, types)
    after = pipeline.imprint(new.services, types)
    if before != after:
        cause, option = _difference(before, after)
        raise errors.DataUnreadable(
            f'the volumes of chain {old.name!r} would become unreadable: '
            f'{cause}. {_WAY_OUT}'
        ).at(*(_place(new, *option) if option else ()))


def _refuse_if_it_shrinks(
    tx: db.Transaction, old: model.Chain, new: model.Chain, types: Catalogue
) -> None:
    """No relay opens a store whose volume is larger than its ``size=``."""
    running = pipeline.stores(old.running_services, types)
    asked = pipeline.stores(new.services, types)
    for before, after in zip(running, asked, strict=True):
        least = store.option_bytes(before, 'size')
        size = store.option_bytes(after, 'size')
        if size is None or size == least:
            continue
        place = _place(new, after.name, 'size')
        if least is None and before is not running[0]:
            raise errors.InvalidService(
                f'{after.name}: size cannot be set once there are volumes; '
                f'set that of {running[0].name}'
            ).at(*place)
        least = least or _largest(tx, old, types)
        if size < least:
            raise errors.DataUnreadable(
                f'{after.name}: size can only rise, and the volumes of chain '
                f'{old.name!r} need {least} bytes. {_WAY_OUT}'
            ).at(*place)


def _place(chain: model.Chain, name: str, key: str) -> tuple[int, str, str]:
    """Find an option of a service among the chain's services."""
    return [each.name for each in chain.services].index(name), 'options', key


def _largest(tx: db.Transaction, chain: model.Chain, types: Catalogue) -> int:
    """Give the greatest size of a first volume, as its store counts."""
    sizes = [0]
    for each in db.bindings.list(tx, chain_id=chain.id, store_binding_id=None):
        if each.size is None and each.format_state.touched:
            raise errors.NotReady(
                f'the size of {overlaps.named(each)} is not known yet'
            )
        sizes.append(each.size or 0)
    above = pipeline.above_store(chain.services, types)
    return max(sizes) + pipeline.overhead(above, types)


def _refuse_if_it_lifts_a_hold(
    tx: db.Transaction, new: model.Chain, types: Catalogue
) -> None:
    """The right to change a chain is not the right to release writes."""
    settings = pipeline.monitor(new.services, types)
    if settings and settings.ransomware is monitoring.Response.HOLD:
        return
    for incident in db.incidents.of_chain(tx, new.id):
        if incident.holds:
            raise errors.NotReady(
                f'chain {new.name!r} holds writes for incident {incident.id}, '
                'so it must keep its monitor with ransomware=hold; release '
                'or dismiss the incident first'
            )


def _difference(
    before: Sequence[model.Service], after: Sequence[model.Service]
) -> tuple[str, tuple[str, str] | None]:
    """Name the first thing that keeps two imprints apart.

    If that is an option, also give its service's name and its own.
    """
    old = {service.name: service for service in before}
    new = {service.name: service for service in after}
    written = 'their data was written through'
    for name in old:
        if name not in new:
            return f'{written} {name}, so it must stay', None
    for name in new:
        if name not in old:
            return (
                f'{name} changes what is stored, and their data was not '
                'written through it'
            ), None
        for key, _ in (*old[name].options, *new[name].options):
            if old[name].values(key) != new[name].values(key):
                # A value may be a plugin's secret, so none is quoted.
                return (
                    f'{written} {name}, so its option {key} must stay as it is'
                ), (name, key)
    return f'{written} {", then ".join(old)}, so that order must stay', None
