"""A replicated volume in the simulation, and what its tenant can do."""

import datetime
import itertools
import types

from storm import db
from storm import model
from storm.model import replication
from storm.model import resources
from storm.tests.functional.conductor import faults

#: Seconds. Longer than anything that a test means to be brief.
REPLACE_AFTER = 120


def follow_clock(sim, monkeypatch):
    """Have the calendar move with the simulation's clock, and no other.

    So a run does not depend on the machine's speed. No two readings are equal,
    because records are listed in the order of their making.
    """
    start, date, readings = sim.now, model.now(), itertools.count(1)

    def now(zone):
        return date + datetime.timedelta(
            seconds=sim.now - start, microseconds=next(readings)
        )

    clock = types.SimpleNamespace(now=now)
    calendar = types.SimpleNamespace(datetime=clock, UTC=datetime.UTC)
    monkeypatch.setattr(resources, 'datetime', calendar)
    sim.conf.set_override('replace_after', REPLACE_AFTER, 'conductor')
    sim.conf.set_override('check_interval', 10, 'conductor')


class Replicated:
    def __init__(self, sim, *services, start=True):
        self.sim = sim
        self.chain = sim.create_chain(services=services or ('replicate',))
        self.volume = sim.add_disk()
        self.binding = sim.bind(self.chain, self.volume)
        self.splice = None
        if start:
            sim.settle()
            self.attach()
            self.heal()

    @property
    def record(self):
        return self.sim.get(db.bindings, self.binding)

    @property
    def replicas(self):
        return self.sim.get(db.replica_sets, self.binding)

    @property
    def health(self):
        return self.replicas and self.replicas.health

    def members(self, **filters):
        return self.sim.all(db.members, binding_id=self.binding, **filters)

    @property
    def original(self):
        return replication.original(self.members())

    @property
    def copies(self):
        return self.members(role=model.Role.COPY)

    @property
    def witnesses(self):
        return self.members(role=model.Role.WITNESS)

    def events(self, kind):
        return [e.details for e in self.sim.all(db.events, type=kind)]

    def attach(self):
        self.splice = self.sim.attach(self.volume)
        self.sim.run_until(
            lambda: self.sim.get(db.splices, self.splice).portal
        )
        self.work()

    def detach(self):
        self.sim.detach(self.splice)
        self.sim.run_until(lambda: not self.sim.all(db.splices))

    def write(self):
        attached = self.sim.all(db.splices, deleting=False)
        return bool(attached) and self.sim.boxes.write(self.binding)

    def work(self, rounds=3):
        """Let the conductor go on, while a host writes when it can."""
        for _ in range(rounds):
            self.write()
            self.sim.round()

    def until(self, condition):
        def done():
            self.write()
            return condition()

        self.sim.run_until(done)

    def is_settled(self):
        """Tell whether it has just the members that it should, all well."""
        if not self.sim.round():
            return False
        replicas, members = self.replicas, self.members()
        if replicas is None:
            return True
        good = [each for each in members if each.in_sync]
        rest = [each for each in members if each not in good]
        return (
            len(good) == 2 * replicas.copies
            and all(each.stage == 'active' for each in good)
            and all(each.role == 'original' for each in rest)
            and not any(each.unwanted for each in members)
            and len(self.sim.volumes.members()) == len(members) - 1
        )

    def heal(self):
        self.work(2)
        self.until(self.is_settled)

    def assert_healthy(self, copies):
        self.heal()
        faults.assert_online(self.sim, db.bindings, self.binding)
        faults.assert_online(self.sim, db.chains, self.chain)
        assert self.health == 'healthy'
        assert len(self.witnesses) == 1 + len(self.copies) == copies
        assert self.write()
        for each in (self.original, *self.copies):
            assert self.sim.stores.is_current(self.volume, each.volume_id)

    def cut(self, *names):
        """Take volumes or back ends away, and write without them."""
        self.sim.stores.down.update(names)
        self.work()

    def rotate_without(self, backend):
        """Change the key while a back end is away, and return the old one."""
        old = self.record.key_ref
        self.sim.stores.down.add(backend)
        self.sim.rotate(self.binding)
        self.until(lambda: self.record.rotation is None)
        return old

    def mend(self):
        self.sim.stores.down.clear()

    def crash(self):
        """Have the relay start again, from its records."""
        self.sim.boxes.reboot()
        self.work(4)

    def leave(self, disposition=None):
        if self.sim.all(db.splices):
            self.detach()
        options = {}
        if disposition == 'abandon':
            # As when the volume is deleted in Cinder.
            self.sim.condemned.add(self.volume)
            options['roles'] = ['service', 'member']
        self.sim.unbind(self.binding, disposition, **options)
        self.sim.run_until(lambda: self.record is None)

    def order(self, action, member=None):
        """Give an order about the copies, and tell whether it is taken."""
        path = f'members/{member.id}/{action}' if member else 'verification'
        reply = self.sim.call('POST', f'bindings/{self.binding}/{path}')
        taken = reply.status_code < 300
        if taken and action == 'choose':
            self.sim.stores.agreed[self.volume] = member.volume_id
        return taken
