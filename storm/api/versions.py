"""Orders for a store: a snapshot, a clone of one, or a rollback to one."""

from collections.abc import Callable, Mapping

from storm import db
from storm import model
from storm.api import lineage
from storm.api import membership
from storm.api import overlaps
from storm.api import quotas
from storm.api import undertaking
from storm.api import wanted
from storm.api.request import Request
from storm.drivers import errors as driver_errors
from storm.drivers.volume import Volume
from storm.model import SnapshotState
from storm.model import errors
from storm.model import pipeline
from storm.rpc import box


def snapshot(
    req: Request, tx: db.Transaction, seen: model.Binding, name: str
) -> model.Snapshot:
    project = db.projects.lock(tx, seen.project_id)
    chain = db.chains.lock(tx, seen.chain_id)
    binding = db.bindings.get(tx, seen.id)
    types = db.plugins.catalogue(tx, chain.project_id)
    if not pipeline.top_store(chain.services, types):
        raise errors.Invalid(
            f'chain {chain.name!r} has neither dedup nor disperse, so it '
            'keeps no snapshots; ask the volume service for one'
        ).at('snapshot', 'binding_id')
    _refuse_unless_at_rest(tx, binding)
    _make_way(tx, binding, name)
    _check_room(tx, binding.first_id)
    incidents = db.incidents.list(tx, binding_id=binding.id)
    record = model.Snapshot(
        project_id=binding.project_id,
        chain_id=chain.id,
        binding_id=binding.id,
        volume_id=binding.volume_id,
        volume_name=binding.volume_name,
        kind=model.SnapshotKind.STORE,
        store_binding_id=binding.first_id,
        name=name,
        manual=True,
        created_by=req.context.user_id,
        tainted=any(each.standing for each in incidents),
        coverage=binding.coverage or model.Coverage.NONE,
        services=pipeline.signature(chain.services, types),
    )
    db.snapshots.add(tx, record)
    quotas.check(req.backend.conf, tx, project, 'snapshots')
    return record


def clone(
    req: Request,
    source: model.Snapshot,
    choices: Mapping[str, str],
    note: Callable[[db.Transaction, Volume], None],
) -> model.Binding:
    """Make a handle, and bind it as a clone. ``note`` records it further."""
    given = _passphrase(source, choices)
    if choices.get('chain_id', source.chain_id) != source.chain_id:
        raise errors.Invalid(
            "a clone stays in its store's chain; to have the data in "
            'another, export the clone'
        ).at('restore', 'chain_id')
    made = undertaking.TO_BE_MADE
    with req.database.rehearse() as tx:
        trial = Volume(id=model.new_id(), name=made)
        _bind(req, tx, source, trial, source.key_ref, None)
        first = lineage.first_volume(tx, source)
    if given is None:
        _check_key(req, source)
    with undertaking.Undertaking(req, source.project_id) as work:
        handle = work.create_volume(
            choices['name'],
            source.size or 0,
            like=first.volume_id,
            chainable=True,
            volume_type=choices.get('volume_type'),
        )
        key_ref = work.store_key(handle.id, given) if given else source.key_ref
        own_key = work.store_key(handle.id) if key_ref else None
        with work.write() as tx:
            binding = _bind(req, tx, source, handle, key_ref, own_key)
            note(tx, handle)
    return binding


def roll_back(
    req: Request, seen: model.Binding, target: model.Snapshot
) -> model.Binding:
    if seen.rollback_snapshot_id == target.id and not seen.deleting:
        return seen
    steady = overlaps.Steady(req, seen)
    with req.database.rehearse() as tx:
        _order_rollback(tx, seen, target, None, steady)
    _check_key(req, target)
    with undertaking.Undertaking(req, seen.project_id) as work:
        # The tenant may have given that key up because it was exposed.
        stale = target.key_ref != seen.key_ref and target.key_ref
        new_key = work.store_key(seen.volume_id) if stale else None
        with work.write() as tx:
            binding = _order_rollback(tx, seen, target, new_key, steady)
            db.events.note(
                tx,
                binding,
                'storm',
                'rollback-ordered',
                snapshot=target.id,
                user=req.context.user_id,
            )
    return binding


def refuse_unless_ready(record: model.Snapshot) -> None:
    if record.state is not SnapshotState.READY:
        raise errors.NotReady(
            f'snapshot {record.id} is not ready, but {record.state}'
        )


def _refuse_unless_at_rest(tx: db.Transaction, binding: model.Binding) -> None:
    wanted.refuse_if_deleting(binding, 'binding')
    overlaps.refuse_unless_opened(binding)
    overlaps.refuse_if_converting(tx, binding)
    lineage.refuse_if_store_is_busy(tx, binding)


def _make_way(tx: db.Transaction, binding: model.Binding, name: str) -> None:
    """Forget the attempts that have failed, and refuse a name that is had."""
    for each in db.snapshots.list(tx, binding_id=binding.id, manual=True):
        if each.state is SnapshotState.FAILED:
            db.snapshots.delete(tx, each.id)
        elif each.state is not SnapshotState.DELETING and name:
            if each.name == name:
                raise errors.Duplicate(
                    f'{overlaps.named(binding)} already has a snapshot named '
                    f'{name!r}'
                ).at('snapshot', 'name')


def _check_room(tx: db.Transaction, first_id: str) -> None:
    snapshots = db.snapshots.count(tx, store_binding_id=first_id)
    volumes = 1 + db.bindings.count(tx, store_binding_id=first_id)
    if snapshots + volumes >= box.MAX_VERSIONS:
        raise errors.LimitReached(
            f'a store keeps at most {box.MAX_VERSIONS} volumes and snapshots; '
            'delete some'
        )


def _passphrase(
    source: model.Snapshot, choices: Mapping[str, str]
) -> bytes | None:
    if 'passphrase' not in choices:
        return None
    with errors.within('restore', 'passphrase'):
        if source.key_ref is None:
            raise errors.Invalid(
                f'snapshot {source.id} has no passphrase of its own'
            )
        return undertaking.passphrase(choices['passphrase'])


def _check_key(req: Request, record: model.Snapshot) -> None:
    try:
        if record.key_ref:
            req.backend.keys.fetch(record.project_id, record.key_ref)
    except driver_errors.NotFound as error:
        raise errors.KeyMissing(
            f'snapshot {record.id} cannot be opened: {error}. Restore the '
            'key, or clone the snapshot with its passphrase (--key-file)'
        ) from None


def _lock(tx: db.Transaction, seen: model.Snapshot) -> model.Binding:
    """Make sure of a snapshot for this transaction, and give its store's."""
    db.projects.lock(tx, seen.project_id)
    if db.bindings.count(tx, id=seen.binding_id):
        db.chains.lock(tx, seen.chain_id)
    record = db.snapshots.get(tx, seen.id)
    refuse_unless_ready(record)
    first = lineage.first_volume(tx, record)
    if first.id != seen.store_binding_id:
        raise errors.StaleGeneration(
            f'snapshot {seen.id} has just changed; try again'
        )
    return first


def _bind(
    req: Request,
    tx: db.Transaction,
    source: model.Snapshot,
    handle: Volume,
    key_ref: str | None,
    own_key: str | None,
) -> model.Binding:
    first = _lock(tx, source)
    if len(lineage.clones(tx, first)) >= box.MAX_CLONES:
        raise errors.LimitReached(
            f'a store has at most {box.MAX_CLONES} clones; remove one'
        )
    _check_room(tx, first.id)
    binding = model.Binding(
        project_id=first.project_id,
        chain_id=first.chain_id,
        volume_id=handle.id,
        volume_name=handle.name,
        store_binding_id=first.id,
        source_snapshot_id=source.id,
        parent_snapshot_id=source.id,
        version_size=source.size or 0,
        key_ref=key_ref,
        rotation=model.Rotation.ADDING if own_key else None,
        other_key_ref=own_key,
    )
    membership.join(req, tx, binding)
    return binding


def _order_rollback(
    tx: db.Transaction,
    seen: model.Binding,
    target: model.Snapshot,
    new_key: str | None,
    steady: overlaps.Steady,
) -> model.Binding:
    first = _lock(tx, target)
    binding = db.bindings.get(tx, seen.id)
    _refuse_unless_fit(binding, first, target)
    overlaps.refuse_if_attached(tx, binding)
    _refuse_unless_at_rest(tx, binding)
    overlaps.refuse_if_rotating(binding)
    overlaps.refuse_if_being_copied(tx, binding)
    if taking := db.snapshots.find(
        tx, binding_id=binding.id, state=SnapshotState.CREATING, stray=None
    ):
        raise errors.NotReady(
            f'snapshot {taking.id} of {overlaps.named(binding)} is being '
            'taken; wait for it, or delete it'
        )
    steady.confirm(binding)
    if binding.key_ref != seen.key_ref:
        raise errors.StaleGeneration(
            f'the key of {overlaps.named(binding)} has just changed'
        )
    if target.key_ref and new_key:
        # It may be another volume's, and must now outlast that.
        key = model.KeptKey(
            project_id=binding.project_id,
            volume_id=binding.volume_id,
            key_ref=target.key_ref,
            chain_id=binding.chain_id,
            spent=True,
        )
        db.kept_keys.keep(tx, key)
    db.chains.bump(tx, binding.chain_id)
    return db.bindings.bump(
        tx,
        binding.id,
        rollback_snapshot_id=target.id,
        rollback_error=None,
        ordered_at=wanted.order_time(binding),
        rotation=model.Rotation.ADDING if new_key else None,
        other_key_ref=new_key,
        provisioning_status=model.ProvisioningStatus.UPDATING,
        status_reason=None,
    )


def _refuse_unless_fit(
    binding: model.Binding, first: model.Binding, target: model.Snapshot
) -> None:
    if binding.first_id != first.id:
        raise errors.Invalid(
            f'snapshot {target.id} is not in the store of '
            f'{overlaps.named(binding)}'
        ).at('rollback', 'binding_id')
    if target.found and target.key_ref:
        raise errors.KeyMissing(
            f'StorM found snapshot {target.id} in the store, and cannot be '
            'sure which key opens it; clone it instead'
        )
    if (target.size or 0) > binding.version_size:
        raise errors.Conflict(
            f'snapshot {target.id} is larger than {overlaps.named(binding)}; '
            'extend the volume, or clone the snapshot instead'
        )
