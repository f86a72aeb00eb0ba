"""All that is done for one serving relay, under one set of orders."""

import contextlib
import pathlib
from typing import Any

from storm.agent.middlebox import control
from storm.agent.middlebox import dispersal
from storm.agent.middlebox import errands
from storm.agent.middlebox import exports
from storm.agent.middlebox import replication
from storm.agent.middlebox import stores
from storm.agent.middlebox import versions
from storm.rpc import box


class Shift:
    """Ask for :meth:`results` before each :meth:`advance`.

    Then a size or a digest is never older than the errand reported with it.
    """

    def __init__(
        self,
        directory: pathlib.Path,
        volume: box.Volume,
        shared: exports.Exports,
    ) -> None:
        self._volume, self._exports = volume, shared
        growth = None
        if volume.clone and volume.clone.size:
            growth = versions.Growth(
                directory, lambda: shared.tree(volume), volume.clone.size
            )
        self.errands = errands.Errands(directory, volume, growth)
        self._gauge = stores.Gauge(volume) if stores.topmost(volume) else None
        #: By the field of the status that each fills.
        self._attendants: dict[
            str, replication.Attendant | dispersal.Attendant
        ] = {}
        if volume.replication:
            copies = replication.Attendant(directory, volume.replication)
            self._attendants['replication'] = copies
        if volume.dispersal:
            members = dispersal.Attendant(directory, volume.dispersal)
            self._attendants['dispersal'] = members

    def results(self, status: control.Reply) -> dict[str, Any]:
        """Return fields of a :class:`box.VolumeStatus`."""
        fields = self.errands.results()
        for name, attendant in self._attendants.items():
            # The relay has ended between two pages.
            with contextlib.suppress(control.ControlError):
                fields[name] = attendant.report(status)
        if self._gauge:
            fields['store'] = self._gauge.report(status)
        return fields

    def advance(self, status: control.Reply) -> None:
        if self._gauge:
            self._exports.attend(self._volume.binding_id, status)
        self.errands.advance()
        for attendant in self._attendants.values():
            attendant.advance()

    def close(self) -> None:
        self.errands.close()
        for attendant in self._attendants.values():
            attendant.close()


def stall(volume: box.Volume, status: control.Reply) -> str | None:
    """Say why a relay is holding its I/O, if it is."""
    for leg in status['legs']:
        if leg['state'] != 'connected' and not leg.get('optional'):
            if volume.clone:
                return exports.NOT_SERVED
            cause = leg.get('error') or 'connecting'
            return f'the storage is not reachable: {cause}'
    return replication.stall(status) or stores.stall(volume, status)
