"""What becomes of a volume's keys when its binding goes. Pure functions."""

from collections.abc import Sequence, Set
import dataclasses

from storm import model


@dataclasses.dataclass(frozen=True, kw_only=True)
class Bequest:
    #: The records to add or to update.
    keep: Sequence[model.KeptKey] = ()
    #: The keys that this volume has no more use for ...
    forget: Set[str] = frozenset()
    #: ... and those of them that nothing else has.
    destroy: Set[str] = frozenset()


def record(
    binding: model.Binding, key_ref: str, *, spent: bool = False
) -> model.KeptKey:
    return model.KeptKey(
        project_id=binding.project_id,
        volume_id=binding.volume_id,
        key_ref=key_ref,
        chain_id=binding.chain_id,
        spent=spent,
        used_from=binding.shaped_since,
    )


def bequeath(
    binding: model.Binding,
    kept: Sequence[model.KeptKey],
    bindings: Sequence[model.Binding],
    *,
    worthless: bool,
    may_destroy: bool,
) -> Bequest:
    """Decide, given all of the project's kept keys and bindings.

    :param worthless: the volume has been erased, or was never filled.
    :param may_destroy: otherwise a key that the volume does not need is kept
        as spent, for a snapshot that may, or for its owner to delete.
    """
    own = set(binding.key_refs)
    earlier = {k.key_ref for k in kept if k.volume_id == binding.volume_id}
    if binding.format_state.touched and not worthless:
        return Bequest(keep=[record(binding, ref) for ref in sorted(own)])
    spent = own | earlier if worthless else own - earlier
    if not may_destroy:
        keep = [record(binding, ref, spent=True) for ref in sorted(spent)]
        if not worthless:
            # No chain, because the key was never used in one.
            keep = [dataclasses.replace(key, chain_id=None) for key in keep]
        return Bequest(keep=keep)
    shared = {k.key_ref for k in kept if k.volume_id != binding.volume_id}
    shared.update(*(b.key_refs for b in bindings if b.id != binding.id))
    return Bequest(forget=spent, destroy=spent - shared)
