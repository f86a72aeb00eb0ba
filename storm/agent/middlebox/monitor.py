"""A volume's monitor: its files, its orders, and what it is asked."""

from collections.abc import Iterable
import contextlib
import pathlib
import time
from typing import Any

from storm.agent.middlebox import control
from storm.common import files
from storm.rpc import box

#: Among a volume's services, where plugins go by their paths.
NAME = 'monitor'
#: A monitor whose heartbeat stands still for this long is silent.
SILENT_SECONDS = 10.0
#: A relay's death is told until the next one has served for this long, so
#: that the conductor hears of it, and hears of a crash loop only once.
MOURNING_SECONDS = 5.0
RETRY_SECONDS = 1.0


def is_monitor(service: str) -> bool:
    return box.service_name(service) == NAME


def option(key: str, value: object) -> str:
    """Give what adds an option to a service."""
    return f',{key}={str(value).replace(",", ",,")}'


class Monitor:
    """What outlasts one set of orders, and one relay."""

    def __init__(self, directory: pathlib.Path) -> None:
        self._directory = directory
        self._rules = directory / 'rules'
        #: Exists while the relay may have read other rules than the file's.
        self._stale = directory / 'rules.stale'
        self._state = directory / 'monitor-state'
        self._error: str | None = None
        #: The orders that were last tried, and when they may be again.
        self._tried: box.Monitor | None = None
        self._retry_at = 0.0
        self._death: str | None = None
        #: The incident for which this agent last started a relay, if any.
        self._held_for: str | None = None
        #: The last epoch and heartbeat, and when each was first seen.
        self._epoch = self._heartbeat = -1
        self._began = self._beat_at = 0.0

    def prepare(
        self, volume: box.Volume, services: Iterable[str]
    ) -> list[str]:
        """Return the services for a new relay. The last one has ended."""
        orders = volume.monitor
        if orders is None:
            if volume.task is box.Task.SERVE:
                # A monitor that is added again starts afresh.
                self._state.unlink(missing_ok=True)
                self._death = None
            return list(services)
        self._write(orders.rules)
        self._stale.unlink(missing_ok=True)
        options = option('rules', self._rules) + option('state', self._state)
        if orders.order is box.Order.HOLD:
            options += option('held', orders.incident)
            self._held_for = orders.incident
        return [each + options * is_monitor(each) for each in services]

    def attend(
        self, volume: box.Volume, status: control.Reply, epoch: int
    ) -> box.MonitorStatus | None:
        """Give a serving relay what it lacks, and tell how it stands."""
        if volume.monitor is None:
            return None
        # By its place, because a plugin may have declared the same name.
        place = [*map(is_monitor, volume.services)].index(True)
        said = status['services'][place]
        self._listen(epoch, said['heartbeat'])
        if volume.monitor != self._tried or time.monotonic() >= self._retry_at:
            self._enforce(volume.monitor, said)
        return box.MonitorStatus(
            epoch=epoch,
            coverage=box.Coverage(said['coverage']),
            coverage_reason=clipped(said.get('coverage_reason')),
            suspect_ms=said.get('suspect_ms', 0),
            incident=said.get('incident') or None,
            started_ms=said.get('started_ms', 0),
            damaged=said.get('damaged', 0),
            held=bool(said.get('held')),
            error=clipped(self._error),
        )

    def has_lost_hold(
        self, volume: box.Volume, said: box.MonitorStatus | None
    ) -> bool:
        """Tell whether the box was restarted before it was told of a hold.

        Only a new relay can take the hold up. One is enough, since a relay
        that has seen the incident dismissed never will.
        """
        orders = volume.monitor
        if not (orders and said and orders.order is box.Order.HOLD):
            return False
        return said.incident is None and self._held_for != orders.incident

    def mourn(self, reason: str) -> None:
        """Note that the relay has died, or would not start."""
        self._death = reason

    @property
    def silence(self) -> str | None:
        if self._death:
            return clipped(self._death)
        if self._epoch < 0:
            return None
        stopped = time.monotonic() - self._beat_at > SILENT_SECONDS
        return 'its heartbeat has stopped' if stopped else None

    def incident(self, offset: int) -> control.Reply:
        return self._ask('incident', offset)

    def freeze(self, seconds: int) -> None:
        if not 0 < seconds <= box.MAX_FREEZE_SECONDS:
            raise ValueError(f'freeze for 1 to {box.MAX_FREEZE_SECONDS} s')
        try:
            self._ask('freeze', seconds, box.FREEZE_WAIT_SECONDS)
        except control.Refusal:
            raise
        except control.ControlError:
            # The guest must not wait for a freeze that nobody will use.
            with contextlib.suppress(control.ControlError):
                self.thaw()
            raise

    def thaw(self) -> None:
        self._ask('thaw')

    def _listen(self, epoch: int, heartbeat: int) -> None:
        now = time.monotonic()
        if epoch != self._epoch:
            self._began = now
        if (epoch, heartbeat) != (self._epoch, self._heartbeat):
            self._epoch, self._heartbeat, self._beat_at = epoch, heartbeat, now
        if now - self._began > MOURNING_SECONDS:
            self._death = None

    def _enforce(self, orders: box.Monitor, said: dict[str, Any]) -> None:
        """Each step is decided by how things stand, so none is done twice."""
        self._tried, self._error = orders, None
        if _is_due(orders, said):
            self._order(f'{orders.order}', orders.incident)
        self._write(orders.rules)
        if self._stale.exists() and self._order('reload'):
            self._stale.unlink()

    def _order(self, action: str, argument: object = '') -> bool:
        try:
            self._ask(action, argument)
        except control.ControlError as error:
            cause = getattr(error, 'cause', str(error))
            cause = cause.replace(f'{self._directory}/', '')
            self._error = f'the monitor cannot {action}: {cause}'
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return False
        return True

    def _write(self, rules: str) -> None:
        data = rules.encode()
        if not (self._rules.exists() and self._rules.read_bytes() == data):
            self._stale.touch()
            files.replace(self._rules, data)

    def _ask(
        self,
        action: str,
        argument: object = '',
        timeout: float = control.TIMEOUT,
    ) -> control.Reply:
        return control.Call(
            self._directory,
            'service',
            service=NAME,
            action=action,
            argument=str(argument),
        ).reply(timeout)


def _is_due(orders: box.Monitor, said: dict[str, Any]) -> bool:
    if orders.incident is None or orders.incident != said.get('incident'):
        return False
    if orders.order is box.Order.RELEASE:
        return bool(said['held'])
    return orders.order is box.Order.DISMISS


def clipped(text: str | None) -> str | None:
    return text[: box.MAX_REASON_LENGTH] if text else None
