"""Whatever a tenant does with a store, and whatever fails, no data changes."""

import itertools
import random

import pytest

from storm import db
from storm.rpc import box_client
from storm.tests.functional.conductor import branched
from storm.tests.functional.conductor import faults


class Tenant:
    """Each public method is something to try; the API may refuse it."""

    def __init__(self, sim, dice, services):
        self.sim, self.dice = sim, dice
        self.store = branched.Branched(sim, services)
        #: What each volume must hold, and each snapshot that was asked for.
        self.holds = {}
        self._numbers = itertools.count()
        self.write(self.store.first)

    def write(self, binding):
        record = self.store.record(binding)
        taking = self.sim.all(db.snapshots, state='creating')
        resting = not (record.rollback_snapshot_id or record.deleting)
        if resting and not taking and self.sim.boxes.write(binding):
            self.check(binding)
            self.holds[binding] = f'{next(self._numbers):03}'
            self.store.write(binding, self.holds[binding])

    def snapshot(self, binding):
        if made := self.store.ask_snapshot(binding).json.get('snapshot'):
            self.holds[made['id']] = self.holds[binding]

    def clone(self, binding):
        if source := self._some_snapshot():
            if made := self.store.ask_clone(source):
                self.holds[made] = self.holds[source]

    def roll_back(self, binding):
        if target := self._some_snapshot():
            reply = self.store.ask_rollback(target, binding_id=binding)
            if reply.status_code == 202:
                self.holds[binding] = self.holds[target]

    def delete(self, binding):
        if snapshot := self._some_snapshot():
            self.sim.request('DELETE', f'snapshots/{snapshot}')

    def rotate(self, binding):
        self.sim.rotate(binding, check=False)

    def remove(self, binding):
        if binding != self.store.first:
            self.sim.unbind(binding, 'destroy')

    def reboot(self, binding):
        self.sim.boxes.reboot()

    def check(self, binding):
        if binding in self.holds:
            assert self.store.read(binding) == self.holds[binding]

    def _some_snapshot(self):
        found = self.sim.all(db.snapshots)
        return self.dice.choice(found).id if found else None


WEIGHTS = {
    Tenant.write: 6,
    Tenant.snapshot: 5,
    Tenant.clone: 2,
    Tenant.roll_back: 4,
    Tenant.delete: 2,
    Tenant.rotate: 2,
    Tenant.remove: 1,
    Tenant.reboot: 1,
}


LONG = [pytest.param(n, 50, marks=pytest.mark.thorough) for n in range(1, 9)]


@pytest.mark.parametrize(('seed', 'moves'), [(0, 18), *LONG])
def test_a_random_history(cloud, seed, moves):
    sim, dice = cloud, random.Random(seed)
    services = branched.SQUEEZE if seed % 3 == 2 else branched.SCATTER
    tenant = Tenant(sim, dice, services)

    def fault(name):
        if dice.random() < 0.01:
            sim.kill()
        if name.startswith('boxes.') and dice.random() < 0.03:
            raise box_client.BoxError('a passing fault')

    sim.hook, sim.boxes.prompt = fault, False
    for move in dice.choices(list(WEIGHTS), WEIGHTS.values(), k=moves):
        move(tenant, dice.choice(sim.all(db.bindings)).id)
        sim.prune()
        for _ in range(dice.choice([0, 1, 2, 5])):
            sim.round()
    sim.hook = None
    store = tenant.store
    store.work(10)
    bindings, snapshots = sim.all(db.bindings), sim.all(db.snapshots)
    for each in bindings:
        store.rest(each.id)
        tenant.check(each.id)
    for each in snapshots:
        assert not each.found
        assert store.vault.held[each.id][0].data == tenant.holds[each.id]
    assert store.versions == {e.id for e in (*bindings[1:], *snapshots)}
    store.remove_everything()


@pytest.mark.thorough
@pytest.mark.parametrize('order', ['clone', 'rollback', 'snapshot'])
def test_a_clone_can_be_destroyed_after_a_kill_anywhere(sim, order):
    store = branched.Branched(sim)
    root = store.snapshot(store.first)
    for number in itertools.count():
        clone = store.ask_clone(root)
        if order != 'clone':
            store.rest(clone)
        if order == 'rollback':
            store.ask_rollback(root, binding_id=clone)
        elif order == 'snapshot':
            store.ask_snapshot(clone)
        killed = faults.at_effect(sim, number, sim.kill)
        for _ in range(12):
            if not killed:
                sim.round()
        sim.hook = None
        store.remove(clone)
        store.work()
        assert store.versions == {root}
        assert len(sim.all(db.snapshots)) == len(sim.keys.passphrases) == 1
        if not killed:
            return
