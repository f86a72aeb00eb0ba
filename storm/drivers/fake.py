"""Drivers that keep their state in memory, for tests and benchmarks."""

import dataclasses
import ipaddress
import itertools
import threading
import uuid

from oslo_config import cfg

from storm.drivers import compute
from storm.drivers import errors
from storm.drivers import keys
from storm.drivers import network
from storm.drivers import volume
from storm.drivers.caller import Caller
from storm.drivers.volume import MemberSpec
from storm.model import steering


class FakeCompute(compute.ComputeDriver):
    def __init__(self, conf: cfg.ConfigOpts | None = None) -> None:
        self.servers: dict[str, compute.Server] = {}
        self.specs: dict[str, compute.BoxSpec] = {}
        #: The ids of images, by name.
        self.images: dict[str, str] = {}

    def find_image(
        self, project_id: str, name_or_id: str, caller: Caller | None
    ) -> str:
        for name, image_id in self.images.items():
            if name_or_id in (name, image_id):
                return image_id
        raise errors.NotFound(f'there is no image {name_or_id!r}')

    def find(self, box_id: str) -> compute.Server | None:
        return self.servers.get(box_id)

    def create(self, spec: compute.BoxSpec) -> None:
        self.specs[spec.box_id] = spec
        server = compute.Server(
            id=str(uuid.uuid4()), state=compute.State.RUNNING
        )
        self.servers.setdefault(spec.box_id, server)

    def start(self, box_id: str) -> None:
        self.set_state(box_id, compute.State.RUNNING)

    def delete(self, box_id: str) -> None:
        self.servers.pop(box_id, None)
        self.specs.pop(box_id, None)

    def set_state(
        self, box_id: str, state: compute.State, reason: str | None = None
    ) -> None:
        self.servers[box_id] = dataclasses.replace(
            self.servers[box_id], state=state, reason=reason
        )


class FakeNetwork(network.NetworkDriver):
    def __init__(self, conf: cfg.ConfigOpts | None = None) -> None:
        self.networks: dict[str, network.ChainNetwork] = {}
        self.ports: dict[str, dict[str, network.BoxPort]] = {}
        self._numbers = itertools.count(1)

    def find_network(self, chain_id: str) -> network.ChainNetwork | None:
        return self.networks.get(chain_id)

    def create_network(
        self, chain_id: str, project_id: str, gateway_host: str
    ) -> None:
        made = network.ChainNetwork(
            ingress=self._port(), egress=self._port(), uplink=self._port()
        )
        self.ports.setdefault(chain_id, {})
        self.networks[chain_id] = dataclasses.replace(
            self.networks.get(chain_id, made), hosts=frozenset({gateway_host})
        )

    def delete_network(self, chain_id: str) -> None:
        self.networks.pop(chain_id, None)
        self.ports.pop(chain_id, None)

    def find_port(self, chain_id: str, box_id: str) -> network.BoxPort | None:
        return self.ports.get(chain_id, {}).get(box_id)

    def create_port(self, chain_id: str, box_id: str) -> None:
        if chain_id not in self.networks:
            raise errors.DriverError(f'chain {chain_id} has no network')
        made = network.BoxPort(port=self._port(), interface=box_id[:8])
        self.ports[chain_id].setdefault(box_id, made)

    def delete_port(self, chain_id: str, box_id: str) -> None:
        self.ports.get(chain_id, {}).pop(box_id, None)

    def _port(self) -> steering.Port:
        # Loopback addresses, so that nothing sent to them leaves the host.
        address = ipaddress.IPv4Address('127.1.0.0') + next(self._numbers)
        return steering.Port(
            id=str(uuid.uuid4()),
            mac=(b'\2\0' + address.packed).hex(':'),
            address=str(address),
            prefix_length=8,
        )


@dataclasses.dataclass
class FakeDisk:
    project_id: str
    connection: volume.Connection
    volume: volume.Volume
    attached: bool = False
    chainable: bool = True
    #: The binding or conversion that has it.
    claimed_by: str | None = None
    #: What it is busy with, such as "being restored".
    busy: str | None = None
    backend: str = 'a'
    #: What it is a member for, until it is released.
    spec: MemberSpec | None = None
    #: Why it has failed, if it is a member.
    failure: str | None = None
    #: What was said of it when it was released.
    note: str | None = None
    #: The original from whose store it was released.
    kept_with: str | None = None
    mark: str | None = None


class FakeVolumes(volume.VolumeDriver):
    def __init__(self, conf: cfg.ConfigOpts | None = None) -> None:
        self.disks: dict[str, FakeDisk] = {}
        #: The ids of the volumes that have a snapshot or a backup.
        self.copied: set[str] = set()
        #: What is reading each volume, such as "a backup".
        self.copying: dict[str, str] = {}
        #: By the ids of volume and conversion.
        self.outcomes: dict[tuple[str, str], volume.Outcome] = {}
        self.receipts: dict[str, str] = {}
        #: By the volume's id and the tag.
        self.snapshots: dict[tuple[str, str], volume.Snapshot] = {}
        #: The tag of the snapshot from which each volume was made.
        self.restored: dict[str, str] = {}
        #: Where members can be made.
        self.backends = ['a', 'b', 'c']
        #: Why no member can be made or grown, such as a quota.
        self.refusal: str | None = None
        self._lock = threading.Lock()

    def add(self, project_id: str, name: str, size: int = 1 << 30) -> FakeDisk:
        volume_id = str(uuid.uuid4())
        connection = volume.Connection(
            host='127.0.0.1',
            port=3260,
            iqn=f'iqn.2026-01.test:{volume_id}',
            lun=1,
        )
        made = volume.Volume(id=volume_id, name=name, size=size)
        self.disks[volume_id] = FakeDisk(project_id, connection, made)
        return self.disks[volume_id]

    def find(
        self, project_id: str, name_or_id: str, *, plain: bool = False
    ) -> volume.Volume:
        matches = [
            disk
            for disk in list(self.disks.values())
            if disk.project_id == project_id
            and name_or_id in (disk.volume.id, disk.volume.name)
        ]
        if not matches:
            raise errors.NotFound(f'there is no volume {name_or_id!r}')
        if len(matches) > 1:
            raise errors.Refused(f'several volumes are named {name_or_id!r}')
        (disk,) = matches
        if disk.spec:
            raise errors.Refused(f'volume {name_or_id!r} is a member')
        if not (plain or disk.chainable):
            raise errors.Refused(f'volume {name_or_id!r} is not chainable')
        return dataclasses.replace(disk.volume, attached=disk.attached)

    def names(self, project_id: str) -> dict[str, str]:
        return {
            disk.volume.id: disk.volume.name
            for disk in list(self.disks.values())
            if disk.project_id == project_id
        }

    def exists(self, project_id: str, volume_id: str) -> bool:
        return volume_id in self.disks

    def has_copies(self, project_id: str, volume_id: str) -> bool:
        snapshotted = {each for each, _ in list(self.snapshots)}
        return volume_id in self.copied | snapshotted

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
    ) -> volume.Volume:
        disk = self.add(project_id, name, size)
        disk.chainable = chainable
        return disk.volume

    def delete(
        self, project_id: str, volume_id: str, caller: Caller | None = None
    ) -> None:
        self.disks.pop(volume_id, None)

    def connect(
        self, volume_id: str, binding_id: str, initiator: str
    ) -> volume.Connection | None:
        return self._claim(volume_id, binding_id)

    def disconnect(self, volume_id: str, binding_id: str) -> None:
        self._release(volume_id, binding_id)

    def attach_plain(
        self, volume_id: str, claim_id: str, initiator: str
    ) -> volume.Connection:
        return self._claim(volume_id, claim_id)

    def detach_plain(self, volume_id: str, claim_id: str) -> None:
        self._release(volume_id, claim_id)

    def copy_under_way(self, project_id: str, volume_id: str) -> str | None:
        return self.copying.get(volume_id)

    def holds_plain(self, volume_id: str, claim_id: str) -> bool:
        disk = self.disks.get(volume_id)
        return disk is not None and disk.claimed_by == claim_id

    def note_outcome(
        self, volume_id: str, conversion_id: str, outcome: volume.Outcome
    ) -> None:
        self.outcomes[volume_id, conversion_id] = outcome

    def find_outcome(
        self, volume_id: str, conversion_id: str
    ) -> volume.Outcome | None:
        return self.outcomes.get((volume_id, conversion_id))

    def note_receipt(self, volume_id: str, receipt: str) -> None:
        if volume_id in self.disks:
            self.receipts[volume_id] = receipt

    def find_receipt(self, volume_id: str) -> str | None:
        there = volume_id in self.disks
        return self.receipts.get(volume_id) if there else None

    def take_snapshot(
        self, project_id: str, volume_id: str, tag: str, still: volume.Still
    ) -> volume.Snapshot:
        self.find(project_id, volume_id)
        made = volume.Snapshot(id=str(uuid.uuid4()), ready=True)
        return self.snapshots.setdefault((volume_id, tag), made)

    def find_snapshot(
        self, project_id: str, volume_id: str, tag: str
    ) -> volume.Snapshot | None:
        return self.snapshots.get((volume_id, tag))

    def delete_snapshot(
        self, project_id: str, volume_id: str, tag: str
    ) -> None:
        self.snapshots.pop((volume_id, tag), None)

    def restore_snapshot(
        self,
        project_id: str,
        volume_id: str,
        tag: str,
        name: str,
        caller: Caller | None = None,
    ) -> volume.Volume:
        if (volume_id, tag) not in self.snapshots:
            raise errors.NotFound(f'there is no snapshot {tag!r}')
        made = self.add(project_id, name).volume
        self.restored[made.id] = tag
        return made

    def backend_of(self, volume_id: str) -> str:
        return self._require(volume_id).backend

    def members(self) -> dict[str, FakeDisk]:
        """Give the members by their tags."""
        disks = list(self.disks.values())
        return {disk.spec.tag: disk for disk in disks if disk.spec}

    def make_member(self, spec: volume.MemberSpec) -> volume.Member:
        if spec.tag not in self.members():
            is_lost = spec.original_id not in self.disks
            model = spec.like if is_lost and spec.like else spec.original_id
            original = self._require(model).volume
            if self.refusal:
                raise errors.Refused(self.refusal)
            name = spec.name(original.name)
            disk = self.add(spec.project_id, name, spec.size or original.size)
            disk.backend = spec.choose(self.backends)
            disk.spec, disk.claimed_by = spec, spec.tag
        return _member(self.members()[spec.tag])

    def find_member(self, tag: str) -> volume.Member | None:
        disk = self.members().get(tag)
        return _member(disk) if disk else None

    def list_members(
        self, project_id: str, original_id: str
    ) -> list[volume.Member]:
        return [
            _member(disk)
            for disk in self.members().values()
            if disk.spec and disk.spec.original_id == original_id
        ]

    def mark_member(self, tag: str, mark: str) -> None:
        if disk := self.members().get(tag):
            disk.mark = mark

    def connect_member(self, tag: str, initiator: str) -> volume.Connection:
        return self._claim(self._usable(tag).volume.id, tag)

    def grow_member(self, tag: str, size: int | None = None) -> bool:
        disk = self._usable(tag)
        assert disk.spec
        size = size or self._require(disk.spec.original_id).volume.size
        if disk.volume.size < size:
            if self.refusal:
                raise errors.Refused(self.refusal)
            disk.volume = dataclasses.replace(disk.volume, size=size)
        return True

    def release_member(self, tag: str, note: str) -> None:
        if disk := self._idle(tag):
            if disk.spec and disk.spec.role == 'member':
                disk.kept_with = disk.spec.original_id
            disk.spec, disk.claimed_by, disk.note = None, None, note

    def kept_with(
        self, project_id: str, volume_id: str
    ) -> list[volume.Volume]:
        own = self.disks.get(volume_id)
        stores = {volume_id, own and own.kept_with} - {None}
        return [
            disk.volume
            for disk in list(self.disks.values())
            if stores & {disk.kept_with, disk.volume.id}
            and disk.volume.id != volume_id
            and not disk.claimed_by
        ]

    def reclaim_member(
        self, spec: volume.MemberSpec, volume_id: str
    ) -> volume.Member:
        disk = self._require(volume_id)
        if disk.claimed_by != spec.tag:
            self._claim(volume_id, spec.tag)
            disk.spec = spec
            disk.mark = disk.note = disk.kept_with = None
        return _member(disk)

    def delete_member(self, tag: str) -> None:
        if disk := self._idle(tag):
            del self.disks[disk.volume.id]

    def _usable(self, tag: str) -> FakeDisk:
        disk = self.members().get(tag)
        if disk is None:
            raise errors.NotFound(f'there is no member {tag!r}')
        _member(disk).require_ready()
        return disk

    def _idle(self, tag: str) -> FakeDisk | None:
        disk = self.members().get(tag)
        if disk and disk.busy:
            raise errors.Busy(f'volume {disk.volume.id} is {disk.busy}')
        return disk

    def _require(self, volume_id: str) -> FakeDisk:
        disk = self.disks.get(volume_id)
        if disk is None:
            raise errors.NotFound(f'there is no volume {volume_id!r}')
        return disk

    def _claim(self, volume_id: str, claimant: str) -> volume.Connection:
        with self._lock:
            disk = self._require(volume_id)
            if disk.busy:
                raise errors.Busy(f'volume {volume_id} is {disk.busy}')
            if disk.attached or disk.claimed_by not in (None, claimant):
                raise errors.Refused(f'volume {volume_id} is in use')
            disk.claimed_by = claimant
            return disk.connection

    def _release(self, volume_id: str, claimant: str) -> None:
        with self._lock:
            disk = self.disks.get(volume_id)
            if disk and disk.claimed_by == claimant:
                disk.claimed_by = None


def _member(disk: FakeDisk) -> volume.Member:
    assert disk.spec
    state = volume.MemberState.READY
    if disk.failure:
        state = volume.MemberState.FAILED
    elif disk.busy == 'creating':
        state = volume.MemberState.CREATING
    return volume.Member(
        id=disk.volume.id,
        name=disk.volume.name,
        tag=disk.spec.tag,
        role=disk.spec.role,
        state=state,
        backend=disk.backend,
        reason=disk.failure,
        mark=disk.mark,
    )


class FakeKeys(keys.KeyDriver):
    """Set ``tenant_owned`` on one to make it as strict as Barbican."""

    def __init__(self, conf: cfg.ConfigOpts | None = None) -> None:
        #: By project and reference.
        self.passphrases: dict[tuple[str, str], bytes] = {}

    def store(
        self,
        project_id: str,
        tag: str,
        passphrase: bytes,
        caller: Caller | None = None,
        *,
        volume_id: str | None = None,
    ) -> str:
        self._check(project_id, caller)
        self.passphrases.setdefault((project_id, f'key-{tag}'), passphrase)
        return f'key-{tag}'

    def find(self, project_id: str, tag: str) -> str | None:
        key_ref = f'key-{tag}'
        return key_ref if (project_id, key_ref) in self.passphrases else None

    def fetch(self, project_id: str, key_ref: str) -> bytes:
        try:
            return self.passphrases[project_id, key_ref]
        except KeyError:
            raise errors.NotFound(f'there is no key {key_ref!r}') from None

    def delete(
        self, project_id: str, key_ref: str, caller: Caller | None = None
    ) -> None:
        self._check(project_id, caller)
        self.passphrases.pop((project_id, key_ref), None)

    def _check(self, project_id: str, caller: Caller | None) -> None:
        owner = caller is not None and caller.project_id == project_id
        if self.tenant_owned and not owner:
            raise errors.Refused('only its own project can change a key')
