"""The simulation's ``replicate``: records on witnesses, and copies that age.

A volume's data is one number, which each write raises. A relay goes by the
records alone, as the real one does, so a conductor that gives it the wrong
members, or repeats a choice, has it serve a number that is not the latest.
"""

import collections
import dataclasses
import itertools

from storm.rpc import box
from storm.tests.functional.conductor.promises import promise

#: A rebuild takes so many ticks.
REBUILD = 3


@dataclasses.dataclass(frozen=True)
class Record:
    #: The term, which each opening raises, and the number within it.
    version: tuple[int, int]
    voters: frozenset[str]
    copies: frozenset[str]
    current: frozenset[str]


def command_line(volume):
    """Give the part of some orders that takes a new relay to change."""
    members = volume.roster and dataclasses.replace(
        volume.roster, verify=None, rebuild=None
    )
    log = volume.log and volume.log.url
    return volume.task, volume.url, volume.services, members, log


class Stores:
    """What lies on the volumes, and which of them can be reached."""

    def __init__(self, simulation):
        self._simulation = simulation
        self._numbers = itertools.count(1)
        #: The data on each volume that is not blank.
        self.data = {}
        #: What was last acknowledged, by the id of the original.
        self.latest = {}
        #: By the id of the witness.
        self.records = {}
        #: The back ends and the volumes that do not answer.
        self.down = set()
        #: The disks that a test has taken away, by their ids.
        self.destroyed = {}
        #: The copy that the tenant has agreed to go back to, by the original.
        self.agreed = {}
        #: What a verification finds.
        self.differences = ()
        #: Why the relay will not touch these copies.
        self.shunned = {}
        #: A copy whose landmarks keep a relay from opening.
        self.altered = None
        self.openings = collections.Counter()
        self._formatted_logs = set()

    def disk(self, volume_id):
        disks = self._simulation.volumes.disks
        return disks.get(volume_id) or self.destroyed.get(volume_id)

    def reach(self, volume_id):
        disk = self._simulation.volumes.disks.get(volume_id)
        away = disk is None or self.down & {volume_id, disk.backend}
        return None if away else disk

    def destroy(self, volume_id):
        disks = self._simulation.volumes.disks
        self.destroyed[volume_id] = disks.pop(volume_id)

    def write(self, original, copies):
        number = next(self._numbers)
        for name in copies:
            self.check_current(original, name)
            self.data[name] = number
        self.latest[original] = number
        return True

    def write_back(self, original, log):
        """The write stays in the log until an order to drain that."""
        self.data[log] = self.latest[original] = next(self._numbers)
        return True

    def use_log(self, volume):
        original, log = volume.serial, volume.log.name
        if volume.log.fresh:
            self._formatted_logs.add(log)
        promise(log in self._formatted_logs, 'a log is formatted')
        self.check_current(original, log if log in self.data else original)
        if volume.task is box.Task.DRAIN:
            promise(not volume.accounts, 'nobody writes during a drain')
            if log in self.data:
                self.data[original] = self.data.pop(log)
        elif not self._simulation.restored:
            promise(self.disk(log).mark == 'open', 'a log in use is marked')

    def overwrite(self, original):
        """Write an original as Cinder does, behind any relay's back."""
        self.data[original] = self.latest[original] = next(self._numbers)

    def is_current(self, original, name):
        return self.data.get(name, 0) == self.latest.get(original, 0)

    def check_current(self, original, name):
        promise(self.is_current(original, name), 'no stale copy is served')

    def check_alone(self, original):
        if original not in self._simulation.condemned:
            self.check_current(original, original)

    def check(self):
        """Only a test, or the tenant, takes away the last current copy."""
        disks = [*self._simulation.volumes.disks, *self.destroyed]
        for original in self.latest.keys() - self._simulation.condemned:
            kept = any(self.is_current(original, each) for each in disks)
            deleted = original not in disks
            promise(kept or deleted, 'no acknowledged write is lost')

    def choose(self, volume, reached):
        orders = volume.replication
        witnesses = {each.name for each in orders.witnesses}
        copies = {orders.name, *(each.name for each in orders.replicas)}
        copies -= set(orders.retired)
        unreached = tuple(sorted((witnesses | copies) - reached.keys()))
        if set(unreached) & {orders.choice, *witnesses}:
            return {
                'state': box.State.FAILING,
                'reason': 'a member cannot be reached',
                'unreached': unreached,
            }
        original = volume.serial
        if self.agreed.get(original) == orders.choice:
            self.latest[original] = self.data.get(orders.choice, 0)
        self.check_current(original, orders.choice)
        held = (self.records.get(name) for name in witnesses)
        term = max((each.version[0] for each in held if each), default=0)
        record = Record(
            (term + 1, 0),
            frozenset(witnesses),
            frozenset(copies),
            frozenset([orders.choice]),
        )
        self.records |= dict.fromkeys(witnesses, record)
        return {'state': box.State.DONE, 'unreached': unreached}


class Mirror:
    """One run of a relay."""

    def __init__(self, stores, volume):
        self.line = command_line(volume)
        self.differences = ()
        self._stores = stores
        self._orders = orders = volume.replication
        self._original = volume.serial
        self._partial = 'only=' in volume.services[-1]
        self._copies = [orders.name, *(m.name for m in orders.replicas)]
        self._witnesses = [each.name for each in orders.witnesses]
        self._record = None
        self._progress = collections.Counter()
        self._verification = self._rebuilt = None
        self._rescanned = 0

    def open(self, reached):
        """Return the outcome of a relay that will not, or else None."""
        held = {
            name: self._stores.records[name]
            for name in self._witnesses
            if name in reached and name in self._stores.records
        }
        newest = max(held.values(), key=lambda r: r.version, default=None)
        doubt = None
        if not newest or 2 * len(newest.voters & {*held}) <= len(
            newest.voters
        ):
            doubt = box.Doubt.UNPROVEN, 'cannot tell which copy is current'
        elif not self._sources(newest, reached):
            doubt = box.Doubt.UNREACHABLE, 'no current copy can be reached'
        elif self._stores.altered in reached:
            why = f'{self._stores.altered}: it was altered; --choose NAME'
            doubt = box.Doubt.UNPROVEN, f'cannot tell: {why}'
        if doubt:
            failing = {'state': box.State.FAILING}
            return failing | {'doubt': doubt[0], 'reason': doubt[1]}
        self._record = newest
        self._save(reached, version=(newest.version[0] + 1, 0))
        self._stores.agreed.pop(self._original, None)
        self._stores.openings[self._original] += 1
        return None

    def disk(self, reached):
        """Give the original's disk, lost or not, unless I/O has to wait."""
        if self._stalled(reached):
            return None
        return self._stores.disk(self._original)

    def write(self, reached):
        if self._stalled(reached):
            return False
        self._drop(reached)
        return self._stores.write(self._original, self._record.current)

    def tick(self, volume, reached):
        """Do a little work, and give the relay's part of the outcome."""
        self._orders = volume.replication
        if self._stalled(reached):
            status = self._status(reached, box.Health.STALLED)
            stalled = {'state': box.State.STALLED, 'reason': status.reason}
            return stalled | {'replication': status}
        self._drop(reached)
        self._obey(reached)
        self._repair(reached)
        for name in self._record.current:
            self._stores.check_current(self._original, name)
        if volume.rescans > self._rescanned:
            self._rescanned = volume.rescans
            sizes = {reached[n].volume.size for n in self._record.current}
            promise(len(sizes) == 1, 'the copies grow before the relay looks')
        return {'replication': self._status(reached, None)}

    def _sources(self, record, reached):
        whole = [self._original] if self._partial else self._copies
        return [n for n in whole if n in record.current and n in reached]

    def _stalled(self, reached):
        voters = self._record.voters
        outvoted = 2 * len(voters & reached.keys()) < len(voters)
        return outvoted or not self._sources(self._record, reached)

    def _save(self, reached, **changes):
        term, number = self._record.version
        changes = {'version': (term, number + 1), **changes}
        self._record = dataclasses.replace(self._record, **changes)
        for name in self._witnesses:
            if name in reached:
                self._stores.records[name] = self._record

    def _drop(self, reached):
        record, retired = self._record, set(self._orders.retired)
        present = {name for name in self._witnesses if name in reached}
        usable = reached.keys() - self._stores.shunned.keys()
        current = record.current & usable
        if set(self._sources(record, reached)) - retired:
            current -= retired
        self._save(
            reached,
            voters=frozenset(present - retired or present & record.voters),
            current=current,
            copies=record.copies - (retired - current),
        )

    def _obey(self, reached):
        order, record = self._orders.rebuild, self._record
        if order and order.id != (self._rebuilt or [None])[0]:
            last = record.current == {order.copy}
            self._rebuilt = order.id, 'it is the last' if last else None
            if not last:
                self._save(
                    reached,
                    copies=record.copies | {order.copy},
                    current=record.current - {order.copy},
                )
        run, wanted = self._verification, self._orders.verify
        if run and run.state is box.VerifyState.RUNNING:
            self.differences = self._stores.differences
            self._verification = dataclasses.replace(
                run,
                state=box.VerifyState.DONE,
                bytes_done=run.bytes_total,
                differences=len(self.differences),
            )
        elif wanted and not (run and run.id == wanted):
            self._verification = box.Verification(
                id=wanted, state=box.VerifyState.RUNNING, bytes_total=REBUILD
            )

    def _repair(self, reached):
        stores = self._stores
        for name in self._copies:
            record = self._record
            if name in record.current or not self._fillable(name, reached):
                self._progress.pop(name, None)
                continue
            self._progress[name] += 1
            self._save(reached, copies=record.copies | {name})
            stores.data[name] = -1
            if self._progress[name] >= REBUILD:
                source = self._sources(record, reached)[0]
                stores.data[name] = stores.data.get(source, 0)
                self._save(reached, current=record.current | {name})

    def _fillable(self, name, reached):
        known = name in self._record.copies or name not in self._stores.data
        barred = name in self._orders.retired or name in self._stores.shunned
        return name in reached and known and not barred

    def _status(self, reached, health):
        record, retired = self._record, self._orders.retired
        witnesses = dict.fromkeys([*self._witnesses, *sorted(record.voters)])
        names = dict.fromkeys(
            [*self._copies, *sorted(record.copies), *retired]
        )
        copies = [self._copy(n, reached) for n in names if n not in witnesses]
        votes = [self._witness(name, reached) for name in witnesses]
        fine = 'in-sync', 'voting', 'retired'
        if all(each.state in fine for each in (*copies, *votes)):
            health = health or box.Health.HEALTHY
        answered, error = self._rebuilt or (None, None)
        return box.ReplicationStatus(
            health=health or box.Health.DEGRADED,
            reason=None if health == 'healthy' else 'members are away',
            copies=tuple(copies),
            witnesses=tuple(votes),
            verification=self._verification,
            rebuild_answered=answered,
            rebuild_error=error,
        )

    def _copy(self, name, reached):
        state, reason = box.CopyState.FAILED, None
        if name in self._record.current:
            state = box.CopyState.IN_SYNC
        elif name in self._orders.retired and name not in self._record.copies:
            state = box.CopyState.RETIRED
        elif self._fillable(name, reached):
            state = box.CopyState.REBUILDING
        else:
            reason = self._stores.shunned.get(name, 'it does not answer')
        left = REBUILD - self._progress[name] if state == 'rebuilding' else 0
        return box.CopyStatus(
            name=name,
            state=state,
            reason=reason,
            partial=self._partial and name != self._original,
            connected=name in reached,
            bytes_left=left,
            bytes_total=REBUILD if left else 0,
        )

    def _witness(self, name, reached):
        state = box.WitnessState.FAILED
        if name in self._record.voters:
            state = box.WitnessState.VOTING if name in reached else state
        elif name in self._orders.retired:
            state = box.WitnessState.RETIRED
        return box.WitnessStatus(name=name, state=state)
