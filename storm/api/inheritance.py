"""What a volume takes over from the one whose raw data is copied to it.

The copy will have the source's header as it was on some day, so it inherits
every key that the source has had. Adoption finds the one that opens it.
"""

import dataclasses
import datetime
import logging
from typing import Any

from storm import db
from storm import model
from storm.api import currency
from storm.api import heritage
from storm.api import membership
from storm.api import overlaps
from storm.api import pieces
from storm.api import request
from storm.api import undertaking
from storm.api import wanted
from storm.cinder.protocol import StoreRole
from storm.drivers import errors as driver_errors
from storm.model import errors

LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Copy:
    project_id: str
    volume_id: str
    volume_name: str | None = None
    source_volume_id: str
    source: str = 'volume'
    #: When the snapshot or backup was made.
    taken_at: datetime.datetime | None = None
    #: The chain to join, if it is known to read the data.
    chain_id: str | None = None

    @property
    def live(self) -> bool:
        """Whether it is read from the volume, not a snapshot or backup."""
        return self.source == 'volume'


def make_key(work: undertaking.Undertaking, copy: Copy) -> str | None:
    """Make the copy a key. Without one it goes on sharing its source's."""
    try:
        return work.store_key(copy.volume_id)
    except driver_errors.DriverError as error:
        LOG.warning(
            'Volume %r gets no key of its own: %s', copy.volume_id, error
        )
        return None


def record(
    req: request.Request, tx: db.Transaction, copy: Copy, own_key: str | None
) -> model.Binding | None:
    """Give the copy its keys, and bind it if a chain can read it."""
    db.projects.lock(tx, copy.project_id)
    source = _lock_binding(tx, copy, copy.source_volume_id)
    binding = _lock_binding(tx, copy, copy.volume_id)
    overlaps.refuse_if_plain_end(tx, copy.volume_id)
    _refuse_if_pieces(tx, copy, source, binding)
    data = _trace(tx, copy, source)
    stale = _pass_on_doubt(tx, copy, binding)
    now = model.now()
    for key in data.keys:
        since = key.used_from if key.volume_id == copy.volume_id else now
        inherited = _key(
            copy, key.key_ref, chain_id=key.chain_id, used_from=since
        )
        db.kept_keys.keep(tx, inherited)
    # A bound volume takes only data in the form that it has had all along.
    start = heritage.since(tx, binding) if binding and binding.opened else now
    heritage.remember(tx, copy.project_id, copy.volume_id, data.stack, start)
    if not data.keys:
        own_key = None
    if binding:
        return _reopen(tx, copy, binding, data, own_key)
    # No chain can open one part of a store by itself.
    role = pieces.of_stack(tx, copy.project_id, data.stack)
    if stale or role is StoreRole.PART:
        return None
    for chain_id in data.chain_ids:
        if _can_carry(tx, chain_id, data):
            binding = model.Binding(
                project_id=copy.project_id,
                chain_id=chain_id,
                volume_id=copy.volume_id,
                volume_name=copy.volume_name or '',
                adopt=True,
                source_volume_id=copy.source_volume_id,
                **_rotation(own_key),
            )
            membership.join(req, tx, binding)
            break
    return binding


def keep_if_unused(
    tx: db.Transaction,
    copy: Copy,
    binding: model.Binding | None,
    own_key: str | None,
) -> None:
    """Record a key that is spare, since another request brought one first."""
    if own_key and not (binding and own_key in binding.key_refs):
        db.kept_keys.keep(tx, _key(copy, own_key, spent=True))


def _lock_binding(
    tx: db.Transaction, copy: Copy, volume_id: str
) -> model.Binding | None:
    found = db.bindings.find(tx, volume_id=volume_id)
    if found is None:
        return None
    if found.project_id != copy.project_id:
        raise _foreign(volume_id)
    db.chains.lock(tx, found.chain_id)
    return db.bindings.find(tx, id=found.id)


def _refuse_if_pieces(
    tx: db.Transaction,
    copy: Copy,
    source: model.Binding | None,
    binding: model.Binding | None,
) -> None:
    # A backup of a part exists only because its owner insisted.
    if source and (copy.live or source.is_clone):
        pieces.require_whole(tx, source)
    if binding:
        pieces.require_whole(tx, binding)
        own_past = copy.source_volume_id == copy.volume_id
        back_to = copy.taken_at if own_past else None
        pieces.refuse_if_versions_would_go(tx, binding, back_to)


def _refuse_if_changing(
    tx: db.Transaction, copy: Copy, source: model.Binding | None
) -> None:
    """A volume is not read in an instant, so its header must hold still."""
    overlaps.refuse_if_plain_end(tx, copy.source_volume_id)
    if source is None or source.format_state is model.FormatState.REFUSED:
        return
    wanted.refuse_if_deleting(source, 'binding')
    overlaps.refuse_if_converting(tx, source)
    overlaps.refuse_unless_opened(source)
    overlaps.refuse_if_rotating(source)
    if undrained := currency.of_log(tx, source):
        raise errors.VolumeStale(
            f'{overlaps.named(source)} cannot be copied as it is stored, '
            f'since {undrained}'
        )
    if stale := currency.of_binding(tx, source):
        raise errors.VolumeStale(
            f'{overlaps.named(source)} cannot be copied as it is stored, '
            f'since {stale}; export it, or wait until it is in sync'
        )


def _pass_on_doubt(
    tx: db.Transaction, copy: Copy, binding: model.Binding | None
) -> str | None:
    """Tell why the volume is stale, if it was or its source is."""
    for volume_id in (copy.source_volume_id, copy.volume_id):
        named = f'volume {volume_id!r}'
        currency.refuse_if_member(tx, copy.project_id, volume_id, named)
    if copy.chain_id:
        # A new volume from StorM's own snapshot, which was taken in sync.
        currency.remember(tx, copy.project_id, copy.volume_id, None)
        return None
    taken_at = None if copy.live else copy.taken_at
    stale = currency.of_released(tx, copy.source_volume_id, taken_at)
    if stale and binding:
        raise errors.VolumeStale(
            f'volume {copy.source_volume_id!r} may hold old data: {stale}. '
            'Copy it to a new volume instead'
        )
    # Cinder has yet to write, and never tells whether it did.
    if already := currency.of_released(tx, copy.volume_id):
        return already
    if stale:
        stale = f'it is a copy of stale volume {copy.source_volume_id}'
        currency.remember(tx, copy.project_id, copy.volume_id, stale)
    return stale


def _trace(
    tx: db.Transaction, copy: Copy, source: model.Binding | None
) -> heritage.Heritage:
    source_id = copy.source_volume_id
    if copy.live:
        _refuse_if_changing(tx, copy, source)
        data = heritage.of_volume(tx, copy.project_id, source_id, source)
    else:
        data = heritage.of_snapshot(
            tx, copy.project_id, source_id, source, copy.taken_at
        )
    if any(key.project_id != copy.project_id for key in data.keys):
        raise _foreign(source_id)
    if copy.chain_id:
        stack = heritage.signature(tx, db.chains.get(tx, copy.chain_id))
        return heritage.Heritage(data.keys, stack, [copy.chain_id])
    return data


def _can_carry(
    tx: db.Transaction, chain_id: str, data: heritage.Heritage
) -> bool:
    try:
        chain = db.chains.lock(tx, chain_id)
    except errors.NotFound:
        return False
    return heritage.signature(tx, chain) == data.stack and not chain.deleting


def _misfit(
    tx: db.Transaction,
    copy: Copy,
    binding: model.Binding,
    data: heritage.Heritage,
) -> errors.Conflict:
    encrypts = membership.encrypts(tx, db.chains.get(tx, binding.chain_id))
    if data.keys and not encrypts:
        source, chain = 'is encrypted', 'does not encrypt'
    elif encrypts and not data.keys:
        source, chain = 'is not encrypted', 'encrypts'
    else:
        source, chain = 'is stored in one form', 'reads another'
    return errors.Conflict(
        f'the data of volume {copy.source_volume_id!r} {source}, and the '
        f'chain of {overlaps.named(binding)} {chain}; copy it to a new volume '
        'instead'
    )


def _reopen(
    tx: db.Transaction,
    copy: Copy,
    binding: model.Binding,
    data: heritage.Heritage,
    own_key: str | None,
) -> model.Binding:
    wanted.refuse_if_deleting(binding, 'binding')
    overlaps.refuse_if_attached(tx, binding)
    overlaps.refuse_if_converting(tx, binding)
    overlaps.refuse_if_rolling_back(binding)
    if not _can_carry(tx, binding.chain_id, data):
        raise _misfit(tx, copy, binding, data)
    changes: dict[str, Any] = {'source_volume_id': copy.source_volume_id}
    if not binding.awaits_copy:
        _refuse_if_behind(tx, binding)
        # If Cinder fails before it writes, the volume still needs these.
        if binding.adopt or binding.format_state.touched:
            for key_ref in binding.key_refs:
                key = _key(
                    copy,
                    key_ref,
                    chain_id=binding.chain_id,
                    used_from=binding.shaped_since,
                )
                db.kept_keys.keep(tx, key)
        changes |= _rotation(own_key)
        changes['reopening'] = True
        changes['provisioning_status'] = model.ProvisioningStatus.UPDATING
        changes['status_reason'] = None
    elif not binding.rotation:
        changes |= _rotation(own_key)
    db.chains.bump(tx, binding.chain_id)
    return db.bindings.bump(tx, binding.id, **changes)


def _refuse_if_behind(tx: db.Transaction, binding: model.Binding) -> None:
    """The original would be declared current, even if Cinder then failed."""
    if currency.of_log(tx, binding):
        raise errors.NotReady(
            f'the log of {overlaps.named(binding)} has yet to be drained'
        )
    if stale := currency.of_binding(tx, binding):
        raise errors.VolumeStale(
            f'{overlaps.named(binding)} cannot be overwritten while {stale}; '
            'restore to a new volume instead'
        )


def _rotation(own_key: str | None) -> dict[str, Any]:
    rotation = model.Rotation.ADDING if own_key else None
    return {'rotation': rotation, 'other_key_ref': own_key}


def _key(copy: Copy, key_ref: str, **fields: Any) -> model.KeptKey:
    return model.KeptKey(
        project_id=copy.project_id,
        volume_id=copy.volume_id,
        key_ref=key_ref,
        **fields,
    )


def _foreign(volume_id: str) -> errors.Conflict:
    return errors.Conflict(
        f'the chain or the keys of volume {volume_id!r} belong to another '
        'project; export it, and copy the plain volume'
    )
