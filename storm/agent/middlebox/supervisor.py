"""Keeps one volume's relay doing what the conductor last asked."""

from collections.abc import Callable
import contextlib
import logging
import os
import pathlib
import shutil
import threading
import time
from typing import Any

from storm.agent.middlebox import caches
from storm.agent.middlebox import clones
from storm.agent.middlebox import control
from storm.agent.middlebox import crashes
from storm.agent.middlebox import exports
from storm.agent.middlebox import headers
from storm.agent.middlebox import insights
from storm.agent.middlebox import jobs
from storm.agent.middlebox import journal
from storm.agent.middlebox import leakage
from storm.agent.middlebox import memory
from storm.agent.middlebox import meter
from storm.agent.middlebox import monitor
from storm.agent.middlebox import progress
from storm.agent.middlebox import relay
from storm.agent.middlebox import replication
from storm.agent.middlebox import rollbacks
from storm.agent.middlebox import runner
from storm.agent.middlebox import shifts
from storm.agent.middlebox import spool
from storm.rpc import box

LOG = logging.getLogger(__name__)

#: Pauses before each restart in a row. The last one repeats.
BACK_OFF = (0.0, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0)
#: A relay that has worked for this long starts the series again.
STABLE_SECONDS = 5.0
#: The first version of a relay's control protocol that has errands.
ERRANDS_PROTOCOL = 2


class Supervisor(threading.Thread):
    """The one thread that touches a volume's relay and its directory."""

    def __init__(
        self,
        program: relay.Program,
        directory: pathlib.Path,
        wanted: box.Volume | None,
        on_change: Callable[[], None],
        shared: exports.Exports,
        shares: Callable[[], memory.Shares],
        disk: caches.Disk,
    ) -> None:
        super().__init__(name=directory.name, daemon=True)
        self.events = spool.EventLog(directory)
        self.log = journal.Journal(directory, directory.name)
        self.headers = headers.Backups(directory)
        self.monitor = monitor.Monitor(directory)
        self.meter = meter.Meter()
        self.surveyor = leakage.Surveyor(directory)
        #: True once nothing is left of the volume.
        self.finished = False
        self._directory = directory
        self._on_change = on_change
        self._exports = shared
        self._failures = 0
        self._crashes = crashes.Crashes()
        self._lock = threading.Lock()
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._runner = runner.Runner(
            program,
            directory,
            self.events,
            self.log,
            self.monitor,
            self._bell,
            shares,
            disk,
        )
        self._progress: progress.Progress | None = None
        self._unreached: tuple[str, ...] = ()
        self._rollback: rollbacks.Rollback | None = None
        self._wanted = wanted
        self._outcome: box.VolumeStatus | None = None

    def want(self, wanted: box.Volume | None) -> bool:
        """Set the goal, or return False if this supervisor has finished."""
        with self._lock:
            if not self.finished and _goal(wanted) != _goal(self._wanted):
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
                crashing=self._crashes.loop(wanted) if wanted else None,
                has_log=bool(wanted and wanted.log),
            )

    def insight(self) -> box.Insight:
        """Ask the relay what it has counted, if one serves."""
        with self._lock:
            volume, outcome = self._wanted, self._outcome
        serving = box.State.SERVING, box.State.STALLED
        if not (volume and outcome and outcome.state in serving):
            return box.Insight()
        try:
            status = control.Call(self._directory, 'status').reply()
        except control.ControlError:
            return box.Insight()
        if status['state'] != 'serving' or not self._runner.running(volume):
            return box.Insight()
        age_ms = (time.time_ns() // 1000 - self._runner.epoch) // 1000
        return insights.report(volume, status, max(age_ms, 0))

    def differences(self, offset: int) -> control.Reply:
        return replication.differences(self._directory, offset)

    def refresh(self) -> None:
        self._runner.refresh()

    def run(self) -> None:
        self._runner.adopt()
        while not self.finished:
            with self._lock:
                with contextlib.suppress(BlockingIOError):
                    os.eventfd_read(self._bell)
                wanted = self._wanted
            self._failures = 0
            with contextlib.suppress(runner.Interrupted):
                if wanted:
                    self._persevere(wanted)
                else:
                    self._retire()
            if self._rollback:
                self._rollback.abandon()
                self._rollback = None
        self.events.close()
        os.close(self._bell)
        self._on_change()

    def _stop(self) -> None:
        """End the relay, between those that use it and the one it uses."""
        self._exports.await_leavers(self.name)
        self._runner.finish()
        self._exports.release(self.name)

    def _retire(self) -> None:
        self._stop()
        shutil.rmtree(self._directory, ignore_errors=True)
        with self._lock:
            self.finished = self._wanted is None

    def _persevere(self, volume: box.Volume) -> None:
        """Work at one goal until it changes."""
        logged = None
        while True:
            try:
                self._attempt(volume)
            except runner.Interrupted:
                raise
            except Exception as error:
                # Whatever went wrong, the volume must keep its supervisor.
                expected = isinstance(error, runner.Failed)
                if str(error) != logged or not self._failures:
                    logged = str(error)
                    LOG.warning(
                        '%s: %r', self.name, logged, exc_info=not expected
                    )
                    self.log.note(logged)
                self._fail(volume, error)
            else:
                if volume.task is not box.Task.PAUSE:
                    self._crashes.forget()
                self._report(volume, box.State.DONE)
                self._runner.pause(None)

    def _fail(self, volume: box.Volume, error: Exception) -> None:
        if isinstance(error, runner.Failed) and error.crashed:
            self._crashes.add(volume, str(error))
        if volume.monitor:
            self.monitor.mourn(str(error))
        refused = isinstance(error, runner.Failed) and error.refused
        why = {'reason': str(error), 'doubt': replication.doubt(str(error))}
        lasting = volume.task in (box.Task.SERVE, box.Task.DRAIN)
        # Only the store itself can tell that it has not been rolled back.
        if refused and not (lasting or self._rollback):
            self._report(volume, box.State.REFUSED, **why)
            self._runner.pause(None)
        self._report(volume, box.State.FAILING, **why)
        self._runner.pause(BACK_OFF[min(self._failures, len(BACK_OFF) - 1)])
        self._failures += 1

    def _attempt(self, volume: box.Volume) -> None:
        if not self._runner.launched_for(volume):
            # It is of another copy, or of one whose source may now change.
            progress.forget(self._directory)
        self._progress, self._unreached = None, ()
        clone = volume.clone
        if clone and volume.task in exports.RELAYED:
            clones.await_export(self._runner, self._exports, volume, clone)
        if volume.copy:
            self._copy(volume, volume.copy)
        elif volume.task is box.Task.SERVE:
            self._serve(volume)
        elif volume.task is box.Task.DRAIN:
            self._drain(volume)
        elif volume.task is box.Task.PAUSE:
            self._stop()
        elif clone and volume.task not in exports.RELAYED:
            self._stop()
            clones.change_version(self._runner, self._exports, volume, clone)
        elif volume.rollback:
            self._roll_back(volume, volume.rollback)
        elif volume.task is box.Task.FORMAT:
            jobs.format_once(self._runner, volume)
        elif volume.replication and volume.replication.choice:
            self._choose(volume, volume.replication)
        else:
            jobs.run(self._runner, volume, f'--{volume.task}')

    def _choose(self, volume: box.Volume, members: box.Replication) -> None:
        # Apart from the volume's events, which are taken away as they come.
        events = self._directory / 'choice'
        self._runner.finish()
        events.unlink(missing_ok=True)
        try:
            choice = f'--choose={members.choice}'
            jobs.run(self._runner, volume, choice, '--events', str(events))
        finally:
            self._unreached = replication.unreached(
                members, volume.url, events
            )

    def _copy(self, volume: box.Volume, copy: box.Copy) -> None:
        """Copy and verify.

        The exit status of an adopted relay cannot be known, so one that ends
        is followed by another, which has little to do but verify.
        """
        done = self._progress = progress.Progress(self._directory, copy)
        if not self._failures:
            self._report(volume, box.State.PENDING)
        process = self._runner.running(volume) or self._runner.launch(
            volume,
            *(f'--{copy.direction}', copy.url),
            *('--resume-at', str(done.checkpoint)),
            *('--events', str(self.events.path)),
        )
        resumed_at = done.checkpoint
        for status in self._runner.watch(process, volume):
            if status['copy']:
                done.note(status['copy'])
                why = shifts.stall(volume, status)
                self._report(volume, box.State.PENDING, reason=why)
            if done.checkpoint > resumed_at:
                self._failures = 0
        try:
            last_words = self._runner.reap(volume)
        except runner.Failed as failure:
            if failure.refused:
                done.start_over()
            raise
        done.complete(last_words)

    def _serve(self, volume: box.Volume) -> None:
        options = ['--listen', volume.listen, '--mode', volume.mode]
        options += ['--events', str(self.events.path)]
        reservations = self._directory / 'reservations'
        if volume.mode is box.Mode.ACTIVE and not volume.inner:
            options += ['--reservations-file', str(reservations)]
        if not self._runner.running(volume):
            jobs.format_log(self._runner, volume)
        process = self._runner.running(volume) or self._runner.launch(
            volume, *options
        )
        if volume.inner:
            # They would be stale, should this box come first again.
            reservations.unlink(missing_ok=True)
        began = None
        shift = shifts.Shift(self._directory, volume, self._exports)
        with contextlib.closing(shift):
            for status in self._runner.watch(process, volume):
                if status['state'] != 'serving':
                    continue
                self.meter.note(status)
                outdated = status['protocol'] < ERRANDS_PROTOCOL
                if shift.errands and outdated and process.adopted:
                    self._runner.finish()
                    raise runner.Failed('replacing a relay that is too old')
                began = began or time.monotonic()
                served = time.monotonic() - began
                self._crashes.worked(served)
                self._report_serving(volume, status, shift.results(status))
                shift.advance(status)
                if served > STABLE_SECONDS:
                    self._failures = 0
        self._runner.reap(volume)
        raise runner.Failed('the relay ended', crashed=bool(volume.plugins))

    def _drain(self, volume: box.Volume) -> None:
        """Only a relay's exit status shows that the log is empty for good.

        So none is adopted. And since a stop has little time, that comes last.
        """
        jobs.format_log(self._runner, volume)
        options = '--listen', volume.listen, '--events', str(self.events.path)
        process = self._runner.launch(volume, *options)
        for status in self._runner.watch(process, volume):
            if status['state'] != 'serving':
                continue
            cache = caches.said(volume, status)
            if cache and cache['log'] == box.LogState.CLEAN:
                self._runner.reap(volume)
                return
            why = shifts.stall(volume, status)
            why = why or caches.log_error(volume, status)
            state = box.State.FAILING if why else box.State.PENDING
            self._report(volume, state, reason=why)
        self._runner.reap(volume)
        raise runner.Failed('the relay ended')

    def _roll_back(self, volume: box.Volume, order: box.Rollback) -> None:
        self._rollback = self._rollback or rollbacks.Rollback(
            self._directory, self._exports, volume, order
        )
        options = '--listen', volume.listen, '--events', str(self.events.path)
        for fields in self._rollback.run(self._runner, *options):
            self._report(volume, **fields)

    def _report_serving(
        self, volume: box.Volume, status: control.Reply, fields: dict[str, Any]
    ) -> None:
        state = box.State.SERVING
        if away := shifts.stall(volume, status):
            state, fields['reason'] = box.State.STALLED, away
        fields['log_error'] = caches.log_error(volume, status)
        epoch = self._runner.epoch
        fields['monitor'] = self.monitor.attend(volume, status, epoch)
        if self.monitor.has_lost_hold(volume, fields['monitor']):
            self._runner.finish()
            raise runner.Failed('replacing a relay that has lost its hold')
        for service in status['services']:
            if service['name'] == 'encrypt':
                fields['header_digest'] = service.get('header_digest')
        self._report(volume, state, size=status['size'], **fields)

    def _report(
        self, volume: box.Volume, state: box.State, **fields: Any
    ) -> None:
        if self._progress:
            fields |= self._progress.fields
        fields['unreached'] = self._unreached
        fields['crashing'] = self._crashes.loop(volume)
        if volume.monitor:
            fields['silence'] = self.monitor.silence
        for name in 'reason', 'key_error':
            if fields.get(name):
                fields[name] = fields[name][: box.MAX_REASON_LENGTH]
        outcome = box.VolumeStatus(
            binding_id=volume.binding_id,
            digest=volume.digest,
            state=state,
            lacks_key=volume.lacks_key,
            has_log=volume.log is not None,
            **fields,
        )
        with self._lock:
            before = self._outcome
            if _goal(volume) != _goal(self._wanted) or outcome == before:
                return
            self._outcome = outcome
        if before is None or before.state is not state:
            LOG.info('%s: %s: %s', self.name, volume.task, state)
        self._on_change()


def _goal(volume: box.Volume | None) -> object:
    """Return all of the orders but a copy's checkpoint, which is only news."""
    return volume and (volume.digest, volume.key, volume.other_key)
