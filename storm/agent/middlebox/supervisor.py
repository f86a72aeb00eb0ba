"""Keeps one volume's relay doing what the conductor last asked."""

from collections.abc import Callable
import contextlib
import dataclasses
import logging
import os
import pathlib
import select
import shutil
import signal
import threading
import time
from typing import Any

from storm.agent.middlebox import relay
from storm.agent.middlebox import spool
from storm.rpc import box

LOG = logging.getLogger(__name__)

#: storm-relay's exit statuses that mean that trying again will not help.
REFUSALS = (1, 2)
#: Pauses before each restart in a row. The last one repeats.
BACK_OFF = (0.0, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0)
#: A relay that has served for this long starts the series again.
STABLE_SECONDS = 5.0
#: A relay that ignores its control socket for this long is replaced.
HUNG_SECONDS = 30.0
STARTING_POLL = 0.02
SERVING_POLL = 1.0
MAX_LOG_BYTES = 256 << 10


class _Interrupted(Exception):
    """What was being done is no longer wanted."""


class _Failed(Exception):
    def __init__(self, reason: str, *, refused: bool = False) -> None:
        super().__init__(reason)
        self.refused = refused


class Supervisor(threading.Thread):
    """The one thread that touches a volume's relay and its directory."""

    def __init__(
        self,
        program: str,
        directory: pathlib.Path,
        wanted: box.Volume | None,
        on_change: Callable[[], None],
    ) -> None:
        super().__init__(name=directory.name, daemon=True)
        self.events = spool.EventLog(directory)
        #: True once nothing is left of the volume.
        self.finished = False
        self._program = program
        self._directory = directory
        self._on_change = on_change
        self._relay: relay.Relay | None = None
        self._failures = 0
        self._lock = threading.Lock()
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._wanted = wanted
        self._outcome: box.VolumeStatus | None = None

    def want(self, wanted: box.Volume | None) -> bool:
        """Set the goal, or return False if this supervisor has finished."""
        with self._lock:
            if not self.finished and wanted != self._wanted:
                self._wanted = wanted
                self._outcome = None
                os.eventfd_write(self._bell, 1)
            return not self.finished

    def status(self) -> box.VolumeStatus:
        with self._lock:
            wanted = self._wanted
            return self._outcome or box.VolumeStatus(
                binding_id=self._directory.name,
                digest=wanted.digest if wanted else None,
                state=box.State.PENDING if wanted else box.State.STOPPING,
                lacks_key=bool(wanted and wanted.lacks_key),
            )

    def run(self) -> None:
        self._relay = relay.Relay.adopt(self._directory)
        while not self.finished:
            with self._lock:
                with contextlib.suppress(BlockingIOError):
                    os.eventfd_read(self._bell)
                wanted = self._wanted
            self._failures = 0
            with contextlib.suppress(_Interrupted):
                if wanted:
                    self._persevere(wanted)
                else:
                    self._retire()
        self.events.close()
        os.close(self._bell)
        self._on_change()

    def _retire(self) -> None:
        self._finish_relay()
        shutil.rmtree(self._directory, ignore_errors=True)
        with self._lock:
            self.finished = self._wanted is None

    def _persevere(self, volume: box.Volume) -> None:
        """Work at one goal until it changes."""
        logged = None
        while True:
            try:
                self._attempt(volume)
            except _Interrupted:
                raise
            except Exception as error:
                # Whatever went wrong, the volume must keep its supervisor.
                expected = isinstance(error, _Failed)
                if str(error) != logged or not self._failures:
                    logged = str(error)
                    LOG.warning(
                        '%s: %s', self.name, error, exc_info=not expected
                    )
                self._fail(volume, error)
            else:
                self._report(volume, box.State.DONE)
                self._pause(None)

    def _fail(self, volume: box.Volume, error: Exception) -> None:
        refused = isinstance(error, _Failed) and error.refused
        if refused and volume.task is not box.Task.SERVE:
            self._report(volume, box.State.REFUSED, str(error))
            self._pause(None)
        self._report(volume, box.State.FAILING, str(error))
        self._pause(BACK_OFF[min(self._failures, len(BACK_OFF) - 1)])
        self._failures += 1

    def _attempt(self, volume: box.Volume) -> None:
        if volume.task is box.Task.SERVE:
            self._serve(volume)
        elif volume.task is box.Task.FORMAT:
            # An earlier attempt may have finished without anybody hearing.
            try:
                self._run_job(volume, '--check')
            except _Failed as failure:
                if not failure.refused:
                    raise
                self._run_job(volume, '--format')
        else:
            self._run_job(volume, f'--{volume.task}')

    def _run_job(self, volume: box.Volume, flag: str) -> None:
        process = self._launch(volume, flag)
        while not self._pause(None, process):
            pass
        self._reap(process, success=0)

    def _serve(self, volume: box.Volume) -> None:
        process = self._relay
        if process is None or not self._runs(volume):
            process = self._launch(
                volume,
                *('--listen', volume.listen),
                *('--events', str(self.events.path)),
            )
        admitted = False
        began = answered = time.monotonic()
        delay = 0.0
        while not self._pause(delay, process):
            try:
                status = process.call('status')
                if status['state'] == 'waiting':
                    self._send_start(process, volume)
                serving = status['state'] == 'serving'
                if serving and not admitted:
                    process.call('set-accounts', accounts=_accounts(volume))
                    admitted = True
            except relay.ControlError as error:
                if time.monotonic() - answered > HUNG_SECONDS:
                    process.send_signal(signal.SIGKILL)
                    self._finish_relay()
                    raise _Failed(f'the relay hung: {error}') from None
                delay = SERVING_POLL
                continue
            answered = time.monotonic()
            delay = min(max(STARTING_POLL, delay * 1.2), SERVING_POLL)
            if serving:
                delay = SERVING_POLL
                self._report_serving(volume, status)
                self._bound_files(process)
                if answered - began > STABLE_SECONDS:
                    self._failures = 0
        self._reap(process, success=None)

    def _runs(self, volume: box.Volume) -> bool:
        """Tell whether the present relay can serve this without a restart."""
        record = self._directory / 'launched'
        return record.exists() and record.read_text() == _launch_digest(volume)

    def _launch(self, volume: box.Volume, *options: str) -> relay.Relay:
        if volume.lacks_key:
            # The status says so, and the conductor answers with the key.
            self._pause(None)
        self._finish_relay()
        self._directory.mkdir(mode=0o700, exist_ok=True)
        (self._directory / 'launched').write_text(_launch_digest(volume))
        command = [self._program, *options]
        command += ['--initiator-name', volume.initiator_name]
        command += ['--serial', volume.serial]
        for service in volume.services:
            command += ['--service', service]
        process = relay.Relay.spawn(self._directory, [*command, volume.url])
        self._relay = process
        (self._directory / 'pid').write_text(f'{process.pid}\n')
        deadline = time.monotonic() + HUNG_SECONDS
        while not self._pause(STARTING_POLL, process):
            try:
                self._send_start(process, volume)
                break
            except relay.ControlError as error:
                if time.monotonic() > deadline:
                    self._finish_relay()
                    raise _Failed(
                        f'the relay did not start: {error}'
                    ) from None
        return process

    @staticmethod
    def _send_start(process: relay.Relay, volume: box.Volume) -> None:
        secrets: dict[str, Any] = {'accounts': _accounts(volume)}
        if volume.backend_secret is not None:
            secrets['backend_secret'] = volume.backend_secret
        if volume.key is not None:
            secrets['keys'] = {'encrypt': volume.key}
        process.call('start', **secrets)

    def _finish_relay(self) -> int | None:
        process, self._relay = self._relay, None
        if process is None:
            return None
        status = process.finish()
        (self._directory / 'pid').unlink(missing_ok=True)
        return status

    def _reap(self, process: relay.Relay, success: int | None) -> None:
        """Raise why the relay ended, unless its status is ``success``."""
        status = self._finish_relay()
        if not status:
            if status is None or success is None:
                raise _Failed('the relay ended')
        elif status < 0:
            raise _Failed(f'the relay was killed by signal {-status}')
        else:
            cause = process.last_words() or f'the relay exited with {status}'
            raise _Failed(cause, refused=status in REFUSALS)

    def _bound_files(self, process: relay.Relay) -> None:
        # A missing file means that an agent died before it could signal.
        if self.events.rotate() or not self.events.path.exists():
            process.send_signal(signal.SIGHUP)
        log = self._directory / 'log'
        if log.stat().st_size > MAX_LOG_BYTES:
            os.truncate(log, 0)

    def _pause(
        self, seconds: float | None, process: relay.Relay | None = None
    ) -> bool:
        """Wait, and tell whether the process has ended."""
        ended = bool(process and process.ended(seconds, or_ready=self._bell))
        poller = select.poll()
        poller.register(self._bell, select.POLLIN)
        timeout = None if seconds is None else seconds * 1000
        if poller.poll(0 if process else timeout):
            raise _Interrupted
        return ended

    def _report_serving(
        self, volume: box.Volume, status: dict[str, Any]
    ) -> None:
        away = [leg for leg in status['legs'] if leg['state'] != 'connected']
        if away:
            cause = away[0].get('error') or 'connecting'
            reason = f'the storage is not reachable: {cause}'
            self._report(volume, box.State.STALLED, reason, status['size'])
        else:
            self._report(volume, box.State.SERVING, None, status['size'])

    def _report(
        self,
        volume: box.Volume,
        state: box.State,
        reason: str | None = None,
        size: int | None = None,
    ) -> None:
        outcome = box.VolumeStatus(
            binding_id=volume.binding_id,
            digest=volume.digest,
            state=state,
            reason=reason and reason[: box.MAX_REASON_LENGTH],
            lacks_key=volume.lacks_key,
            size=size,
        )
        with self._lock:
            if volume != self._wanted or outcome == self._outcome:
                return
            self._outcome = outcome
        LOG.info('%s: %s: %s', self.name, volume.task, state)
        self._on_change()


def _accounts(volume: box.Volume) -> list[dict[str, str]]:
    return [{'name': name, 'secret': key} for name, key in volume.accounts]


def _launch_digest(volume: box.Volume) -> str:
    """Fingerprint what a running relay cannot be told to change."""
    return dataclasses.replace(volume, accounts=(), key_ref=None).digest
