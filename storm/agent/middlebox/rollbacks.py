"""The rollback of a store's first volume, during which its clones go on."""

from collections.abc import Iterator
import contextlib
import pathlib
from typing import Any

from storm.agent.middlebox import control
from storm.agent.middlebox import errands
from storm.agent.middlebox import exports
from storm.agent.middlebox import runner
from storm.agent.middlebox import shifts
from storm.agent.middlebox import stores
from storm.rpc import box


class Rollback(errands.Errand):
    """It outlasts the relay, which ends for a rollback that is new."""

    def __init__(
        self,
        directory: pathlib.Path,
        shared: exports.Exports,
        volume: box.Volume,
        order: box.Rollback,
    ) -> None:
        super().__init__(directory)
        self._exports, self._order = shared, order
        self._volume = stores.without_services_above(volume)
        self._tree = shared.tree(volume)

    def run(
        self, relays: runner.Runner, *options: str
    ) -> Iterator[dict[str, Any]]:
        """Yield fields of the volume's status, for as long as relays work."""
        volume = self._volume
        while True:
            was_settled = self._is_settled
            process = relays.running(volume) or relays.launch(volume, *options)
            shift = shifts.Shift(self._directory, volume, self._exports)
            with contextlib.closing(shift):
                for status in relays.watch(process, volume):
                    if status['state'] == 'serving':
                        yield shift.results(status) | self._results(status)
                        self.advance()
                        shift.advance(status)
            if self._call:
                # The relay has answered as it ended.
                self.advance()
            if was_settled or not self._is_settled:
                relays.reap(volume)
                raise runner.Failed(self.error or 'the relay ended')
            relays.finish()

    def advance(self) -> None:
        # What has been reported as refused must not happen after all.
        if not self.declined:
            super().advance()

    @property
    def _is_settled(self) -> bool:
        return self.done or self.declined

    def _results(self, status: control.Reply) -> dict[str, Any]:
        state = box.State.FAILING if self.error else box.State.PENDING
        if self._is_settled:
            state = box.State.DONE if self.done else box.State.REFUSED
        reason = self.error or shifts.stall(self._volume, status)
        return {'state': state, 'reason': reason}

    def _send(self) -> control.Call:
        snapshot, generation = self._order.snapshot, self._order.generation
        return self._tree.send(
            'rollback', box.FIRST_VERSION, snapshot, generation
        )
