"""What a store's first volume and its clones may not do to each other.

The caller holds the lock of their chain.
"""

from collections.abc import Sequence

from storm import db
from storm import model
from storm.api import overlaps
from storm.api import wanted
from storm.model import errors
from storm.model.incident import clean_before

#: A refusal names so many clones.
_MOST_NAMED = 5


def clones(
    tx: db.Transaction, binding: model.Binding
) -> Sequence[model.Binding]:
    return db.bindings.list(tx, store_binding_id=binding.id)


def clean(
    tx: db.Transaction, incident: model.Incident
) -> list[model.Snapshot]:
    """List the snapshots that hold none of its damage, the latest first.

    A store's stay with their volume when that is adopted anew.
    """
    snapshots = db.snapshots.list(
        tx, project_id=incident.project_id, volume_id=incident.volume_id
    )
    return clean_before(
        (
            each
            for each in snapshots
            if each.in_store or each.binding_id == incident.binding_id
        ),
        incident.started_at,
    )


def last_resorts(
    tx: db.Transaction, of: model.Binding | model.Snapshot
) -> list[tuple[model.Incident, model.Snapshot]]:
    """Pair each incident that stands on a volume with its last clean one."""
    incidents = db.incidents.list(
        tx, project_id=of.project_id, volume_id=of.volume_id
    )
    return [
        (incident, snapshot)
        for incident in incidents
        if incident.standing
        for snapshot in clean(tx, incident)[:1]
    ]


def first_volume(
    tx: db.Transaction, snapshot: model.Snapshot
) -> model.Binding:
    """Give the binding that has a snapshot's store, if that can be used."""
    if snapshot.store_binding_id is None:
        volume = snapshot.volume_name or snapshot.volume_id
        raise errors.NotReady(
            f'snapshot {snapshot.id} is in the store of volume {volume!r}, '
            'which is in no chain; add that to one, with --adopt'
        )
    first = db.bindings.get(tx, snapshot.store_binding_id)
    _refuse_unless_serving(tx, first)
    return first


def refuse_if_store_is_busy(
    tx: db.Transaction, binding: model.Binding
) -> None:
    """Refuse a clone while the relay that it depends on has other work."""
    if binding.store_binding_id:
        _refuse_unless_serving(
            tx, db.bindings.get(tx, binding.store_binding_id)
        )


def refuse_if_cloned(
    tx: db.Transaction, binding: model.Binding, verb: str
) -> None:
    """Refuse what would take the store from under its clones."""
    if found := clones(tx, binding):
        raise errors.HasClones(
            f'cannot {verb} {overlaps.named(binding)} while its store holds '
            f'the data of its clones: {_names(found)}. Remove those first, '
            'and export any that you want to keep'
        )


def refuse_if_clones_in_use(
    tx: db.Transaction, binding: model.Binding
) -> None:
    """Refuse an export, during which the store serves no clone."""
    if busy := [
        each
        for each in clones(tx, binding)
        if db.splices.count(tx, binding_id=each.id)
        or overlaps.unfinished(tx, binding_id=each.id)
    ]:
        raise errors.HasClones(
            f'an export of {overlaps.named(binding)} would stop its clones, '
            f'and some are in use: {_names(busy)}. Detach them, or export a '
            'clone of a new snapshot instead'
        )


def check_leaving(
    tx: db.Transaction, binding: model.Binding, asked: model.Disposition | None
) -> None:
    """Refuse a removal that would take along what is still needed."""
    refuse_if_cloned(tx, binding, 'remove')
    destroy = asked is model.Disposition.DESTROY
    if destroy and not binding.is_clone:
        # Nobody knows just now which key would open it.
        overlaps.refuse_if_rolling_back(binding)
    if destroy or asked is model.Disposition.ABANDON:
        for incident, snapshot in last_resorts(tx, binding):
            if snapshot.in_store:
                raise errors.SnapshotNeeded(
                    f'snapshot {snapshot.id} would go with '
                    f'{overlaps.named(binding)}, and is the last clean one '
                    f'before incident {incident.id}; dismiss that first'
                )


def leave_as_clone(
    tx: db.Transaction, clone: model.Binding, asked: model.Disposition | None
) -> model.Binding:
    """Record that a clone is to leave. Its volume has nothing to keep."""
    way_out = (
        'export it to keep its data as a volume, and remove it with '
        '--destroy-data'
    )
    what = (
        f'{overlaps.named(clone)} is a clone, whose data is in the store of '
        'another volume'
    )
    if clone.format_state is not model.FormatState.FORMATTED:
        # To a restored database, one that has long been in use looks so too.
        spare = asked in (model.Disposition.KEEP, model.Disposition.ABANDON)
        asked = (
            model.Disposition.ABANDON if spare else model.Disposition.DESTROY
        )
    elif asked is model.Disposition.KEEP:
        raise errors.Invalid(f'{what}; {way_out}')
    elif asked is None:
        raise errors.DispositionRequired(f'{what}; {way_out}')
    if asked is model.Disposition.DESTROY:
        for each in db.snapshots.list(tx, binding_id=clone.id):
            db.snapshots.discard(tx, each.id)
    return wanted.unbind(tx, clone, asked)


def _refuse_unless_serving(tx: db.Transaction, first: model.Binding) -> None:
    """A store goes on serving its clones through a rollback."""
    wanted.refuse_if_deleting(first, 'binding')
    overlaps.refuse_if_converting(tx, first)
    if not first.opened:
        overlaps.refuse_unless_opened(first)


def _names(bindings: Sequence[model.Binding]) -> str:
    names = [repr(each.volume_name or each.volume_id) for each in bindings]
    if (more := len(names) - _MOST_NAMED) > 0:
        names[_MOST_NAMED:] = [f'and {more} more']
    return ', '.join(names)
