"""Brings the records of a store into line with its tree. Pure functions.

The two part when a database is restored, when Cinder copies or reverts the
volume, and when it is adopted. The store is right.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
import dataclasses
import datetime
import uuid

from storm import model
from storm.model import SnapshotState
from storm.model.incident import box_time
from storm.rpc import box

_UNMADE = model.FormatState.UNTOUCHED, model.FormatState.FORMATTING


@dataclasses.dataclass(frozen=True, kw_only=True)
class Family:
    """The volumes that have one store, at one moment."""

    first: model.Binding
    clones: Sequence[model.Binding] = ()
    #: The signature of their chain.
    services: tuple[model.Service, ...] = ()
    #: Whether each version has a key of its own.
    keyed: bool = False
    now: datetime.datetime = dataclasses.field(default_factory=model.now)

    @property
    def volumes(self) -> dict[str, model.Binding]:
        """The bindings, by the names of their versions."""
        return {box.FIRST_VERSION: self.first} | {c.id: c for c in self.clones}


def snapshots(
    family: Family,
    records: Sequence[model.Snapshot],
    tree: box.Versions,
    is_free: Callable[[str], bool],
) -> list[model.Snapshot]:
    """Give the records that the store's snapshots should have.

    :param records: those that it has, or had when it left a chain.
    :param is_free: tells whether no record anywhere has some id.
    """
    present = {each.name: each for each in tree.versions}
    right = [
        _confirmed(family, each, present.get(each.version))
        for each in records
        if not _is_gone(each, present)
    ]
    right += _found(family, right, tree, is_free)
    ids = _ids(right)
    return [
        dataclasses.replace(each, parent_id=ids.get(version.parent))
        if (version := present.get(each.version))
        else each
        for each in right
    ]


def volumes(
    family: Family, records: Sequence[model.Snapshot], tree: box.Versions
) -> Iterator[tuple[model.Binding, dict[str, object]]]:
    """Give what the tree says of each volume."""
    ids = _ids(records)
    for name, binding in family.volumes.items():
        if (version := tree.find(name)) is None:
            continue
        facts: dict[str, object] = {
            'parent_snapshot_id': ids.get(version.parent),
            'version_size': version.size,
        }
        if binding.is_clone:
            # It may have yet to grow.
            facts['version_size'] = max(version.size, binding.version_size)
            if binding.format_state in _UNMADE and not binding.deleting:
                facts['format_state'] = model.FormatState.FORMATTED
        if not binding.rollback_snapshot_id:
            # A new count would make a new order of one that has been obeyed.
            facts['rollbacks'] = version.generation
        yield binding, facts


def overtaken(binding: model.Binding, tree: box.Versions) -> bool:
    """Tell whether a volume has had a rollback that its record lacks."""
    version = tree.find(binding.id if binding.is_clone else box.FIRST_VERSION)
    return version is not None and version.generation > binding.rollbacks


def of_stray(family: Family, name: str) -> model.Snapshot:
    """Plan the snapshot by which a clone with no binding can be reached."""
    return dataclasses.replace(
        _blank(family, family.first), name=f'clone-{name}', stray=name
    )


def _ids(records: Sequence[model.Snapshot]) -> dict[str | None, str]:
    return {each.version: each.id for each in records}


def _is_gone(
    record: model.Snapshot, present: Mapping[str, box.Version]
) -> bool:
    if record.version in present:
        return False
    if record.stray and record.state is not SnapshotState.READY:
        return record.stray not in present
    left = record.store_binding_id is None
    return left or record.state is SnapshotState.READY


def _confirmed(
    family: Family, record: model.Snapshot, version: box.Version | None
) -> model.Snapshot:
    first = family.first
    if record.store_binding_id is None:
        record = dataclasses.replace(
            record,
            chain_id=first.chain_id,
            binding_id=first.id,
            volume_id=first.volume_id,
            volume_name=first.volume_name,
            store_binding_id=first.id,
            status_reason=None,
            idle_generation=None,
        )
    if version and record.state is SnapshotState.FAILED:
        # It was taken after all, and nobody knows under which key.
        owner = family.volumes.get(record.binding_id, first)
        return _ready(
            family,
            record,
            version,
            key_ref=record.key_ref or _blank(family, owner).key_ref,
        )
    return record


def _found(
    family: Family,
    records: Sequence[model.Snapshot],
    tree: box.Versions,
    is_free: Callable[[str], bool],
) -> list[model.Snapshot]:
    bound = family.volumes
    known = {*bound, *_ids(records), *(each.stray for each in records)}
    found = []
    for version in (each for each in tree.versions if each.name not in known):
        if version.kind is box.VersionKind.VOLUME:
            found.append(of_stray(family, version.name))
            continue
        ours = _is_id(version.name)
        # A copy of a store has the same names as its source.
        free = ours and is_free(version.name)
        record = dataclasses.replace(
            _blank(family, bound.get(version.origin or '', family.first)),
            id=version.name if free else model.new_id(),
            name='' if ours else version.name,
            created_at=min(
                box_time(version.time_ms) or family.now, family.now
            ),
        )
        found.append(_ready(family, record, version, record.key_ref))
    return found


def _blank(family: Family, owner: model.Binding) -> model.Snapshot:
    """Nothing is known of its data, so it is never taken for clean."""
    return model.Snapshot(
        project_id=owner.project_id,
        chain_id=owner.chain_id,
        binding_id=owner.id,
        volume_id=owner.volume_id,
        volume_name=owner.volume_name,
        kind=model.SnapshotKind.STORE,
        store_binding_id=family.first.id,
        services=family.services,
        key_ref=owner.key_ref if family.keyed else None,
        manual=True,
        found=True,
        tainted=True,
    )


def _ready(
    family: Family,
    record: model.Snapshot,
    version: box.Version,
    key_ref: str | None,
) -> model.Snapshot:
    return dataclasses.replace(
        record,
        state=SnapshotState.READY,
        status_reason=None,
        storage_id=version.name,
        ready_at=family.now,
        size=version.size,
        key_ref=key_ref,
        found=True,
    )


def _is_id(name: str) -> bool:
    try:
        return str(uuid.UUID(name)) == name
    except ValueError:
        return False
