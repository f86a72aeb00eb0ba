"""A dispersed volume in the simulation, and what its tenant can do."""

from storm import db
from storm.model import dispersal
from storm.tests.functional.conductor import faults
from storm.tests.functional.conductor import replicated


class Dispersed(replicated.Replicated):
    def __init__(self, sim, *services, start=True):
        super().__init__(sim, *services or ['disperse'], start=start)

    @property
    def health(self):
        return self.record.store.health

    @property
    def further(self):
        return self.members(role='member')

    @property
    def width(self):
        return dispersal.width(
            self.sim.get(db.chains, self.chain).services[-1]
        )

    def is_settled(self):
        """Tell whether it has just the members that it should, all well."""
        if not self.sim.round():
            return False
        members = self.members()
        used = [each for each in members if each.stage != 'aside']
        names = {each.volume_id for each in used}
        vault = self.sim.vaults.of(self.volume)
        return (
            len(used) == self.width
            and vault.members.keys() == names
            and all(each.in_sync and each.stage == 'active' for each in used)
            and not any(each.unwanted or each.rebuild_id for each in used)
            and all(
                each.role == 'original' for each in members if each not in used
            )
            and len(self.sim.volumes.members()) == len(members) - 1
        )

    def assert_healthy(self):
        self.heal()
        faults.assert_online(self.sim, db.bindings, self.binding)
        faults.assert_online(self.sim, db.chains, self.chain)
        assert self.health == 'healthy' and self.write()
        assert not any(each.on_loan for each in self.members())

    def adopt(self, volume=None):
        self.volume = volume or self.volume
        self.binding = self.sim.bind(self.chain, self.volume, adopt=True)

    def keep(self):
        """Leave with the data, and give the volumes that were members."""
        kept = [each.volume_id for each in self.further if not each.lost]
        self.leave('keep')
        assert not self.sim.volumes.members()
        return kept
