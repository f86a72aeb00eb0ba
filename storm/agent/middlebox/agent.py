"""Holds a box's wanted state, with a supervisor for each volume in it."""

import dataclasses
import hashlib
import heapq
import pathlib
import threading
import time
import uuid

from storm.agent.middlebox import caches
from storm.agent.middlebox import control
from storm.agent.middlebox import exports
from storm.agent.middlebox import forwarding
from storm.agent.middlebox import insights
from storm.agent.middlebox import inspections
from storm.agent.middlebox import journal
from storm.agent.middlebox import leakage
from storm.agent.middlebox import memory
from storm.agent.middlebox import monitor
from storm.agent.middlebox import relay
from storm.agent.middlebox import spool
from storm.agent.middlebox import store
from storm.agent.middlebox import store_calls
from storm.agent.middlebox import stores
from storm.agent.middlebox import supervisor
from storm.rpc import box

#: How often a long poll looks for new events, and if they may be alerts.
EVENT_POLL = 0.25
ALERT_POLL = 0.05
MAX_SOCKET_PATH = 107


class StaleGeneration(Exception):
    pass


class Agent:
    def __init__(
        self,
        program: relay.Program,
        state_dir: pathlib.Path,
        runtime_dir: pathlib.Path,
        cache_dir: pathlib.Path | None = None,
    ) -> None:
        self._program = program
        self._disk = caches.Disk(
            cache_dir or state_dir,
            program.memory_limit,
            is_own=cache_dir is not None,
        )
        self._relays = runtime_dir / 'relays'
        socket = self._relays / str(uuid.UUID(int=0)) / 'control'
        if len(bytes(socket)) > MAX_SOCKET_PATH:
            raise ValueError(f'{runtime_dir} is too long to hold Unix sockets')
        self._store = store.Store(state_dir, runtime_dir)
        self._wanted = self._store.load()
        self._spool = spool.Spool()
        self._supervisors: dict[str, supervisor.Supervisor] = {}
        self._exports = exports.Exports(self._relays, self._refresh)
        self.stores = store_calls.Stores(self._exports, self._surveyor)
        self._log = journal.Journal(runtime_dir)
        self._inspector = inspections.Inspector(
            program, runtime_dir / 'inspection', self._log, self._notify
        )
        #: The status's fingerprint; None after each change.
        self._tag: str | None = None
        # Guards all of the above.
        self._changed = threading.Condition()

    def start(self) -> None:
        """Carry on from the stored state, adopting the relays that run."""
        self._relays.mkdir(mode=0o700, exist_ok=True)
        self._inspector.start()
        with self._changed:
            if self._wanted.forward:
                forwarding.switch(True)
            self._inspector.want(self._wanted)
            self._exports.want(self._wanted)
            self._exports.resume()
            existing = {path.name for path in self._relays.iterdir()}
            self._disk.sweep(keep=existing)
            self._supervise(existing)

    def apply(self, wanted: box.Wanted) -> box.Status:
        with self._changed:
            if wanted.generation < self._wanted.generation:
                raise StaleGeneration(
                    f'generation {wanted.generation} is older than '
                    f'{self._wanted.generation}'
                )
            wanted = _with_held_keys(wanted, self._wanted)
            if wanted.forward != self._wanted.forward:
                forwarding.switch(wanted.forward)
            self._store.save(wanted)
            self._wanted = wanted
            self._inspector.want(wanted)
            self._exports.want(wanted)
            self._supervise(set(self._live()))
            self._notify()
            return self.status()

    def status(self) -> box.Status:
        with self._changed:
            answers = self._inspector.answers()
            verdicts = (a for a in answers if isinstance(a, box.Verdict))
            return box.Status(
                generation=self._wanted.generation,
                volumes=tuple(each.status() for each in self._live().values()),
                forwarding=self._wanted.forward,
                descriptions=tuple(
                    a for a in answers if isinstance(a, box.Description)
                ),
                verdict=next(verdicts, None),
            )

    def poll(
        self, status_tag: str | None, acknowledged: str | None, wait: float
    ) -> box.News:
        """Wait until there are events, or the status has another tag."""
        deadline = time.monotonic() + min(wait, box.MAX_WAIT_SECONDS)
        with self._changed:
            while True:
                logs = {name: s.events for name, s in self._live().items()}
                batch = self._spool.next_batch(logs, acknowledged)
                tag = self._status_tag()
                left = deadline - time.monotonic()
                if batch.name or tag != status_tag or not left > 0:
                    return box.News(
                        status_tag=tag,
                        batch=batch.name,
                        events=batch.events,
                        ahead=batch.ahead,
                    )
                pause = ALERT_POLL if self._monitored() else EVENT_POLL
                self._changed.wait(min(left, pause))

    def _status_tag(self) -> str:
        if self._tag is None:
            text = repr(self.status())
            self._tag = hashlib.sha256(text.encode()).hexdigest()
        return self._tag

    def header(self, binding_id: str) -> box.Header:
        with self._changed:
            volume = self._live().get(binding_id)
        if not (volume and volume.status().header_digest):
            raise ValueError(f'no header of {binding_id} is being served')
        return volume.headers.take()

    def monitor(self, binding_id: str) -> monitor.Monitor:
        with self._changed:
            volume = self._live().get(binding_id)
            if not (volume and binding_id in self._monitored()):
                raise ValueError(f'{binding_id} has no monitor here')
            return volume.monitor

    def differences(self, binding_id: str, offset: int) -> control.Reply:
        with self._changed:
            volume = self._live().get(binding_id)
        if not (volume and volume.status().replication):
            raise ValueError(f'no copies of {binding_id} are being served')
        return volume.differences(offset)

    def samples(self, binding_id: str, seconds: int) -> list[box.Sample]:
        with self._changed:
            volume = self._live().get(binding_id)
        return volume.meter.samples(seconds) if volume else []

    def insight(self, binding_id: str) -> box.Insight:
        with self._changed:
            volume = self._live().get(binding_id)
        return volume.insight() if volume else box.Insight()

    def log(self, binding_id: str | None, count: int) -> list[box.LogLine]:
        """Return the last lines of one volume, or of the whole box."""
        if not 0 < count <= box.MAX_LOG_LINES:
            raise ValueError(f'ask for 1 to {box.MAX_LOG_LINES} lines')
        with self._changed:
            logs = {None: self._log} | {
                name: each.log for name, each in self._live().items()
            }
        lines: list[box.LogLine] = []
        for name, log in logs.items():
            if binding_id in (None, name):
                both = heapq.merge(
                    lines, log.tail(count), key=lambda line: line.time
                )
                lines = list(both)[-count:]
        return lines

    def _supervise(self, existing: set[str]) -> None:
        volumes = {each.binding_id: each for each in self._wanted.volumes}
        monitored = self._monitored()
        self._disk.want(self._wanted)
        for name in sorted(existing | volumes.keys()):
            wanted = volumes.get(name)
            thread = self._supervisors.get(name)
            if thread is None or not thread.want(wanted):
                thread = self._supervisors[name] = supervisor.Supervisor(
                    self._program,
                    self._relays / name,
                    wanted,
                    self._notify,
                    self._exports,
                    self._shares,
                    self._disk,
                )
                thread.start()
            thread.events.segment_bytes = (
                spool.monitored_segment_bytes(len(monitored))
                if name in monitored
                else spool.SEGMENT_BYTES
            )

    def _refresh(self, binding_id: str) -> None:
        with self._changed:
            volume = self._live().get(binding_id)
        if volume:
            volume.refresh()

    def _surveyor(self, binding_id: str) -> leakage.Surveyor:
        with self._changed:
            return self._live()[binding_id].surveyor

    def _shares(self) -> memory.Shares:
        """Together, the stores may take as much as one relay with a plugin."""
        wanted, limit = self._wanted, self._program.memory_limit
        count = sum(len(stores.places(v)) for v in wanted.volumes)
        return memory.Shares(
            store=limit // max(count, 1), view=insights.share(wanted, limit)
        )

    def _monitored(self) -> set[str]:
        return {v.binding_id for v in self._wanted.volumes if v.monitor}

    def _live(self) -> dict[str, supervisor.Supervisor]:
        self._supervisors = {
            name: thread
            for name, thread in self._supervisors.items()
            if not thread.finished
        }
        return self._supervisors

    def _notify(self) -> None:
        with self._changed:
            self._tag = None
            self._changed.notify_all()


def _with_held_keys(wanted: box.Wanted, before: box.Wanted) -> box.Wanted:
    """Fill in the passphrases that are named but were not sent again."""
    held = {
        (volume.binding_id, ref): key
        for volume in before.volumes
        for ref, key in (
            (volume.key_ref, volume.key),
            (volume.other_key_ref, volume.other_key),
        )
        if ref and key
    }

    def complete(volume: box.Volume) -> box.Volume:
        def find(ref: str | None) -> str | None:
            return held.get((volume.binding_id, ref)) if ref else None

        return dataclasses.replace(
            volume,
            key=volume.key or find(volume.key_ref),
            other_key=volume.other_key or find(volume.other_key_ref),
        )

    volumes = tuple(map(complete, wanted.volumes))
    return dataclasses.replace(wanted, volumes=volumes)
