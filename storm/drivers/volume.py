"""The volumes that chains sit in front of."""

import abc
from collections.abc import Callable, Collection, Iterable
import contextlib
import dataclasses
import enum
from typing import Self

from storm.drivers import errors
from storm.drivers.caller import Caller


@dataclasses.dataclass(frozen=True, kw_only=True)
class Volume:
    id: str
    name: str
    #: In bytes, as the volume service states it.
    size: int = 0
    #: Whether a host has it, directly or through a chain.
    attached: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Connection:
    """The real way to a volume, which only its relay may learn."""

    #: An IPv4 address that the egress gateway can reach.
    host: str
    port: int
    iqn: str
    lun: int
    username: str | None = None
    secret: str | None = dataclasses.field(default=None, repr=False)
    #: Whether the target must show no other disk.
    exclusive: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A volume's bytes as they were stored at one instant."""

    id: str
    #: Whether it is complete. Its instant lies before this was first seen.
    ready: bool


#: Keeps every write from a volume for the length of a ``with`` block. It
#: raises, on entry or exit, unless it did so throughout.
Still = Callable[[], contextlib.AbstractContextManager[object]]


class Outcome(enum.StrEnum):
    """How a conversion ended. These are stored."""

    DONE = 'done'
    CANCELLED = 'cancelled'


class MemberState(enum.StrEnum):
    CREATING = 'creating'
    READY = 'ready'
    #: It could not be made, or has been lost. It must still be deleted.
    FAILED = 'failed'
    #: This lasts as long as its back end is down.
    DELETING = 'deleting'


@dataclasses.dataclass(frozen=True, kw_only=True)
class MemberSpec:
    """What a binding needs of a volume besides its original."""

    #: A UUID, by which the member is found again.
    tag: str
    project_id: str
    #: The bound volume, whose kind and block size the member gets.
    original_id: str
    #: The id of another copy, which stands in if the original is gone.
    like: str | None = None
    #: A word for the member's name: "copy", "witness", "member" or "log".
    role: str
    #: The least bytes, or None for as many as the original has.
    size: int | None = None
    #: Back ends to keep away from, and most from those named most often.
    apart_from: Collection[str] = ()
    #: The back end to use, where that can be.
    beside: str | None = None

    def name(self, original_name: str) -> str:
        stem = original_name[:40] or self.original_id[:8]
        return f'{stem}-{self.role}-{self.tag[:8]}'

    def choose(self, backends: Iterable[str]) -> str:
        """Pick the first of those back ends that suit best."""
        shared = list(self.apart_from)
        return min(
            backends,
            key=lambda each: (each != self.beside, shared.count(each)),
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Member:
    """A volume that StorM has made for a binding, and that only it uses."""

    id: str
    name: str
    tag: str
    role: str
    state: MemberState
    #: As ``backend_of`` gives it. A member that is ready has one.
    backend: str | None = None
    #: Why it has failed.
    reason: str | None = None
    #: What ``mark_member`` stored last.
    mark: str | None = None

    def require_ready(self) -> Self:
        if self.state is MemberState.CREATING:
            raise errors.Busy(f'volume {self.name} is being made')
        if self.state is MemberState.DELETING:
            raise errors.NotFound(f'volume {self.name} is being deleted')
        if self.state is MemberState.FAILED:
            raise errors.Refused(f'volume {self.name}: {self.reason}')
        return self


_NO_MEMBERS = 'the volume driver makes no copies, witnesses or members'


class VolumeDriver(abc.ABC):
    @abc.abstractmethod
    def find(
        self, project_id: str, name_or_id: str, *, plain: bool = False
    ) -> Volume:
        """Look up one of the project's volumes.

        :param plain: admit a volume of a type that cannot join a chain.
        :raises NotFound: if there is none.
        :raises Refused: if the name fits several, or its type is wrong.
        """

    def names(self, project_id: str) -> dict[str, str]:
        """Give the present names of a project's volumes, by their ids.

        A driver whose volumes cannot be renamed need give none.
        """
        return {}

    @abc.abstractmethod
    def exists(self, project_id: str, volume_id: str) -> bool:
        """Tell whether a volume is still there. In doubt, raise."""

    @abc.abstractmethod
    def has_copies(self, project_id: str, volume_id: str) -> bool:
        """Tell whether a snapshot or backup may need the volume's keys.

        The volume itself may be gone. In doubt, raise.
        """

    @abc.abstractmethod
    def create(
        self,
        project_id: str,
        name: str,
        size: int,
        *,
        like: str,
        chainable: bool,
        caller: Caller | None = None,
        volume_type: str | None = None,
    ) -> Volume:
        """Begin to make a blank volume, to which another will be copied.

        Unlike the other calls, this one makes a new volume each time. Until
        that is ready, ``connect`` and ``attach_plain`` are Busy.

        :param size: in bytes. It is rounded up as far as need be.
        :param like: the volume whose bootable flag and image metadata the
            new one gets.
        :param chainable: whether it must be able to join a chain.
        :raises Refused: if the name, the type or a quota does not allow it.
        """

    @abc.abstractmethod
    def delete(
        self, project_id: str, volume_id: str, caller: Caller | None = None
    ) -> None:
        """Take back a ``create`` whose volume was never put to use."""

    @abc.abstractmethod
    def connect(
        self, volume_id: str, binding_id: str, initiator: str
    ) -> Connection | None:
        """Claim a volume for a binding and export it to that initiator name.

        The claim is atomic and durable. While it lasts the volume cannot be
        deleted, claimed again or attached other than through its chain.
        Repeating the call restores a lost export and disturbs no session.

        :returns: None if the connection was pushed to the API instead,
            during the call.
        :raises NotFound: if the volume is gone.
        :raises Refused: if it is attached, or another binding has it.
        :raises Busy: while something else writes it, such as a restore.
        """

    @abc.abstractmethod
    def disconnect(self, volume_id: str, binding_id: str) -> None:
        """End this binding's claim, if it has one. Data is not touched."""

    @abc.abstractmethod
    def attach_plain(
        self, volume_id: str, claim_id: str, initiator: str
    ) -> Connection:
        """Claim the unbound, detached end of a conversion, and export it.

        The claim is like that of ``connect``, and fails in the same ways.
        """

    @abc.abstractmethod
    def detach_plain(self, volume_id: str, claim_id: str) -> None:
        """End this conversion's claim, if it has one."""

    @abc.abstractmethod
    def holds_plain(self, volume_id: str, claim_id: str) -> bool:
        """Tell whether this conversion has its claim. In doubt, raise."""

    @abc.abstractmethod
    def note_outcome(
        self, volume_id: str, conversion_id: str, outcome: Outcome
    ) -> None:
        """Note on a conversion's target, if it exists, that the copy is over.

        The note must lie where restoring StorM's database cannot undo it.
        """

    @abc.abstractmethod
    def find_outcome(
        self, volume_id: str, conversion_id: str
    ) -> Outcome | None:
        """Return what ``note_outcome`` noted, if anything. In doubt, raise."""

    def note_receipt(self, volume_id: str, receipt: str) -> None:  # noqa: B027
        """Store up to 64 characters on a volume, if it exists.

        They take the place of the last, and must lie where restoring StorM's
        database cannot undo them.
        """

    def find_receipt(self, volume_id: str) -> str | None:
        """Return what ``note_receipt`` stored last. In doubt, raise."""
        return None

    def take_snapshot(
        self, project_id: str, volume_id: str, tag: str, still: Still
    ) -> Snapshot:
        """Begin the snapshot that has this tag, unless it exists.

        :param tag: a UUID, by which the snapshot is found again.
        :param still: for a driver whose snapshots take longer than an
            instant. It is held for 20 seconds at most, and what it raises
            is passed on.
        :raises NotFound: if the volume is gone.
        :raises Refused: if a quota, or the kind of volume, does not allow it.
        """
        raise errors.Refused('the volume driver takes no snapshots')

    def find_snapshot(
        self, project_id: str, volume_id: str, tag: str
    ) -> Snapshot | None:
        """Return the snapshot that has this tag, if any. In doubt, raise.

        :raises Refused: if it has failed. It must still be deleted.
        """
        return None

    def delete_snapshot(  # noqa: B027
        self, project_id: str, volume_id: str, tag: str
    ) -> None:
        """Begin to delete the snapshot that has this tag, if there is one.

        :raises Busy: while it is being made.
        """

    def restore_snapshot(
        self,
        project_id: str,
        volume_id: str,
        tag: str,
        name: str,
        caller: Caller | None = None,
    ) -> Volume:
        """Begin to make a new volume from a snapshot, as ``create`` does.

        :raises NotFound: if the snapshot is gone.
        :raises Refused: if the name or a quota does not allow it.
        """
        raise errors.NotFound('the volume driver takes no snapshots')

    def copy_under_way(self, project_id: str, volume_id: str) -> str | None:
        """Name a copy that is reading the volume, such as "a backup".

        In doubt, raise.
        """
        return None

    def note_key(self, volume_id: str, key_ref: str) -> None:  # noqa: B027
        """Learn that a key is about to be used on a volume.

        This is for a driver that can keep the way to a volume's keys where
        it outlives the database.
        """

    def is_lost(self, project_id: str, volume_id: str) -> bool:
        """Tell whether a volume's data is gone, even if it is still listed."""
        return not self.exists(project_id, volume_id)

    def backend_of(self, volume_id: str) -> str:
        """Name where a volume is stored. Equal names are lost together.

        The name is shown to the tenant.

        :raises NotFound: if the volume is gone.
        """
        raise errors.Refused(_NO_MEMBERS)

    def make_member(self, spec: MemberSpec) -> Member:
        """Begin or go on with making a blank member, unless it exists.

        Repeat the call while the member is CREATING. Until it no longer is,
        its id may change.

        From the start the member is the project's, and counts against its
        quotas. Yet until it is released, only these calls can attach, change,
        move or delete it.

        :raises NotFound: if the original is gone, and ``like`` too.
        :raises Refused: if a quota or a limit does not allow it.
        """
        raise errors.Refused(_NO_MEMBERS)

    def find_member(self, tag: str) -> Member | None:
        """Return a member, unless it is gone or released. In doubt, raise."""
        return None

    def list_members(self, project_id: str, original_id: str) -> list[Member]:
        """List a volume's members, but those that are being deleted.

        The volume itself may be gone. In doubt, raise. A member whose owner
        has stripped it of its tag and role is listed with those empty.
        """
        return []

    def mark_member(self, tag: str, mark: str) -> None:  # noqa: B027
        """Store up to 64 characters on a member, if it exists.

        They must lie where restoring StorM's database cannot undo them.
        """

    def connect_member(self, tag: str, initiator: str) -> Connection:
        """Export a member to that initiator name alone.

        Repeating the call restores a lost export and disturbs no session.

        :raises NotFound: if the member is gone.
        :raises Refused: if it has failed.
        :raises Busy: while it is being made.
        """
        raise errors.NotFound(_NO_MEMBERS)

    def grow_member(self, tag: str, size: int | None = None) -> bool:
        """Begin to extend a member, and tell whether it is large enough.

        Its sessions may be ended once.

        :param size: as in ``MemberSpec``.
        :raises NotFound: if the member or its original is gone.
        :raises Refused: if it has failed, or a quota does not allow it.
        """
        raise errors.NotFound(_NO_MEMBERS)

    def release_member(self, tag: str, note: str) -> None:  # noqa: B027
        """End a member's export, and leave it to the project as a volume.

        It keeps its id and its data.

        :param note: a line for its owner, on what the volume holds.
        :raises Busy: while it is being made.
        """

    def kept_with(self, project_id: str, volume_id: str) -> list[Volume]:
        """List the other volumes of the store that a volume was kept with.

        Those are the members of role "member" that were released from it. If
        it is one itself, they are its fellows and their original too. Any may
        have been put to other use since, and the volume itself may be gone.
        In doubt, raise.
        """
        return []

    def reclaim_member(self, spec: MemberSpec, volume_id: str) -> Member:
        """Make one of ``kept_with`` a member again, with its id and its data.

        The call can be repeated. The member has no mark, and ``kept_with``
        lists it no more until it is released again.

        :raises NotFound: if the project has no such volume.
        :raises Refused: if it is attached, claimed, or another member.
        """
        raise errors.Refused(_NO_MEMBERS)

    def delete_member(self, tag: str) -> None:  # noqa: B027
        """End a member's export and begin to delete it, if there is one.

        :raises Busy: while it is being made, extended or backed up.
        """
