"""What a conductor and a box agent say to each other.

This needs the standard library only, because it also runs in the box.
"""

from collections.abc import Mapping
import dataclasses
import enum
import hashlib
import json
from typing import Any, Self
import uuid

#: Of the boot data and the wanted state, both of which a box stores.
VERSION = 1
AGENT_PORT = 9443

MAX_VOLUMES = 256
MAX_BODY_BYTES = 8 << 20
MAX_EVENT_BYTES = 16 << 10
MAX_REASON_LENGTH = 500
MAX_WAIT_SECONDS = 60


def check_version(document: Mapping[str, Any], what: str) -> None:
    if document['version'] != VERSION:
        raise ValueError(
            f'{what} has version {document["version"]!r}, but this box agent '
            f'reads version {VERSION}'
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class BootData:
    """All that a box is told at boot."""

    box_id: str
    #: The authority's certificate, as PEM.
    authority: str
    #: The box's certificate and private key, as PEM.
    identity: str = dataclasses.field(repr=False)

    def to_bytes(self) -> bytes:
        document = {'version': VERSION, **dataclasses.asdict(self)}
        return json.dumps(document).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        document = json.loads(data)
        check_version(document, 'the boot data')
        return cls(
            box_id=document['box_id'],
            authority=document['authority'],
            identity=document['identity'],
        )


class Task(enum.StrEnum):
    SERVE = 'serve'
    #: Format a blank volume, unless the stack already opens on it.
    FORMAT = 'format'
    CHECK = 'check'
    ERASE = 'erase'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Volume:
    """What a box should do for one binding."""

    binding_id: str
    task: Task
    #: ``HOST:PORT`` for the relay to listen on.
    listen: str
    #: The back end, as storm-relay takes it.
    url: str
    initiator_name: str
    serial: str
    services: tuple[str, ...] = ()
    backend_secret: str | None = dataclasses.field(default=None, repr=False)
    #: The CHAP names and secrets that may log in.
    accounts: tuple[tuple[str, str], ...] = dataclasses.field(
        default=(), repr=False
    )
    #: Names the passphrase, if the stack needs one.
    key_ref: str | None = None
    #: The passphrase in hex. None tells the box to use the one it holds.
    key: str | None = dataclasses.field(default=None, repr=False)

    @property
    def digest(self) -> str:
        """A fingerprint that is the same with the key and without it."""
        # Empty fields are left out, so that a release which adds one agrees
        # with older ones about the volumes that do not use it.
        fields = {k: v for k, v in vars(self).items() if v and k != 'key'}
        text = json.dumps(fields, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    @property
    def lacks_key(self) -> bool:
        return self.key_ref is not None and self.key is None

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls(
            **{
                **data,
                # It names a directory in the box.
                'binding_id': str(uuid.UUID(data['binding_id'])),
                'task': Task(data['task']),
                'services': tuple(data['services']),
                'accounts': tuple(map(tuple, data['accounts'])),
            }
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Wanted:
    """A box's whole wanted state: a volume that is left out is stopped."""

    generation: int = 0
    volumes: tuple[Volume, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {'version': VERSION, **dataclasses.asdict(self)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        check_version(data, 'the wanted state')
        if len(data['volumes']) > MAX_VOLUMES:
            raise ValueError(f'a box serves at most {MAX_VOLUMES} volumes')
        return cls(
            generation=int(data['generation']),
            volumes=tuple(map(Volume.from_dict, data['volumes'])),
        )


class State(enum.StrEnum):
    #: At work on the task, with nothing to tell yet.
    PENDING = 'pending'
    SERVING = 'serving'
    #: Serving, but holding I/O because the storage is away.
    STALLED = 'stalled'
    #: The format, check or erase has succeeded.
    DONE = 'done'
    #: The task failed, and is being tried again.
    FAILING = 'failing'
    #: The format, check or erase was refused, and is not tried again.
    REFUSED = 'refused'
    #: No longer wanted, but its relay has not ended yet.
    STOPPING = 'stopping'


@dataclasses.dataclass(frozen=True, kw_only=True)
class VolumeStatus:
    binding_id: str
    #: Of the :class:`Volume` that ``state`` is about; None when stopping.
    digest: str | None
    state: State
    reason: str | None = None
    lacks_key: bool = False
    size: int | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Status:
    generation: int = 0
    volumes: tuple[VolumeStatus, ...] = ()

    def volume(self, binding_id: str) -> VolumeStatus | None:
        matches = (v for v in self.volumes if v.binding_id == binding_id)
        return next(matches, None)


@dataclasses.dataclass(frozen=True, kw_only=True)
class News:
    """The answer to a long poll."""

    #: Changes whenever the status does.
    status_tag: str
    #: Names these events. They are sent again until it is acknowledged.
    batch: str | None = None
    #: Pairs of a binding's id and a line that its relay wrote.
    events: tuple[tuple[str, str], ...] = ()
