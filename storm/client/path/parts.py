"""The parts of a path."""

from collections.abc import Mapping, Sequence
import dataclasses
import enum


class Health(enum.StrEnum):
    """What a part's colour or mark stands for."""

    OK = 'ok'
    #: It is being made, changed or removed.
    BUSY = 'busy'
    #: It works, but not as well as was asked.
    DEGRADED = 'degraded'
    FAILED = 'failed'
    #: Nothing speaks for it. It may well work.
    UNKNOWN = 'unknown'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Part:
    name: str
    health: Health
    #: A word or two that say more than ``health``, such as "in sync".
    state: str
    reason: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Attachment(Part):
    """A VM's way in to the volume that it is named after."""

    binding_id: str
    #: The VM's host, which only an admin is told.
    host: str | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gateway(Part):
    #: Only an admin is told.
    host: str | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Service(Part):
    options: Mapping[str, Sequence[str]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Box(Part):
    #: None while the chain has no middle-box yet.
    id: str | None
    services: tuple[Service, ...]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Store(Part):
    """A volume that holds a binding's data, or a witness of which does."""

    #: original, copy, witness or member.
    role: str
    volume_id: str | None
    backend: str | None = None
    #: Of a rebuild under way.
    percent: int | None = None
    #: It holds only the files of ``only=``.
    partial: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Volume(Part):
    binding_id: str
    volume_id: str
    #: In bytes, as the VM sees it.
    size: int | None
    #: The original, then any copies or members.
    stores: tuple[Store, ...]
    witnesses: tuple[Store, ...] = ()
    #: How its ``dedup`` and ``disperse`` are, if it has either.
    store: Part | None = None
    #: For a clone: the binding whose store has its data, and that one's name.
    store_binding_id: str | None = None
    clone_of: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Path(Part):
    """A chain as a whole, and its parts in order."""

    mode: str
    vms: tuple[Attachment, ...]
    ingress: Gateway
    boxes: tuple[Box, ...]
    egress: Gateway
    volumes: tuple[Volume, ...]
    #: Booted for a change or being retired. No data passes them.
    standby: tuple[Box, ...]
