"""Pruning takes no key that is needed, and in the end takes them all.

The simulation checks after each round that every volume and snapshot opens.
"""

import random

import pytest

from storm import db
from storm.tests.functional.conductor.agents import Luks


class Tenant:
    """Each method is something to try; the API may refuse it."""

    def __init__(self, sim, rng):
        self.sim, self.rng = sim, rng
        self.chain = sim.create_chain()
        sim.bind(self.chain, sim.add_disk())
        sim.settle()

    def binding(self, volume):
        return next(iter(self.sim.all(db.bindings, volume_id=volume)), None)

    def rotate(self, volume):
        if binding := self.binding(volume):
            self.sim.rotate(binding.id, check=False)

    def leave_or_join(self, volume):
        if binding := self.binding(volume):
            choice = self.rng.choice(['keep', 'keep', 'destroy'])
            self.sim.unbind(binding.id, choice, check=False)
        else:
            adopt = volume in self.sim.contents
            self.sim.bind(self.chain, volume, adopt, check=False)

    def snapshot(self, volume):
        content = self.sim.contents.get(volume)
        if isinstance(content, Luks) and content.used:
            self.sim.snapshot(volume)

    def restore(self, volume):
        if snapshots := self.sim.snapshots:
            if len(self.sim.volumes.disks) < 3:
                volume = self.sim.add_disk()
            self.sim.restore(self.rng.choice(snapshots), volume, check=False)

    def delete_snapshot(self, volume):
        if snapshots := self.sim.snapshots:
            del snapshots[self.rng.randrange(len(snapshots))]
            self.sim.volumes.copied = {source for source, _ in snapshots}

    def delete_volume(self, volume):
        if binding := self.binding(volume):
            self.sim.unbind(binding.id, 'abandon')
            self.sim.run_until(lambda: not self.binding(volume))
        del self.sim.volumes.disks[volume]
        self.sim.contents.pop(volume, None)


WEIGHTS = {
    Tenant.rotate: 5,
    Tenant.leave_or_join: 3,
    Tenant.snapshot: 3,
    Tenant.restore: 4,
    Tenant.delete_snapshot: 4,
    Tenant.delete_volume: 1,
}


@pytest.mark.parametrize('seed', [11])
def test_a_random_history(cloud, seed):
    sim, rng = cloud, random.Random(seed)
    tenant = Tenant(sim, rng)
    for action in rng.choices(list(WEIGHTS), WEIGHTS.values(), k=40):
        action(tenant, rng.choice(list(sim.volumes.disks) or [sim.add_disk()]))
        sim.prune()
        for _ in range(rng.choice([1, 1, 2, 6])):
            sim.round()

    for volume in list(sim.volumes.disks):
        tenant.delete_volume(volume)
    sim.snapshots.clear()
    sim.volumes.copied.clear()
    sim.prune()
    assert sim.keys.passphrases == {}
