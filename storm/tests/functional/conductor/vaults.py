"""The simulation's ``dedup`` and ``disperse``: stores, members and versions.

A store is found by the labels on its members, as the real one is. What its
volumes hold is in ``Simulation.contents`` and ``Stores.data``, under the id of
the first volume or of a clone's handle.
"""

import collections
import dataclasses

from storm import model
from storm.model import store as store_options
from storm.rpc import box
from storm.rpc import box_client
from storm.rpc import box_clock
from storm.tests.functional.conductor import media
from storm.tests.functional.conductor.promises import promise

#: A rebuild or a retirement takes so many ticks.
REBUILD = 3
DONE = {'state': box.State.DONE}


def refused(reason):
    return {'state': box.State.REFUSED, 'reason': reason}


def failing(reason):
    return {'state': box.State.FAILING, 'reason': reason}


def services(volume):
    """Give the services of some orders that keep a store, by name."""
    parsed = map(model.Service.parse, volume.services)
    return {s.name: s for s in parsed if s.name in box.STORE_SERVICES}


def from_store_down(volume):
    names = [each.partition(',')[0] for each in volume.services]
    return tuple(names[names.index(next(iter(services(volume)))) :])


@dataclasses.dataclass
class Vault:
    """One store. A test may change the last five fields at will."""

    #: The id of the volume that it was last bound as.
    serial: str
    services: tuple[str, ...]
    parity: int
    #: How many ticks each is short of being in sync, by its volume's id.
    members: dict[str, int]
    #: Each comes after its parent only in :meth:`tree`.
    versions: dict[str, box.Version]
    #: What each snapshot holds: a medium, and the number of its last write.
    held: dict[str, tuple] = dataclasses.field(default_factory=dict)
    #: The id of each clone's handle.
    handles: dict[str, str] = dataclasses.field(default_factory=dict)
    opened: bool = False
    full: bool = False
    bytes_used: int = 0
    bytes_saved: int = 0
    #: What a verification finds.
    damaged_blocks: int = 0
    lost_blocks: int = 0

    @property
    def revision(self):
        return hash(tuple(self.versions.values())) % (1 << 53)

    def tree(self, parent=None):
        for each in self.versions.values():
            if each.parent == parent:
                yield each
                yield from self.tree(each.name)

    def change(self, name, **changes):
        self.versions[name] = dataclasses.replace(
            self.versions[name], **changes
        )

    def grow(self, name, size):
        self.change(name, size=max(size, self.versions[name].size))

    def branch(self, name, kind, origin):
        """Make a snapshot or a clone, or say why not."""
        source = self.versions.get(origin)
        if source is None or source.kind is kind:
            return f"the store has no version '{origin}' of that kind"
        if self.full or len(self.versions) == box.MAX_VERSIONS:
            return 'the store is full'
        snapshot = kind is box.VersionKind.SNAPSHOT
        self.versions[name] = box.Version(
            name=name,
            kind=kind,
            parent=source.parent if snapshot else origin,
            origin=origin,
            time_ms=box_clock.now(),
            size=source.size,
        )
        if snapshot:
            self.change(origin, parent=name)
        return None

    def delete(self, name):
        gone = self.versions.pop(name, None)
        self.held.pop(name, None)
        self.handles.pop(name, None)
        for each in list(self.versions.values()):
            if each.parent == name:
                self.change(each.name, parent=gone.parent)
            if each.origin == name:
                self.change(each.name, origin=None)


class Vaults:
    """All stores, and the work on them that outlasts a relay."""

    def __init__(self, simulation):
        self._simulation = simulation
        #: The store that each volume belongs to, or did before it retired.
        self.labels = {}
        #: What a measurement finds.
        self.leakage = box.Leakage(
            members=1,
            rows=(
                box.Leak(captured=1, blocks_ppb=10**9, worst_blocks_ppb=10**9),
            ),
        )

    def of(self, volume_id):
        return self.labels.get(volume_id)

    def first_of(self, handle):
        """Give the id of the volume whose store has a handle's data."""
        vaults = self.labels.values()
        found = (v.serial for v in vaults if handle in v.handles.values())
        return next(found, None)

    def find(self, volume, reached):
        """Return the store on the members that a relay reaches, if any."""
        found = (self.of(name) for name in reached)
        vault = next(filter(None, found), None)
        content = self._simulation.contents.get(volume.serial)
        formatted = isinstance(content, media.Luks | media.Stored)
        if vault is None and formatted and not volume.dispersal:
            # Cinder has copied it.
            vault = self._make(volume, reached)
            vault.opened = True
        return vault

    def open(self, vault, volume):
        """Let the store's first volume go by the id that it is bound as."""
        simulation, old, new = self._simulation, vault.serial, volume.serial
        data = simulation.stores
        for table in simulation.contents, data.data, data.latest:
            if old != new and old in table:
                table[new] = table.pop(old)
        vault.serial = new

    def format(self, volume, reached):
        contents = self._simulation.contents
        if vault := self.find(volume, reached):
            ours = volume.key_ref or not vault.opened
            whole = vault.members.keys() == reached.keys()
            return None if ours and whole else refused('not blank')
        if any(name in contents for name in reached):
            return refused('not blank')
        self._make(volume, reached)
        if not volume.key_ref:
            self._simulation.boxes.formats += 1
            contents[volume.serial] = media.Stored()
        return None

    def erase(self, vault):
        promise(vault.serial in self._simulation.condemned, 'erase is asked')
        self.labels = {k: v for k, v in self.labels.items() if v is not vault}

    def snapshot(self, vault, name, origin):
        if name in vault.versions:
            if vault.versions[name].origin != origin:
                raise box_client.Refused(f"there is a '{name}' already")
            return vault.versions[name]
        if why := vault.branch(name, box.VersionKind.SNAPSHOT, origin):
            raise box_client.Refused(why)
        serial = vault.handles.get(origin, vault.serial)
        medium = self._simulation.contents[serial]
        if isinstance(medium, media.Luks) and 'dedup' in vault.services:
            # Below dedup, all versions have the one header.
            medium = media.Stored(medium.data, medium.used)
        number = self._simulation.stores.latest.get(serial, 0)
        vault.held[name] = dataclasses.replace(medium), number
        return vault.versions[name]

    def clone(self, vault, volume):
        name, snapshot = volume.binding_id, volume.clone.snapshot
        if name not in vault.versions:
            if why := vault.branch(name, box.VersionKind.VOLUME, snapshot):
                return refused(why)
            vault.handles[name] = volume.serial
            self._restore(vault, snapshot, volume.serial)
        return DONE

    def follow(self, vault, volume):
        """Let a clone go by the id of the handle that it has now."""
        name, data = volume.binding_id, self._simulation.stores
        old = vault.handles.get(name, volume.serial)
        for table in self._simulation.contents, data.data, data.latest:
            if old != volume.serial and old in table:
                table[volume.serial] = table.pop(old)
        vault.handles[name] = volume.serial

    def roll_back(self, vault, name, volume):
        order, version = volume.rollback, vault.versions.get(name)
        if version and version.generation == order.generation:
            return DONE
        if version is None or order.snapshot not in vault.held:
            return refused('the store has no such version')
        if order.generation != version.generation + 1:
            return refused(f'the next generation is not {order.generation}')
        vault.change(name, parent=order.snapshot, generation=order.generation)
        vault.grow(name, vault.versions[order.snapshot].size)
        self._restore(vault, order.snapshot, volume.serial)
        return DONE

    def check(self):
        """Only a test, or the tenant, takes away what a store needs."""
        simulation = self._simulation
        there = simulation.volumes.disks.keys() | simulation.stores.destroyed
        keys = set(simulation.keys.passphrases.values())
        for vault in self.labels.values():
            given_up = simulation.condemned | simulation.key_lost
            if vault.serial in given_up or vault.serial not in there:
                continue
            if vault.opened:
                promise(vault.members.keys() <= there, 'no member is deleted')
            for medium, _ in vault.held.values():
                if isinstance(medium, media.Luks):
                    opens = keys.intersection(medium.slots)
                    promise(opens, "no snapshot's key is lost")

    def _make(self, volume, reached):
        kept = services(volume)
        options = dict(kept['disperse'].options) if volume.dispersal else {}
        first = box.Version(
            name=box.FIRST_VERSION,
            kind=box.VersionKind.VOLUME,
            time_ms=box_clock.now(),
            size=wanted_size(volume, reached),
        )
        vault = Vault(
            serial=volume.serial,
            services=tuple(kept),
            parity=int(options.get('parity', 0)),
            members=dict.fromkeys(reached, 0),
            versions={first.name: first},
        )
        self.labels |= dict.fromkeys(reached, vault)
        return vault

    def _restore(self, vault, snapshot, serial):
        simulation = self._simulation
        medium, number = vault.held[snapshot]
        medium = dataclasses.replace(medium)
        present = simulation.contents.get(serial)
        if isinstance(present, media.Luks) and 'dedup' in vault.services:
            medium = dataclasses.replace(present, data=medium.data)
        simulation.contents[serial] = medium
        simulation.imported.pop(serial, None)
        if serial != vault.serial:
            # The first volume's copies, if it has any, all get the rollback.
            data = simulation.stores
            data.data[serial] = data.latest[serial] = number


def wanted_size(volume, reached):
    """Give ``size=``, or else that of the smallest member."""
    top = next(iter(services(volume).values()))
    smallest = min(disk.volume.size for disk in reached.values())
    return store_options.option_bytes(top, 'size') or smallest


class Keeper:
    """One run of a relay with a store."""

    def __init__(self, vaults, simulation, vault, line):
        self.vault, self.line = vault, line
        self._vaults, self._simulation = vaults, simulation
        self._emptied = collections.Counter()
        self._verification = self._rebuilt = None
        self._measurements = set()
        self._rescanned = None

    def can_read(self, reached):
        members = self.vault.members
        whole = [name for name in reached if members.get(name) == 0]
        return len(members) - len(whole) <= self.vault.parity

    def can_write(self, reached):
        present = self.vault.members.keys() & reached.keys()
        return self.can_read(reached) and len(present) > self.vault.parity

    def measure(self, measurement):
        """A measurement has ended when it is asked for again."""
        ended = measurement in self._measurements
        self._measurements.add(measurement)
        return self._vaults.leakage if ended else None

    def tick(self, volume, reached):
        """Do a little work, as a relay that serves does."""
        vault = self.vault
        vault.opened = True
        if volume.dispersal:
            self._obey(volume.dispersal)
            self._tend(volume.dispersal, reached)
        if not self.can_write(reached):
            return
        if volume.rescans != self._rescanned and (
            vault.members.keys() <= reached.keys()
        ):
            self._rescanned = volume.rescans
            members = {name: reached[name] for name in vault.members}
            vault.grow(box.FIRST_VERSION, wanted_size(volume, members))

    def report(self, volume, reached, exports):
        vault = self.vault
        health, reason = box.Health.HEALTHY, None
        dispersal = volume.dispersal and self._dispersal(volume, reached)
        if dispersal:
            health, reason = dispersal.health, dispersal.reason
        if vault.full and health is box.Health.HEALTHY:
            health, reason = box.Health.DEGRADED, 'the store is full'
        first = vault.versions[box.FIRST_VERSION]
        capacity = first.size * (len(vault.members) - vault.parity)
        store = box.StoreStatus(
            services=vault.services,
            health=health,
            reason=reason,
            full=vault.full,
            bytes_capacity=capacity,
            bytes_used=capacity if vault.full else vault.bytes_used,
            bytes_mapped=vault.bytes_used + vault.bytes_saved,
            bytes_saved=vault.bytes_saved,
            revision=vault.revision,
            version_count=len(vault.versions),
            generation=first.generation,
            exports=exports,
        )
        return {'store': store, 'dispersal': dispersal}

    def _obey(self, orders):
        order, run = orders.rebuild, self._verification
        if order and order.id != (self._rebuilt or [None])[0]:
            known = order.copy in _names(orders)
            self._rebuilt = order.id, None if known else 'no such member'
            if known and order.copy not in self.vault.members:
                self._vaults.labels[order.copy] = self.vault
        if run and run.state is box.VerifyState.RUNNING:
            self._verification = dataclasses.replace(
                run,
                state=box.VerifyState.DONE,
                bytes_done=run.bytes_total,
                differences=self.vault.damaged_blocks,
                lost_blocks=self.vault.lost_blocks,
            )
        elif orders.verify and not (run and run.id == orders.verify):
            self._verification = box.Verification(
                id=orders.verify,
                state=box.VerifyState.RUNNING,
                bytes_total=REBUILD,
            )

    def _tend(self, orders, reached):
        members = self.vault.members
        if not self.can_read(reached):
            return
        for name in reached.keys() & members.keys():
            members[name] = max(members[name] - 1, 0)
        for name in reached:
            if name not in (*members, *orders.retired):
                self._join(name, orders)
        staying = [n for n in reached if n in members.keys() - orders.retired]
        leaving = [name for name in orders.retired if name in members]
        rest = len(members) - len(leaving)
        quorum = max(rest - self.vault.parity, self.vault.parity + 1)
        for name in leaving if len(staying) >= quorum else ():
            self._emptied[name] += 1
            if self._emptied[name] >= REBUILD:
                del members[name]

    def _join(self, name, orders):
        if self._is_foreign(name):
            return
        members = self.vault.members
        left_out = [each for each in members if each not in _names(orders)]
        if left_out:
            del members[left_out[0]]
        members[name] = REBUILD if left_out else 0
        self._vaults.labels[name] = self.vault

    def _is_foreign(self, name):
        label = self._vaults.of(name)
        if label is None:
            return name in self._simulation.contents
        return label is not self.vault

    def _dispersal(self, volume, reached):
        orders, members = volume.dispersal, self.vault.members
        names = dict.fromkeys([*_names(orders), *members, *orders.retired])
        said = tuple(self._member(name, orders, reached) for name in names)
        health = box.Health.HEALTHY
        if not self.can_write(reached):
            health = box.Health.STALLED
        elif any(each.state in ('failed', 'rebuilding') for each in said):
            health = box.Health.DEGRADED
        leaving = members.keys() & set(orders.retired)
        answered, error = self._rebuilt or (None, None)
        return box.DispersalStatus(
            health=health,
            reason=None if health == 'healthy' else 'members are away',
            parity=self.vault.parity,
            bytes_to_move=sum(members.values())
            + sum(REBUILD - self._emptied[name] for name in leaving),
            members=said,
            verification=self._verification,
            rebuild_answered=answered,
            rebuild_error=error,
        )

    def _member(self, name, orders, reached):
        state, reason = box.CopyState.FAILED, None
        left = self.vault.members.get(name)
        if left is None and name in orders.retired:
            state = box.CopyState.RETIRED
        elif name not in reached:
            reason = 'it does not answer'
        elif left is None:
            foreign = self._is_foreign(name)
            reason = 'it holds other data' if foreign else 'it cannot join'
        else:
            state = box.CopyState('rebuilding' if left else 'in-sync')
        return box.MemberStatus(
            name=name,
            state=state,
            reason=reason,
            retiring=name in orders.retired,
            connected=name in reached,
            size=reached[name].volume.size if name in reached else 0,
        )


def _names(orders):
    return [orders.name, *(each.name for each in orders.members)]
