"""Joining and leaving a chain.

This is where a mistake loses data, so most of it is refusals.
"""

from storm import db
from storm import model
from storm.api import currency
from storm.api import heritage
from storm.api import lineage
from storm.api import overlaps
from storm.api import quotas
from storm.api import wanted
from storm.api.request import Request
from storm.drivers.volume import Volume
from storm.model import caching
from storm.model import errors
from storm.model import pipeline
from storm.model import replication

MAX_PER_CHAIN = 256


def needs_new_key(
    req: Request, tx: db.Transaction, chain: model.Chain
) -> bool:
    """Tell whether the API must make the key with which to format a volume.

    The conductor has no token with which to make a tenant's.
    """
    return req.backend.keys.tenant_owned and encrypts(tx, chain)


def encrypts(tx: db.Transaction, chain: model.Chain) -> bool:
    types = db.plugins.catalogue(tx, chain.project_id)
    return pipeline.needs_key(chain.services, types)


def refuse_if_stored_otherwise(
    tx: db.Transaction, binding: model.Binding
) -> None:
    """Refuse a binding that would serve garbage, which no box can tell."""
    chain = db.chains.get(tx, binding.chain_id)
    offered = heritage.signature(tx, chain)
    stored = heritage.of_volume(
        tx, binding.project_id, binding.volume_id, None
    ).stack
    # A guest can open such a volume by itself.
    if stored == heritage.ENCRYPTED and not offered:
        return
    if stored and stored != offered:
        raise errors.DataUnreadable(
            f'chain {chain.name!r} cannot read {overlaps.named(binding)}, '
            f'whose data was written through {heritage.spell(stored)}. Add it '
            'to a chain with those services, with --adopt, or, if it has been '
            'rewritten since, use --adopt --force'
        )


def refuse_if_log_is_left(
    req: Request, project_id: str, volume: Volume
) -> None:
    """Refuse a volume whose open log outlasted the record of its binding."""
    with req.database.read() as tx:
        if db.bindings.count(tx, volume_id=volume.id):
            return
    for each in req.backend.volumes.list_members(project_id, volume.id):
        if each.role == model.Role.LOG and each.mark == caching.OPEN:
            raise errors.VolumeStale(
                f'volume {volume.name or volume.id!r} may lack writes that '
                f'are in the log of its cache, volume {each.name!r}. Add it '
                'to a chain whose cache has write=back, which drains the '
                'log. To do without those writes, delete the log'
            )


def takes_data_as_is(
    tx: db.Transaction, chain: model.Chain, adopt: bool
) -> bool:
    """Tell whether a chain would use a volume's data, and look for no log."""
    types = db.plugins.catalogue(tx, chain.project_id)
    if caching.writes_back(caching.service(chain.services, types)):
        return False
    return adopt or not pipeline.shapes_data(chain.services, types)


def was_kept(tx: db.Transaction, chain: model.Chain, volume_id: str) -> bool:
    """Tell whether a volume is known to be in a chain's format."""
    stored = heritage.of_volume(tx, chain.project_id, volume_id, None).stack
    return bool(stored) and stored == heritage.signature(tx, chain)


def join(req: Request, tx: db.Transaction, binding: model.Binding) -> None:
    project = db.projects.lock(tx, binding.project_id)
    chain = db.chains.lock(tx, binding.chain_id)
    wanted.refuse_if_deleting(chain, 'chain')
    if db.bindings.count(tx, chain_id=chain.id) >= MAX_PER_CHAIN:
        raise errors.LimitReached(
            f'a chain carries at most {MAX_PER_CHAIN} volumes'
        )
    overlaps.refuse_if_plain_end(tx, binding.volume_id)
    currency.refuse_if_member(
        tx, binding.project_id, binding.volume_id, overlaps.named(binding)
    )
    try:
        db.bindings.add(tx, binding)
    except errors.Duplicate:
        raise errors.VolumeBound(
            f'{overlaps.named(binding)} is already in a chain; remove it '
            'from that chain first, even if adding it failed'
        ) from None
    quotas.check(req.backend.conf, tx, project, 'bindings')
    if not binding.is_clone:
        _check_key(req, tx, chain, binding)
    db.chains.bump(tx, chain.id)


def leave(
    tx: db.Transaction, binding: model.Binding, asked: model.Disposition | None
) -> model.Binding:
    """Record that a volume is to leave. Its chain must be locked."""
    overlaps.refuse_if_attached(tx, binding)
    lineage.check_leaving(tx, binding, asked)
    chain = db.chains.bump(tx, binding.chain_id)
    if conversion := overlaps.unfinished(tx, binding_id=binding.id):
        _stop(tx, binding, conversion, asked)
    if binding.is_clone:
        return lineage.leave_as_clone(tx, binding, asked)
    stack = heritage.signature(tx, chain)
    stale = currency.of_binding(tx, binding)
    # Cinder abandons what it deletes, which may be a dead original.
    if asked is model.Disposition.ABANDON and _keeps_copies(tx, binding):
        asked = model.Disposition.KEEP
    if currency.is_dispersed(tx, binding):
        asked = _for_members(tx, binding, asked)
    disposition = _disposition(chain, bool(stack), stale, binding, asked)
    if disposition is model.Disposition.DESTROY:
        overlaps.refuse_if_reopening(binding)
        overlaps.refuse_if_being_copied(tx, binding)
    if stack and binding.format_state is model.FormatState.FORMATTED:
        volume = binding.project_id, binding.volume_id
        start = heritage.since(tx, binding)
        heritage.remember(tx, *volume, stack, start, chain.id)
        if disposition is model.Disposition.DESTROY:
            heritage.remember(tx, *volume, (), model.now())
    return wanted.unbind(tx, binding, disposition)


def copies_matter(binding: model.Binding, stale: str) -> errors.Conflict:
    return errors.DispositionRequired(
        f'the latest data of {overlaps.named(binding)} may be only on its '
        f'copies, since {stale}; say whether to keep them, as volumes of '
        'your own (--keep-data), or to delete them (--destroy-data)'
    )


def _keeps_copies(tx: db.Transaction, binding: model.Binding) -> bool:
    keep = binding.disposition is model.Disposition.KEEP
    return keep and currency.is_replicated(tx, binding)


def _for_members(
    tx: db.Transaction, binding: model.Binding, asked: model.Disposition | None
) -> model.Disposition | None:
    """Decide what comes of a request about a dispersed volume's data."""
    own = replication.original(currency.members(tx, binding.id))
    abandon = asked is model.Disposition.ABANDON
    if own.stage is model.Stage.LEAVING:
        erased = binding.format_state is model.FormatState.ERASED
        if binding.claimed and not (abandon or erased):
            _refuse_change_of_mind(binding, asked)
        return binding.disposition
    kept = binding.disposition is model.Disposition.KEEP
    whole = not overlaps.unfinished(
        tx, binding_id=binding.id, direction=model.Direction.IMPORT
    )
    # Whoever deletes a dead original may mean only that.
    if abandon and whole and (kept or own.lost or own.failed_at):
        return model.Disposition.KEEP
    return asked


def _refuse_change_of_mind(
    binding: model.Binding, asked: model.Disposition | None
) -> None:
    if asked is not binding.disposition:
        kept = binding.disposition is model.Disposition.KEEP
        fate = 'become volumes of your own' if kept else 'been given up'
        raise errors.BeingDeleted(
            f'the members of {overlaps.named(binding)} have already {fate}'
        )


def _stop(
    tx: db.Transaction,
    binding: model.Binding,
    conversion: model.Conversion,
    asked: model.Disposition | None,
) -> None:
    """Cancel an import, whose source has the data, but never an export."""
    if conversion.direction is model.Direction.EXPORT:
        if not conversion.deleting:
            raise overlaps.converting(overlaps.named(binding), conversion)
        if asked is model.Disposition.DESTROY:
            raise errors.Converting(
                f'the export of {overlaps.named(binding)} is being stopped '
                'unfinished; wait for that before you destroy the data'
            )
    elif asked is model.Disposition.KEEP:
        # Half a volume could be adopted later, and taken for a whole one.
        raise overlaps.converting(overlaps.named(binding), conversion)
    else:
        wanted.delete(tx, db.conversions, conversion)


def _check_key(
    req: Request,
    tx: db.Transaction,
    chain: model.Chain,
    binding: model.Binding,
) -> None:
    if not encrypts(tx, chain):
        if binding.key_refs:
            raise errors.Invalid(
                f'chain {chain.name!r} does not encrypt, so it takes no '
                'passphrase'
            )
    elif binding.key_ref:
        return
    elif binding.adopt:
        if not db.kept_keys.count(
            tx, project_id=binding.project_id, volume_id=binding.volume_id
        ):
            raise errors.Invalid(
                f'StorM has kept no key for {overlaps.named(binding)}; to '
                'adopt it, give its passphrase (--key-file)'
            )
    elif req.backend.keys.tenant_owned:
        raise errors.StaleGeneration(
            f'chain {chain.name!r} has just begun to encrypt; try again'
        )


def _disposition(
    chain: model.Chain,
    shapes_data: bool,
    stale: str | None,
    binding: model.Binding,
    asked: model.Disposition | None,
) -> model.Disposition | None:
    """Decide what happens to the data, never going further than asked."""
    if binding.format_state is model.FormatState.ERASED:
        return binding.disposition
    destroy = asked is model.Disposition.DESTROY
    if stale and asked is None:
        raise copies_matter(binding, stale)
    if not (binding.claimed or stale):
        # What is on the volume was never StorM's to destroy.
        return None if destroy else asked
    if not shapes_data:
        if destroy and not stale and binding.disposition is not asked:
            raise errors.Invalid(
                f'chain {chain.name!r} stores data as it is, so there is no '
                'key or format to destroy; remove the volume without '
                '--destroy-data, then delete it'
            )
    elif asked is None:
        raise errors.DispositionRequired(
            f'the data on {overlaps.named(binding)} cannot be read without '
            'its chain; say whether to keep it, so that it can be adopted '
            'again (--keep-data), or to destroy it (--destroy-data)'
        )
    return asked
