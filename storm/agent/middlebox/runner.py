"""Starts, watches and ends the relays of one volume, one at a time."""

from collections.abc import Callable, Iterator
import contextlib
import os
import pathlib
import queue
import re
import select
import signal
import threading
import time
import weakref

from storm.agent.middlebox import caches
from storm.agent.middlebox import control
from storm.agent.middlebox import journal
from storm.agent.middlebox import launch
from storm.agent.middlebox import memory
from storm.agent.middlebox import monitor
from storm.agent.middlebox import plugins
from storm.agent.middlebox import relay
from storm.agent.middlebox import replication
from storm.agent.middlebox import spool
from storm.agent.middlebox import stores
from storm.rpc import box

#: storm-relay's exit statuses that mean that trying again will not help.
REFUSALS = (1, 2)
#: A relay that ignores its control socket for this long is replaced.
HUNG_SECONDS = 30.0
#: So is one whose plugins have not opened the volume after this long.
OPEN_SECONDS = 300.0
ABORT_SECONDS = 2.0
#: A relay is asked for its status often at first, and then ever less so.
FIRST_POLL = 0.01
LAST_POLL = 1.0
#: An incident is news that cannot wait, and a monitor fills its spool fast.
MONITOR_POLL = 0.2

_CULPRIT = re.compile(r'(.+) crashed: SIGABRT .*(, at .+)')


class Interrupted(Exception):
    """What was being done is no longer wanted."""


class Failed(Exception):
    def __init__(
        self, reason: str, *, refused: bool = False, crashed: bool = False
    ) -> None:
        super().__init__(reason)
        self.refused = refused
        self.crashed = crashed


class Runner:
    """Each wait raises :class:`Interrupted` while ``bell`` is readable."""

    def __init__(
        self,
        program: relay.Program,
        directory: pathlib.Path,
        events: spool.EventLog,
        log: journal.Journal,
        watcher: monitor.Monitor,
        bell: int,
        shares: Callable[[], memory.Shares],
        disk: caches.Disk,
    ) -> None:
        self._program = program
        self._directory = directory
        self._events = events
        self._shelf = plugins.Shelf(program, directory, log)
        self._monitor = watcher
        self._bell = bell
        self._shares = shares
        self._disk = disk
        self._relay: relay.Relay | None = None
        self._impatient = queue.SimpleQueue[threading.Event]()
        self._nudge = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        weakref.finalize(self, os.close, self._nudge)

    def refresh(self) -> None:
        """Wait, on another thread, until a new status has been dealt with."""
        dealt_with = threading.Event()
        self._impatient.put(dealt_with)
        os.eventfd_write(self._nudge, 1)
        dealt_with.wait(control.TIMEOUT)

    def adopt(self) -> None:
        self._relay = relay.Relay.adopt(self._directory, self._shelf.record)

    def launched_for(self, volume: box.Volume) -> bool:
        """Tell whether the last relay, running or not, had these orders."""
        record = self._directory / 'launched'
        return record.exists() and record.read_text() == launch.digest(volume)

    @property
    def epoch(self) -> int:
        """When the present relay was started, whichever agent did it."""
        return (self._directory / 'launched').stat().st_mtime_ns // 1000

    def forget_launch(self) -> None:
        (self._directory / 'launched').unlink(missing_ok=True)

    def running(self, volume: box.Volume) -> relay.Relay | None:
        """Return the present relay, if it can go on under these orders."""
        return self._relay if self.launched_for(volume) else None

    def launch(self, volume: box.Volume, *options: str) -> relay.Relay:
        """Replace the present relay, if any, with one to be watched."""
        if volume.key_ref and volume.key is None:
            # The status says so, and the conductor answers with the key.
            self.pause(None)
        self._directory.mkdir(mode=0o700, exist_ok=True)
        try:
            # While the old relay still serves, to keep the gap short.
            services = self._shelf.prepare(volume.services, volume.plugins)
        except plugins.Unusable as error:
            raise Failed(str(error), crashed=True) from None
        finally:
            self.finish()
        services = self._monitor.prepare(volume, services)
        services = replication.prepare(volume, services)
        shares = self._shares()
        services = stores.prepare(volume, services, shares.store)
        services = self._disk.prepare(volume, services)
        (self._directory / 'launched').write_text(launch.digest(volume))
        arguments = launch.arguments(volume, services)
        options += '--insight-memory', f'{shares.view}'
        self._relay = relay.Relay.spawn(
            self._directory,
            [self._program.path, *options, *arguments],
            self._shelf.record,
        )
        (self._directory / 'pid').write_text(f'{self._relay.pid}\n')
        return self._relay

    def watch(
        self, process: relay.Relay, volume: box.Volume
    ) -> Iterator[control.Reply]:
        """Yield the relay's status again and again, until it ends.

        A relay that waits is given its secrets. By the time that it is seen
        serving, it has the volume's accounts, and had them in that status.
        """
        if volume.plugins:
            process.limit_memory(self._program.memory_limit)
        admitted = volume.mode is box.Mode.PASSIVE
        began = answered = time.monotonic()
        delay, longest = 0.0, MONITOR_POLL if volume.monitor else LAST_POLL
        while not self.pause(delay, process):
            delay = min(max(FIRST_POLL, delay * 1.5), longest)
            impatient = self._take_impatient()
            try:
                status = process.call('status')
                if status['state'] == 'waiting':
                    process.call('start', **launch.secrets(volume))
                    delay = FIRST_POLL
                elif status['state'] == 'serving' and not admitted:
                    accounts = launch.accounts(volume)
                    process.call('set-accounts', accounts=accounts)
                    admitted, delay = True, FIRST_POLL
                    status = process.call('status')
            except control.ControlError as error:
                if time.monotonic() - answered > HUNG_SECONDS:
                    raise self._hung(process, str(error)) from None
                continue
            answered = time.monotonic()
            if status['state'] in ('serving', 'copying'):
                self._rotate_events(process)
            elif (
                status['state'] == 'opening'
                and volume.plugins
                # Formatting and erasing may have a whole volume to write.
                and volume.task in (box.Task.SERVE, box.Task.CHECK)
                and answered - began > OPEN_SECONDS
            ):
                raise self._hung(process, 'its services did not open')
            yield status
            for each in impatient:
                each.set()

    def reap(self, volume: box.Volume) -> str:
        """Return the last words of a relay that has succeeded, or raise."""
        ending = self.finish()
        assert ending
        reason = self._shelf.reword(ending.reason)
        if ending.status == 0 and not ending.crashed:
            return reason
        # A plugin that takes memory quickly enough meets the kernel's killer.
        killed = ending.status == -signal.SIGKILL and bool(volume.plugins)
        raise Failed(
            reason,
            refused=ending.status in REFUSALS and not ending.crashed,
            crashed=ending.crashed or killed,
        )

    def finish(self) -> relay.Ending | None:
        """End the present relay, if there is one."""
        process, self._relay = self._relay, None
        ending = process.finish() if process else None
        (self._directory / 'pid').unlink(missing_ok=True)
        self._disk.release(self._directory.name)
        return ending

    def pause(
        self, seconds: float | None, process: relay.Relay | None = None
    ) -> bool:
        """Wait, and tell whether the process has ended."""
        ended = bool(
            process and process.ended(seconds, self._bell, self._nudge)
        )
        poller = select.poll()
        poller.register(self._bell, select.POLLIN)
        timeout = None if seconds is None else seconds * 1000
        if poller.poll(0 if process else timeout):
            raise Interrupted
        return ended

    def _take_impatient(self) -> list[threading.Event]:
        with contextlib.suppress(BlockingIOError):
            os.eventfd_read(self._nudge)
        return [self._impatient.get() for _ in range(self._impatient.qsize())]

    def _hung(self, process: relay.Relay, symptom: str) -> Failed:
        # As it aborts, it tells which service it was in, and where.
        process.send_signal(signal.SIGABRT)
        process.ended(ABORT_SECONDS)
        process.send_signal(signal.SIGKILL)
        ending = self.finish()
        assert ending
        found = _CULPRIT.match(self._shelf.reword(ending.reason))
        who, where = found.groups() if found else ('the relay', '')
        return Failed(f'{who} hung: {symptom}{where}', crashed=True)

    def _rotate_events(self, process: relay.Relay) -> None:
        # A missing file means that an agent died before it could signal.
        if self._events.rotate() or not self._events.path.exists():
            process.send_signal(signal.SIGHUP)
