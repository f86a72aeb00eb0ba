"""Measurements of what a dispersed volume's members would reveal."""

import collections
import dataclasses
import pathlib
import threading
import uuid

from storm.agent.middlebox import control
from storm.agent.middlebox import dispersal
from storm.agent.middlebox import monitor
from storm.rpc import box

#: Of the callers who wait for a measurement, and of those who have theirs.
MAX_CALLERS = 64


@dataclasses.dataclass
class _Run:
    version: str
    id: str = dataclasses.field(default_factory=lambda: str(uuid.uuid4()))
    callers: set[str] = dataclasses.field(default_factory=set)


class Surveyor:
    """Shares out one relay, which measures one version at a time."""

    def __init__(self, directory: pathlib.Path) -> None:
        self._directory = directory
        self._lock = threading.Lock()
        self._run: _Run | None = None
        self._answers = collections.deque[tuple[_Run, box.Leakage]](
            maxlen=MAX_CALLERS
        )

    def measure(self, version: str, caller: str) -> box.Leakage | None:
        """Return a measurement that ended after this caller first asked."""
        with self._lock:
            if self._run and not self._find(version, caller):
                self._collect(self._run)
            if found := self._find(version, caller):
                return found
            is_new = self._run is None
            run = self._run = self._run or _Run(version)
            if run.version == version and len(run.callers) < MAX_CALLERS:
                run.callers.add(caller)
            if is_new:
                self._collect(run)
            return self._find(version, caller)

    def _find(self, version: str, caller: str) -> box.Leakage | None:
        for run, answer in self._answers:
            if run.version == version and caller in run.callers:
                return answer
        return None

    def _collect(self, run: _Run) -> None:
        request = control.for_service(
            dispersal.NAME, 'leakage', run.id, run.version
        )
        try:
            said = control.Call(self._directory, **request).reply()
        except control.Refusal:
            self._run = None
            raise
        if said['state'] == 'done':
            self._run = None
            self._answers.append((run, _translate(said)))


def _translate(said: control.Reply) -> box.Leakage:
    counts = 'members', 'parity', 'block_size', 'files', 'bytes'
    return box.Leakage(
        time_ms=said['time'] * 1000,
        basis=box.Basis(said['basis']),
        encrypted=bool(said['encrypted']),
        transforms=tuple(filter(None, said['transforms'].split(','))),
        coverage=said['coverage'],
        coverage_reason=monitor.clipped(said['coverage_reason']),
        files_left_out=said['files_left_out'],
        rows=tuple(box.Leak(**each) for each in said['leakage']),
        spread=tuple(box.Spread(**each) for each in said['spread']),
        **{name: said[name] for name in counts},
    )
