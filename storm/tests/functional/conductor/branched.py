"""A volume with a store in the simulation, and its snapshots and clones."""

from storm import db
from storm.tests.functional.conductor import faults

#: Each version has a header of its own in the first, and none in the second.
SCATTER = 'encrypt', 'disperse'
SQUEEZE = 'dedup', 'encrypt'


class Branched:
    """Volumes go by their bindings' ids. What they hold is three letters."""

    def __init__(self, sim, services=SCATTER, first=None):
        self.sim = sim
        if first is None:
            first = sim.bind(
                sim.create_chain(services=services), sim.add_disk()
            )
            sim.settle()
        self.first = first
        self.chain = self.record(first).chain_id
        self.volume = self.record(first).volume_id

    @property
    def vault(self):
        return self.sim.vaults.of(self.volume)

    @property
    def versions(self):
        return set(self.vault.versions) - {'main'}

    def record(self, binding):
        return self.sim.get(db.bindings, binding)

    def medium(self, binding):
        return self.sim.contents[self.record(binding).volume_id]

    def write(self, binding, data):
        assert self.sim.boxes.write(binding)
        self.medium(binding).data = data

    def read(self, binding):
        assert self.sim.boxes.serving(binding) is not None
        return self.medium(binding).data

    def work(self, rounds=3):
        """Unlike a binding, a snapshot keeps no chain from being stable."""
        self.sim.settle()
        for _ in range(rounds):
            self.sim.round()

    def ask_snapshot(self, binding, **body):
        body = {'binding_id': binding, **body}
        return self.sim.call('POST', 'snapshots', snapshot=body)

    def snapshot(self, binding, data=None, **body):
        if data:
            self.write(binding, data)
        made = self.ask_snapshot(binding, **body).json['snapshot']['id']
        self.sim.run_until(lambda: self.taken(made).state == 'ready')
        return made

    def taken(self, snapshot):
        return self.sim.get(db.snapshots, snapshot)

    def ask_clone(self, snapshot, **body):
        body = {'name': f'clone-{len(self.sim.volumes.disks)}', **body}
        path = f'snapshots/{snapshot}/restore'
        reply = self.sim.call('POST', path, restore=body)
        return reply.json.get('restore', {}).get('binding', {}).get('id')

    def clone(self, snapshot, **body):
        made = self.ask_clone(snapshot, **body)
        self.rest(made)
        return made

    def ask_rollback(self, snapshot, **body):
        path = f'snapshots/{snapshot}/rollback'
        return self.sim.call('POST', path, rollback=body)

    def roll_back(self, snapshot, **body):
        self.rest(self.ask_rollback(snapshot, **body).json['binding']['id'])

    def rotate(self, binding):
        self.sim.rotate(binding)
        self.rest(binding)

    def rest(self, binding):
        """Wait until a volume is served, and nothing more is due for it."""

        def busy():
            record = self.record(binding)
            return record.rollback_snapshot_id or record.rotation

        self.sim.run_until(lambda: not busy())
        self.work(1)
        faults.assert_online(self.sim, db.bindings, binding)

    def delete(self, snapshot):
        self.sim.request('DELETE', f'snapshots/{snapshot}')
        self.sim.run_until(lambda: not self.taken(snapshot))

    def remove(self, binding, disposition='destroy'):
        self.sim.unbind(binding, disposition)
        self.sim.run_until(lambda: not self.record(binding))

    def remove_everything(self):
        """Destroy it all, and check that not even a key stays."""
        sim = self.sim
        for splice in sim.all(db.splices):
            sim.detach(splice.id)
        for clone in sim.all(db.bindings, store_binding_id=self.first):
            self.remove(clone.id)
        sim.run_until(lambda: not self.record(self.first).rollback_snapshot_id)
        sim.remove_everything('destroy')
        sim.assert_nothing_left()
        assert not sim.all(db.snapshots)
        sim.prune()
        assert not sim.keys.passphrases

    def told(self, kind):
        return [each.details for each in self.sim.all(db.events, type=kind)]
