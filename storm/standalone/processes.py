"""The programs that an instance keeps running.

A program is wanted while its description is in the run directory, and is
running while its lock file is locked. The lock is a POSIX one, taken between
fork and exec: it names the holder, is not passed to children, and ends with
the process. So there is no pid file to go stale, and no program runs twice.
"""

from collections.abc import Collection, Iterable
import contextlib
import dataclasses
import fcntl
import json
import os
import pathlib
import signal
import struct
import subprocess
import sys

import psutil

from storm.common import files
from storm.common import loops
from storm.model import errors
from storm.standalone.layout import Layout

#: Seconds that a process has to obey SIGTERM.
PATIENCE = 20.0

_FLOCK = struct.Struct('hhqqi0q')


@dataclasses.dataclass(frozen=True, kw_only=True)
class Program:
    name: str
    argv: list[str]
    #: What ``status`` says of it: its role, and whom it serves.
    labels: dict[str, str]
    namespace: str | None = None
    environment: dict[str, str] = dataclasses.field(default_factory=dict)


def python(module: str, *arguments: object) -> list[str]:
    """Return the command that runs one of StorM's modules."""
    return [sys.executable, '-P', '-m', module, *map(str, arguments)]


class Table:
    def __init__(self, layout: Layout) -> None:
        self._directory = layout.run / 'programs'
        self._logs = layout.logs

    def add(self, program: Program) -> None:
        """Have the supervisor run a program from now on."""
        self._directory.mkdir(exist_ok=True)
        text = json.dumps(dataclasses.asdict(program))
        files.replace(self._description(program.name), text.encode())

    def remove(self, name: str, patience: float = PATIENCE) -> None:
        """End a program for good, with the commands it is running."""
        self._description(name).unlink(missing_ok=True)
        if pid := self.pid(name):
            end(_process_group(pid), patience)
        self._lock(name).unlink(missing_ok=True)

    def names(self, prefix: str = '') -> list[str]:
        """List the wanted programs."""
        return sorted(p.stem for p in self._directory.glob(f'{prefix}*.json'))

    def known(self, prefix: str = '') -> list[str]:
        """List the wanted programs, and any whose removal was cut short."""
        ever = (p.stem for p in self._directory.glob(f'{prefix}*.lock'))
        return sorted({*self.names(prefix), *filter(self.pid, ever)})

    def find(self, name: str) -> Program | None:
        try:
            return Program(**json.loads(self._description(name).read_bytes()))
        except FileNotFoundError:
            return None

    def log(self, name: str) -> pathlib.Path:
        return self._logs / f'{name}.log'

    def pid(self, name: str) -> int | None:
        """Never ask about yourself: closing the file would drop your lock."""
        query = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
        try:
            with open(self._lock(name), 'rb') as lock:
                answer = fcntl.fcntl(lock, fcntl.F_GETLK, query)
        except FileNotFoundError:
            return None
        kind, *_, pid = _FLOCK.unpack(answer)
        return None if kind == fcntl.F_UNLCK else int(pid)

    def starts(self, name: str) -> int:
        """Count a program's starts: each adds a byte to its lock file."""
        return _size(self._lock(name))

    def logged(self, name: str) -> int:
        """Return the place in a program's log where new words will begin."""
        return _size(self.log(name))

    def last_words(self, name: str, since: int = 0) -> str:
        log = self.log(name).read_bytes()
        if since <= len(log):  # Or else it has been rotated.
            log = log[since:]
        lines = log.decode(errors='replace').splitlines()
        return lines[-1] if lines else 'it logged nothing'

    def revive(self, name: str) -> subprocess.Popen[bytes] | None:
        """Start a program if it is wanted and is not running."""
        if self.pid(name) or not (program := self.find(name)):
            return None
        argv = program.argv
        if program.namespace:
            argv = ['nsenter', f'--net=/run/netns/{program.namespace}', *argv]
        description = self._description(name)

        with (
            open(self._lock(name), 'ab') as lock,
            open(self.log(name), 'ab') as log,
        ):

            def claim() -> None:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Either remove() sees our lock, or we see what it did.
                description.stat()
                if not os.fstat(lock.fileno()).st_nlink:
                    raise FileNotFoundError(lock.name)
                os.write(lock.fileno(), b'.')

            try:
                return subprocess.Popen(
                    argv,
                    cwd='/',
                    env=os.environ | program.environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock.fileno()],
                    preexec_fn=claim,
                    start_new_session=True,
                )
            except subprocess.SubprocessError:  # The claim failed.
                return None

    def _description(self, name: str) -> pathlib.Path:
        return self._directory / f'{name}.json'

    def _lock(self, name: str) -> pathlib.Path:
        return self._directory / f'{name}.lock'


def _size(path: pathlib.Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _process_group(leader: int) -> list[psutil.Process]:
    members = []
    for pid in psutil.pids():
        with contextlib.suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getpgid(pid) == leader:
                members.append(psutil.Process(pid))
    return members


def end(
    processes: Collection[psutil.Process], patience: float = PATIENCE
) -> None:
    """Ask processes to stop, kill those that linger, and wait for all."""

    def ended() -> bool:
        return not any(map(_runs, processes))

    _signal(processes, signal.SIGTERM)
    _signal(processes, signal.SIGCONT)
    if not loops.wait_until(ended, patience):
        _signal(processes, signal.SIGKILL)
        if not loops.wait_until(ended, PATIENCE):
            pids = [process.pid for process in processes if _runs(process)]
            raise errors.Unavailable(f'processes {pids} will not end')


def _signal(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _runs(process: psutil.Process) -> bool:
    try:
        # A zombie's other threads can still be writing.
        return bool(process.is_running()) and (
            process.status() != psutil.STATUS_ZOMBIE
            or process.num_threads() > 1
        )
    except psutil.NoSuchProcess:
        return False
