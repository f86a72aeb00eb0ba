"""Starts, watches and ends the relays of one volume, one at a time."""

from collections.abc import Iterator
import os
import pathlib
import select
import signal
import time

from storm.agent.middlebox import control
from storm.agent.middlebox import launch
from storm.agent.middlebox import relay
from storm.agent.middlebox import spool
from storm.rpc import box

#: storm-relay's exit statuses that mean that trying again will not help.
REFUSALS = (1, 2)
#: A relay that ignores its control socket for this long is replaced.
HUNG_SECONDS = 30.0
#: A relay is asked for its status often at first, and then ever less so.
FIRST_POLL = 0.02
LAST_POLL = 1.0
MAX_LOG_BYTES = 256 << 10


class Interrupted(Exception):
    """What was being done is no longer wanted."""


class Failed(Exception):
    def __init__(self, reason: str, *, refused: bool = False) -> None:
        super().__init__(reason)
        self.refused = refused


class Runner:
    """Each wait raises :class:`Interrupted` while ``bell`` is readable."""

    def __init__(
        self,
        program: str,
        directory: pathlib.Path,
        events: spool.EventLog,
        bell: int,
    ) -> None:
        self._program = program
        self._directory = directory
        self._events = events
        self._bell = bell
        self._relay: relay.Relay | None = None

    def adopt(self) -> None:
        self._relay = relay.Relay.adopt(self._directory)

    def launched_for(self, volume: box.Volume) -> bool:
        """Tell whether the last relay, running or not, had these orders."""
        record = self._directory / 'launched'
        return record.exists() and record.read_text() == launch.digest(volume)

    def running(self, volume: box.Volume) -> relay.Relay | None:
        """Return the present relay, if it can go on under these orders."""
        return self._relay if self.launched_for(volume) else None

    def launch(self, volume: box.Volume, *options: str) -> relay.Relay:
        """Replace the present relay, if any, with one that has its secrets."""
        if volume.key_ref and volume.key is None:
            # The status says so, and the conductor answers with the key.
            self.pause(None)
        self.finish()
        self._directory.mkdir(mode=0o700, exist_ok=True)
        (self._directory / 'launched').write_text(launch.digest(volume))
        command = [self._program, *options, *launch.arguments(volume)]
        process = self._relay = relay.Relay.spawn(self._directory, command)
        (self._directory / 'pid').write_text(f'{process.pid}\n')
        deadline = time.monotonic() + HUNG_SECONDS
        while not self.pause(FIRST_POLL, process):
            try:
                process.call('start', **launch.secrets(volume))
                break
            except control.ControlError as error:
                if time.monotonic() > deadline:
                    self.finish()
                    raise Failed(f'the relay did not start: {error}') from None
        return process

    def watch(
        self, process: relay.Relay, volume: box.Volume
    ) -> Iterator[control.Reply]:
        """Yield the relay's status again and again, until it ends.

        By the time that it is seen serving, it has the volume's accounts.
        """
        admitted = False
        answered = time.monotonic()
        delay = 0.0
        while not self.pause(delay, process):
            delay = min(max(FIRST_POLL, delay * 1.5), LAST_POLL)
            try:
                status = process.call('status')
                if status['state'] == 'waiting':
                    process.call('start', **launch.secrets(volume))
                elif status['state'] == 'serving' and not admitted:
                    accounts = launch.accounts(volume)
                    process.call('set-accounts', accounts=accounts)
                    admitted, delay = True, FIRST_POLL
            except control.ControlError as error:
                if time.monotonic() - answered > HUNG_SECONDS:
                    process.send_signal(signal.SIGKILL)
                    self.finish()
                    raise Failed(f'the relay hung: {error}') from None
                continue
            answered = time.monotonic()
            if status['state'] in ('serving', 'copying'):
                self._bound_files(process)
            yield status

    def reap(self, process: relay.Relay) -> None:
        """Raise why a relay ended, unless it is known to have succeeded."""
        status = self.finish()
        if status is None:
            raise Failed('the relay ended')
        if status < 0:
            raise Failed(f'the relay was killed by signal {-status}')
        if status:
            cause = process.last_words() or f'the relay exited with {status}'
            raise Failed(cause, refused=status in REFUSALS)

    def finish(self) -> int | None:
        """End the present relay, and return its exit status if known."""
        process, self._relay = self._relay, None
        if process is None:
            return None
        status = process.finish()
        (self._directory / 'pid').unlink(missing_ok=True)
        return status

    def pause(
        self, seconds: float | None, process: relay.Relay | None = None
    ) -> bool:
        """Wait, and tell whether the process has ended."""
        ended = bool(process and process.ended(seconds, or_ready=self._bell))
        poller = select.poll()
        poller.register(self._bell, select.POLLIN)
        timeout = None if seconds is None else seconds * 1000
        if poller.poll(0 if process else timeout):
            raise Interrupted
        return ended

    def _bound_files(self, process: relay.Relay) -> None:
        # A missing file means that an agent died before it could signal.
        if self._events.rotate() or not self._events.path.exists():
            process.send_signal(signal.SIGHUP)
        log = self._directory / 'log'
        if log.stat().st_size > MAX_LOG_BYTES:
            os.truncate(log, 0)
