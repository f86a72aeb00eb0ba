"""The list of an instance's volumes, and who has claimed each.

A volume has at most one claim: a binding's, a conversion's, a member's own, or
that of a direct attachment. It is exported only while it has one, and only to
the claimant. That is what keeps a bound volume from being reached around its
chain.
"""

from collections.abc import Iterator
import contextlib
import dataclasses
import errno
import os
import pathlib
import re
import secrets
from typing import Any, Self
import uuid

from oslo_utils import uuidutils

from storm.common import files
from storm.model import Role
from storm.model import errors
from storm.standalone import backends
from storm.standalone import records
from storm.standalone import urls
from storm.standalone.layout import Layout

MAX_VOLUMES = 1000
MAX_SIZE = 1 << 50
BLOCK_SIZE = 512

_NAME = re.compile(r'[A-Za-z0-9][A-Za-z0-9._-]{0,62}')
_LUKS_MAGIC = b'LUKS\xba\xbe'
_FORWARDER_PORTS = range(3261, 3261 + MAX_VOLUMES)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Claim:
    #: None for a direct attachment.
    binding_id: str | None
    #: Whether that id is a conversion's, of which this is the plain end.
    converting: bool = False
    #: The CHAP account of a file's export. The user also names the claim.
    user: str = dataclasses.field(
        default_factory=lambda: f'storm-{secrets.token_hex(8)}'
    )
    secret: str = dataclasses.field(
        default_factory=lambda: secrets.token_hex(8), repr=False
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Membership:
    """What makes a volume a copy, a witness or a member of another."""

    #: It is also the id in the volume's claim.
    tag: str
    role: str
    original_id: str
    #: The bytes that its export shows, and whether they are the original's.
    size: int
    whole: bool
    #: Whether its file has been made.
    made: bool = False
    mark: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Volume:
    id: str
    name: str
    #: Where an existing LUN is, and the port that forwards to it. A volume
    #: without them is a file.
    url: urls.Url | None = None
    forwarder_port: int | None = None
    claim: Claim | None = None
    #: The keys that bindings have used, newest first. The database knows them
    #: too, but the way to a key must outlive the database.
    kept_keys: tuple[str, ...] = ()
    #: How the import or export ended for which the volume was made.
    outcome: str | None = None
    #: Tells which orders to roll it back or to erase it are over.
    receipt: str | None = None
    member: Membership | None = None
    #: What a former member holds.
    note: str | None = None
    #: The original of the store with which a former member was kept.
    kept_with: str | None = None
    #: That of a file's export. A member has its original's.
    block_size: int = BLOCK_SIZE

    def to_dict(self) -> dict[str, Any]:
        data = dataclasses.asdict(self)
        if self.claim and not self.claim.converting:
            # An older daemon may still run, and knows no such field.
            del data['claim']['converting']
        newer = 'outcome', 'receipt', 'member', 'note', 'kept_with'
        for name in *newer, 'block_size':
            if data[name] == getattr(Volume, name):
                del data[name]
        return data

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        url, claim, member = data['url'], data['claim'], data.get('member')
        nested: dict[str, Any] = {
            'url': url and urls.Url(**url),
            'claim': claim and Claim(**claim),
            'member': member and Membership(**member),
            'kept_keys': tuple(data.get('kept_keys', ())),
        }
        return cls(**data | nested)

    @property
    def state(self) -> str:
        if self.member:
            return self.member.role
        if self.claim is None:
            return 'available'
        if self.claim.converting:
            return 'converting'
        return 'bound' if self.claim.binding_id else 'attached'

    @property
    def binding_id(self) -> str | None:
        bound = self.state == 'bound'
        return self.claim.binding_id if self.claim and bound else None

    def bound_error(self) -> errors.VolumeBound:
        return errors.VolumeBound(
            f'volume {self.name} is bound to a chain; remove it with '
            '"openstack storm chain remove volume" first, or if no chain '
            f'has it, run "storm-standalone detach {self.name}"'
        )

    def check_not_member(self) -> None:
        if self.member:
            raise errors.VolumeBound(
                f'volume {self.name} is a {self.member.role} of volume '
                f'{self.member.original_id}, and stays while that needs it; '
                f'if no chain has that, run "storm-standalone detach '
                f'{self.name}"'
            )

    def check_unclaimed(self) -> None:
        self.check_not_member()
        if self.state == 'bound':
            raise self.bound_error()
        if self.state == 'converting':
            raise errors.VolumeAttached(
                f'volume {self.name} is part of an import or export; wait '
                'for that, or end it with "openstack storm conversion '
                'delete", or if there is none, run "storm-standalone detach '
                f'{self.name}"'
            )
        if self.state == 'attached':
            raise errors.VolumeAttached(
                f'volume {self.name} is attached; run '
                f'"storm-standalone detach {self.name}" first'
            )


class Volumes:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._backends = backends.Backends(layout)
        self._records = records.Records(layout.state / 'volumes.json')
        #: Holds the room to rewrite the list on a full file system.
        self._reserve = layout.state / 'volumes.reserve'

    def path(self, volume: Volume) -> pathlib.Path:
        return self._layout.volumes / f'{volume.name}.img'

    def backend(self, volume: Volume) -> str:
        """Name the directory or the array that has a volume."""
        if volume.url:
            return f'iscsi:{volume.url.host}'
        return self._backends.holding(self.path(volume)).name

    def members_of(self, volume_id: str) -> list[Volume]:
        return [
            each
            for each in self.all()
            if each.member and each.member.original_id == volume_id
        ]

    def is_dispersed(self, volume: Volume) -> bool:
        members = self.members_of(volume.id)
        return any(each.state == Role.MEMBER for each in members)

    def kept_with(self, volume: Volume) -> list[Volume]:
        """List the rest of a store that has left its chain with its data."""
        originals = {volume.id, volume.kept_with or volume.id}
        return [
            each
            for each in self.all()
            if originals & {each.id, each.kept_with}
            and each.id != volume.id
            and each.state in ('available', 'attached')
        ]

    def size(self, volume: Volume) -> int | None:
        """Return the bytes in a volume, if they are known."""
        path = self.path(volume)
        return None if volume.url or not path.exists() else path.stat().st_size

    def key_files(self, volume: Volume) -> list[pathlib.Path]:
        """List the keys that were made or given for a volume, newest first."""
        return [self._layout.key(ref) for ref in self._key_refs(volume)]

    def is_encrypted(self, volume: Volume) -> bool:
        """Tell whether a chain's encrypted data may be on a volume."""
        if not self._key_refs(volume):
            return False
        try:
            with open(self.path(volume), 'rb') as file:
                return file.read(len(_LUKS_MAGIC)) == _LUKS_MAGIC
        except OSError:  # An existing LUN, for one, cannot be looked at.
            return True

    def describe(self, volume: Volume) -> dict[str, Any]:
        """Return what ``volume list`` shows, which holds no secret."""
        path = None if volume.url else self.path(volume)
        return {
            'name': volume.name,
            'id': volume.id,
            'size': self.size(volume),
            'state': volume.state,
            'encrypted': self.is_encrypted(volume),
            'key_files': list(map(str, self.key_files(volume))),
            'binding': volume.binding_id,
            'path': path and str(path),
            'url': volume.url and str(volume.url),
            'backend': self.backend(volume),
            'member_of': volume.member and volume.member.original_id,
            'note': volume.note,
            'kept_with': volume.kept_with,
        }

    def all(self) -> list[Volume]:
        found = map(Volume.from_dict, self._records.read().values())
        return sorted(found, key=lambda volume: volume.name)

    def get(self, name_or_id: str) -> Volume:
        for volume in self.all():
            if name_or_id in (volume.name, volume.id):
                return volume
        raise errors.NotFound(f'there is no volume {name_or_id!r}')

    def create(
        self, name: str, size: int, backend: str = backends.DEFAULT
    ) -> Volume:
        """Make a volume in a new, sparse file."""
        if not 0 < size <= MAX_SIZE or size % BLOCK_SIZE:
            raise errors.Invalid(
                f'a size must be a multiple of {BLOCK_SIZE} bytes, above '
                f'zero and at most {MAX_SIZE >> 50} PiB'
            )
        with self._new(name) as volume:
            place = self._backends.get(backend)
            self._backends.create_file(place, self.path(volume), size)
            return self._save_new_file(volume)

    def add_copy(
        self, name: str, copy: pathlib.Path, origin: Volume
    ) -> Volume:
        """Make a volume of a file that holds what another volume once did."""
        with self._new(name) as volume:
            try:
                os.link(copy, self.path(volume))
            except FileExistsError:
                raise backends.in_the_way(self.path(volume)) from None
            files.sync_directory(self._layout.volumes)
            return self._save_new_file(
                dataclasses.replace(
                    volume,
                    kept_keys=self._key_refs(origin),
                    block_size=origin.block_size,
                )
            )

    def add(self, name: str, url: urls.Url) -> Volume:
        """Make a volume of an existing LUN."""
        with self._new(name) as volume:
            others = self.all()
            for other in others:
                if other.url and other.url.is_same_lun(url):
                    raise errors.Duplicate(
                        f'that LUN is already volume {other.name}'
                    )
            taken = {other.forwarder_port for other in others}
            port = next(p for p in _FORWARDER_PORTS if p not in taken)
            volume = dataclasses.replace(volume, url=url, forwarder_port=port)
            self.save(volume)
            return volume

    def delete(self, name_or_id: str) -> None:
        """Destroy a file's data. An existing LUN is only forgotten."""
        with self.lock():
            volume = self.get(name_or_id)
            volume.check_unclaimed()
            self.destroy(volume)

    def destroy(self, volume: Volume) -> None:
        """Delete a volume, whoever has it. Hold the lock."""
        remaining = self._records.read()
        del remaining[volume.id]
        # The file goes first, to make room. If the entry then stays,
        # deleting again finishes the job.
        if volume.url is None:
            self._backends.delete_file(self.path(volume))
        self._shrink(remaining)

    def save(self, volume: Volume) -> None:
        """Add or change a volume's entry. Hold the lock."""
        self._write(self._with(volume))

    def claim(
        self, name_or_id: str, binding_id: str | None, converting: bool = False
    ) -> Volume:
        """Claim a volume for a binding, or with None to attach it directly."""
        with self.lock():
            volume = self.get(name_or_id)
            if volume.claim is None or volume.claim.binding_id != binding_id:
                if not (volume.member and volume.member.tag == binding_id):
                    volume.check_unclaimed()
                claim = Claim(binding_id=binding_id, converting=converting)
                volume = dataclasses.replace(volume, claim=claim)
                self.save(volume)
            return volume

    def release(self, name_or_id: str, binding_id: str | None) -> None:
        """End a claim, if it is this claimant's."""
        with self.lock():
            volume = self.get(name_or_id)
            if volume.claim and volume.claim.binding_id == binding_id:
                volume = dataclasses.replace(
                    volume, claim=None, kept_keys=self._key_refs(volume)
                )
                self._shrink(self._with(volume))

    def note_key(self, name_or_id: str, key_ref: str) -> None:
        """Add a key to those that are listed for a volume."""
        with self.lock():
            volume = self.get(name_or_id)
            known = self._key_refs(volume)
            if key_ref not in known:
                kept = (key_ref, *known)
                self.save(dataclasses.replace(volume, kept_keys=kept))

    def note_outcome(self, name_or_id: str, outcome: str) -> None:
        with self.lock():
            volume = dataclasses.replace(self.get(name_or_id), outcome=outcome)
            # A full disk is a common reason to cancel a copy.
            self._shrink(self._with(volume))

    def note_receipt(self, name_or_id: str, receipt: str) -> None:
        with self.lock():
            volume = dataclasses.replace(self.get(name_or_id), receipt=receipt)
            # The volume may be leaving to make room.
            self._shrink(self._with(volume))

    def lock(self) -> contextlib.AbstractContextManager[None]:
        """Hold off every change."""
        if not self._layout.state.is_dir():
            raise errors.NotFound(f'{self._layout.state} does not exist')
        return self._records.lock()

    def check_name(self, name: str) -> None:
        """Refuse a name that a new volume could not have."""
        if not _NAME.fullmatch(name) or uuidutils.is_uuid_like(name):
            raise errors.Invalid(
                f'{name!r} cannot name a volume: use up to 63 letters, '
                'digits, dots, dashes and underscores, begin with a letter '
                'or digit, and do not use a UUID'
            )
        names = [volume.name for volume in self.all()]
        if name in names:
            raise errors.Duplicate(f'volume {name} already exists')
        if len(names) >= MAX_VOLUMES:
            raise errors.LimitReached(
                f'an instance holds at most {MAX_VOLUMES} volumes'
            )

    @contextlib.contextmanager
    def _new(self, name: str) -> Iterator[Volume]:
        self._layout.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.lock():
            self.check_name(name)
            yield Volume(id=str(uuid.uuid4()), name=name)

    def _save_new_file(self, volume: Volume) -> Volume:
        try:
            self.save(volume)
        except OSError:
            if volume.id not in self._records.read():
                self._backends.delete_file(self.path(volume))
            raise
        return volume

    def _key_refs(self, volume: Volume) -> tuple[str, ...]:
        refs = volume.kept_keys
        # A binding's first key is named after it.
        if volume.binding_id and volume.binding_id not in refs:
            refs = (volume.binding_id, *refs)
        return tuple(ref for ref in refs if self._layout.key(ref).exists())

    def _with(self, volume: Volume) -> dict[str, Any]:
        return self._records.read() | {volume.id: volume.to_dict()}

    def _shrink(self, entries: dict[str, Any]) -> None:
        """Write a list that has hardly grown, even on a full disk."""
        try:
            self._write(entries)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            self._reserve.unlink(missing_ok=True)
            self._write(entries)

    def _write(self, entries: dict[str, Any]) -> None:
        self._records.write(entries)
        with contextlib.suppress(OSError), open(self._reserve, 'ab') as file:
            size = self._records.path.stat().st_size
            os.posix_fallocate(file.fileno(), 0, size)
