"""In what form a volume's data was stored at some time, and by which keys."""

import dataclasses
import datetime
import shlex

from storm import db
from storm import model
from storm.model import pipeline
from storm.model.service_type import ServiceType

Stack = tuple[model.Service, ...]
Time = datetime.datetime

#: A volume's keys say this much of it, with no kept stack.
ENCRYPTED: Stack = (model.Service('encrypt'),)

#: By how much the volume service's clock may differ, rounding included.
_SKEW = datetime.timedelta(seconds=2)


@dataclasses.dataclass(frozen=True)
class Heritage:
    #: Oldest first. Empty if the data is not encrypted.
    keys: list[model.KeptKey]
    #: The signature of the services that wrote it. Empty for plain data.
    stack: Stack
    #: The chains in which the data was or is, the latest first.
    chain_ids: list[str]


def of_volume(
    tx: db.Transaction,
    project_id: str,
    volume_id: str,
    binding: model.Binding | None,
) -> Heritage:
    """Describe the data that a volume holds now."""
    keys = _keys(tx, volume_id, binding)
    if all(key.spent for key in keys):
        keys = []
    return _heritage(tx, project_id, volume_id, binding, keys, None)


def of_snapshot(
    tx: db.Transaction,
    project_id: str,
    volume_id: str,
    binding: model.Binding | None,
    taken_at: Time | None,
) -> Heritage:
    """Describe a snapshot or backup. In doubt, it is encrypted.

    If it is, it gets every key: adoption finds the one that opens it.
    """
    keys = _keys(tx, volume_id, binding)
    if not any(within(taken_at, k.used_from, k.spent_at) for k in keys):
        keys = []
    return _heritage(tx, project_id, volume_id, binding, keys, taken_at)


def signature(tx: db.Transaction, chain: model.Chain) -> Stack:
    types = db.plugins.catalogue(tx, chain.project_id)
    return pipeline.signature(chain.services, types)


def stores(
    tx: db.Transaction, project_id: str, stack: Stack
) -> list[ServiceType]:
    """Give the types in a stack that keep a store. Others may be gone."""
    names = {each.name for each in stack}
    types = db.plugins.catalogue(tx, project_id)
    return [kind for kind in types if kind.stores and kind.name in names]


def spell(stack: Stack) -> str:
    """Give the command line's options for a chain that reads a stack."""
    return ' '.join(f'--service {shlex.quote(str(each))}' for each in stack)


def since(tx: db.Transaction, binding: model.Binding) -> Time | None:
    """Tell from when a binding's chain speaks for its volume's data.

    An adoption speaks for all of the past, unless a kept stack does.
    """
    known = db.kept_stacks.count(
        tx, project_id=binding.project_id, volume_id=binding.volume_id
    )
    return binding.created_at if known else binding.shaped_since


def remember(
    tx: db.Transaction,
    project_id: str,
    volume_id: str,
    stack: Stack,
    used_from: Time | None,
    chain_id: str | None = None,
) -> None:
    """Record the form of a volume's data, unless that is known already."""
    latest = db.kept_stacks.find(
        tx, project_id=project_id, volume_id=volume_id, newest_first=True
    )
    if stack not in ([latest.services] if latest else [(), ENCRYPTED]):
        kept = model.KeptStack(
            project_id=project_id,
            volume_id=volume_id,
            services=stack,
            used_from=used_from,
            chain_id=chain_id,
        )
        db.kept_stacks.add(tx, kept)
    elif latest and chain_id:
        db.kept_stacks.update(tx, latest.id, chain_id=chain_id)


def within(
    moment: Time | None, start: Time | None, end: Time | None = None
) -> bool:
    """Tell whether a snapshot may be from that span. In doubt, it is."""
    if moment is None:
        return True
    return not (start and moment < start - _SKEW) and not (
        end and moment > end + _SKEW
    )


def _heritage(
    tx: db.Transaction,
    project_id: str,
    volume_id: str,
    binding: model.Binding | None,
    keys: list[model.KeptKey],
    taken_at: Time | None,
) -> Heritage:
    chain_ids = [key.chain_id for key in reversed(keys) if key.chain_id]
    kept = _kept_stack(tx, project_id, volume_id, taken_at)
    stack = kept.services if kept else ()
    # An adoption can check that it is a store, but not what a plugin wrote.
    if kept and kept.chain_id and stores(tx, project_id, stack):
        chain_ids.insert(0, kept.chain_id)
    if binding and _holds_data(binding):
        chain_ids.insert(0, binding.chain_id)
        refused = binding.format_state is model.FormatState.REFUSED
        start = binding.created_at if kept else binding.shaped_since
        if not refused and within(taken_at, start):
            present = signature(tx, db.chains.get(tx, binding.chain_id))
            # A chain that stores data as it is may carry an encrypted volume.
            if present or not keys:
                stack = present
    if stack in ((), ENCRYPTED):
        stack = ENCRYPTED if keys else ()
    return Heritage(keys, stack, list(dict.fromkeys(chain_ids)))


def _keys(
    tx: db.Transaction, volume_id: str, binding: model.Binding | None
) -> list[model.KeptKey]:
    kept = db.kept_keys.list(tx, volume_id=volume_id)
    keys = [key for key in kept if key.used]
    if binding and _holds_data(binding):
        keys += [
            model.KeptKey(
                project_id=binding.project_id,
                volume_id=volume_id,
                key_ref=key_ref,
                chain_id=binding.chain_id,
                used_from=binding.shaped_since,
            )
            for key_ref in reversed(binding.key_refs)
        ]
    return keys


def _kept_stack(
    tx: db.Transaction, project_id: str, volume_id: str, taken_at: Time | None
) -> model.KeptStack | None:
    # A project's types and options mean nothing to a volume's next owner.
    for kept in db.kept_stacks.list(
        tx, project_id=project_id, volume_id=volume_id, newest_first=True
    ):
        if within(taken_at, kept.used_from):
            return kept
    return None


def _holds_data(binding: model.Binding) -> bool:
    erased = binding.format_state is model.FormatState.ERASED
    return binding.adopt or binding.claimed or erased
