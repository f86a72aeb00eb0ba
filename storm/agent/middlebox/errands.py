"""What a serving relay is asked to do on the side: rescans and key changes.

Both are idempotent, so nothing is stored. They are asked for again whenever
the orders, the relay or the agent is new.
"""

import pathlib
import time
from typing import Any

from storm.agent.middlebox import control
from storm.rpc import box

#: Pauses after "not now", and after "no". Each try of a key may cost seconds.
RETRY_SECONDS = 1.0
RETRY_REFUSED_SECONDS = 15.0


class Errand:
    """A command that may take long, sent until it has succeeded."""

    def __init__(self, directory: pathlib.Path, **request: Any) -> None:
        self.done = False
        #: The last answer was "no", and not "not now".
        self.refused = False
        #: A store said so, and did nothing.
        self.declined = False
        self.error: str | None = None
        self._directory = directory
        self._request = request
        self._call: control.Call | None = None
        self._due = 0.0

    def advance(self) -> None:
        """Send the command or collect its answer, without waiting for it."""
        if self.done or time.monotonic() < self._due:
            return
        try:
            if self._call is None:
                self._call = self._send()
                self.done = self._call is None
            elif self._call.answered():
                call, self._call = self._call, None
                call.reply()
                self.done, self.refused, self.error = True, False, None
        except control.Refusal as refusal:
            self.refused, self.error = not refusal.passing, refusal.cause
            self.declined = isinstance(refusal, control.Declined)
            pause = RETRY_SECONDS if refusal.passing else RETRY_REFUSED_SECONDS
            self._due = time.monotonic() + pause
        except control.ControlError as error:
            self.error = str(error)

    def abandon(self) -> None:
        if self._call:
            self._call.hang_up()

    def _send(self) -> control.Call | None:
        """None means that nothing is left to do."""
        return control.Call(self._directory, **self._request)


class Errands:
    """Those that one set of orders has for one relay."""

    def __init__(
        self,
        directory: pathlib.Path,
        volume: box.Volume,
        growth: Errand | None = None,
    ) -> None:
        """:param growth: of the back end. A rescan waits for it."""
        self._volume, self._growth = volume, growth
        self._rescan = self._keys = None
        if volume.rescans:
            self._rescan = Errand(directory, command='rescan')
        if volume.other_key_action and not volume.lacks_key:
            adding = volume.other_key_action is box.KeyAction.ADD
            other, kept = volume.other_key, volume.key
            self._keys = Errand(
                directory,
                command='service',
                service='encrypt',
                action='add-key' if adding else 'remove-key',
                argument=other if adding else f'{other} {kept}',
            )
        self._all = list(filter(None, (growth, self._rescan, self._keys)))

    def __bool__(self) -> bool:
        return bool(self._all)

    def advance(self) -> None:
        for errand in self._all:
            is_growing = self._growth and not self._growth.done
            if not (errand is self._rescan and is_growing):
                errand.advance()

    def close(self) -> None:
        for errand in self._all:
            errand.abandon()

    def results(self) -> dict[str, Any]:
        """Return fields of a :class:`box.VolumeStatus`."""
        fields: dict[str, Any] = {}
        if self._rescan and self._rescan.done:
            fields['rescanned'] = self._volume.rescans
        elif self._rescan and self._rescan.error:
            fields['reason'] = f'cannot read the size: {self._rescan.error}'
        elif self._growth and not self._growth.done and self._growth.error:
            fields['reason'] = f'cannot grow: {self._growth.error}'
        if self._keys:
            fields['keys_settled'] = self._keys.done
            fields['key_error'] = self._keys.error
        return fields
