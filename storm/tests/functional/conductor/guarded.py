"""A monitored volume in the simulation, with a calendar that can be moved."""

import datetime
import types

from storm import db
from storm import model
from storm.conductor import exposure
from storm.model import resources
from storm.tests.functional.conductor import simulation

HOLD = 'monitor,ransomware=hold,snapshot-keep=2'
EVIDENCE = ({'signal': 'random', 'files': 5, 'message': 'It turned random.'},)


def damaged(path, **more):
    file = {'filesystem': 'volume', 'how': 'overwritten', 'time_ms': 1}
    return {'path': path, 'held': 0, **file, **more}


def milliseconds(moment):
    return int(moment.timestamp() * 1000)


class Guarded:
    """An attached volume, encrypted below a monitor."""

    def __init__(self, sim, monkeypatch, monitor=HOLD, below=('encrypt',)):
        self.sim = sim
        self._ahead = datetime.timedelta()
        clock = types.SimpleNamespace(
            now=lambda zone: datetime.datetime.now(zone) + self._ahead
        )
        calendar = types.SimpleNamespace(datetime=clock, UTC=datetime.UTC)
        monkeypatch.setattr(resources, 'datetime', calendar)
        self.chain = sim.create_chain(services=(monitor, *below))
        self.volume = sim.add_disk()
        self.binding = sim.bind(self.chain, self.volume)
        sim.settle()
        self.splice = sim.attach(self.volume)
        self.work()

    @property
    def monitor(self):
        return self.sim.boxes.monitor(self.binding)

    def work(self, rounds=3):
        """Let the reconciler and the photographer do what is due."""
        for _ in range(rounds):
            self.sim.round()
            self.photograph()

    def photograph(self):
        with self.sim.database.read() as tx:
            due = db.snapshots.due(tx, model.now(), 100)
        try:
            for snapshot in due:
                exposure.advance(self.sim.context, snapshot)
        except simulation.Killed:
            self.sim.restart()

    def later(self, **span):
        self._ahead += datetime.timedelta(**span)
        self.work()

    def hours_pass(self, hours):
        """Each brings a snapshot, and time for that to prove clean."""
        for _ in range(hours):
            self.later(hours=1)
            self.later(minutes=2)

    def suspect(self):
        self.later(seconds=10)
        self.monitor.suspect_ms = milliseconds(model.now())
        self.work()
        return self.monitor.suspect_ms

    def attack(self, files=5, started_ms=None, held=True):
        """Have the monitor open an incident, and return its id."""
        self._ahead += datetime.timedelta(seconds=10)
        monitor = self.monitor
        monitor.incident, monitor.held = model.new_id(), held
        monitor.started_ms = started_ms or milliseconds(model.now())
        monitor.files = [damaged(f'/{number}') for number in range(files)]
        monitor.evidence = EVIDENCE
        return monitor.incident

    def decide(self, incident, verb):
        self.sim.request('POST', f'incidents/{incident}/{verb}')
        self.work()

    def incident(self, incident):
        return self.sim.call('GET', f'incidents/{incident}').json['incident']

    def files(self, incident):
        return self.sim.call('GET', f'incidents/{incident}/files').json[
            'files'
        ]

    def snapshots(self, **filters):
        return self.sim.all(db.snapshots, binding_id=self.binding, **filters)

    def stored(self):
        """List the tags of the snapshots that the volume service has."""
        snapshots = self.sim.volumes.snapshots
        return [tag for volume, tag in snapshots if volume == self.volume]

    def told(self, kind='snapshot-failed'):
        events = self.sim.all(db.events, type=kind)
        return [event.details['reason'] for event in events]

    def leave(self, disposition):
        self.sim.detach(self.splice)
        self.sim.unbind(self.binding, disposition)
        self.sim.settle()
        self.work()
