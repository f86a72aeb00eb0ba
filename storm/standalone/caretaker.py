"""The daemon's chores: what neither conductor nor steering agent knows of."""

import logging
import subprocess
import threading
import time

from storm.common import loops
from storm.standalone import addresses
from storm.standalone import backends
from storm.standalone import boxes
from storm.standalone import exports
from storm.standalone import fabric
from storm.standalone import processes
from storm.standalone import supervisor
from storm.standalone import tgt
from storm.standalone import volumes
from storm.standalone.layout import Layout

LOG = logging.getLogger(__name__)

#: Seconds between looks for a dead process, and between full checks.
_GLANCE, _CHECK = 0.25, 10.0
#: Seconds between boxes, so that checking many costs no more than a few.
_BOX_PAUSE = 1.0


class Caretaker:
    def __init__(
        self, layout: Layout, network: addresses.StorageNetwork
    ) -> None:
        self._layout = layout
        self._network = network
        self._table = processes.Table(layout)
        self._exports = exports.Exports(layout, network)
        self._supervisor: subprocess.Popen[bytes] | None = None
        #: The tgtd that has been given its targets, and when to look again.
        self._tgtd: int | None = None
        self._check_at = 0.0

    def start(self) -> None:
        """Do the chores for as long as the process lives."""
        for chore, purpose, interval in (
            (self._revive_supervisor, 'restart the supervisor', _GLANCE),
            (self._restore_exports, 'restore the exports', _GLANCE),
            (self._mend_cables, 'mend the network', _CHECK),
            (self._sweep_backends, 'clean the back ends', _CHECK),
        ):
            threading.Thread(
                target=loops.repeat,
                args=(chore, purpose, interval, threading.Event()),
                daemon=True,
            ).start()

    def _revive_supervisor(self) -> None:
        if self._supervisor and self._supervisor.poll() is None:
            return
        self._supervisor = self._table.revive(supervisor.NAME)
        if self._supervisor:
            LOG.warning('The supervisor had died, and has been restarted.')

    def _restore_exports(self) -> None:
        # tgtd keeps nothing, so each new one starts with no targets.
        tgtd = self._table.pid(tgt.NAME)
        if tgtd and (tgtd != self._tgtd or time.monotonic() > self._check_at):
            for iqn, problem in self._exports.restore().items():
                LOG.warning('Cannot export %s: %s', iqn, problem)
            self._tgtd, self._check_at = tgtd, time.monotonic() + _CHECK

    def _mend_cables(self) -> None:
        fabric.build(self._layout, self._network)
        for box in boxes.present(self._layout):
            box.mend()
            time.sleep(_BOX_PAUSE)

    def _sweep_backends(self) -> None:
        with volumes.Volumes(self._layout).lock():
            backends.Backends(self._layout).sweep()
