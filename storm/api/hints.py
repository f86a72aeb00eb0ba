"""Wakes the conductor without keeping a request waiting for the bus."""

import logging
import threading

from storm.api import request
from storm.rpc.box import Insight
from storm.rpc.box import Leakage
from storm.rpc.box import LogLine
from storm.rpc.box import Sample
from storm.rpc.steering import Gateway

LOG = logging.getLogger(__name__)


class Courier:
    """Sends hints from a thread of its own, and merges those that wait."""

    def __init__(self, conductor: request.Conductor) -> None:
        self._conductor = conductor
        self._lock = threading.Lock()
        #: A set that keeps its order.
        self._waiting: dict[str, None] = {}
        self._sending = False

    def wake(self, chain_id: str) -> None:
        with self._lock:
            self._waiting[chain_id] = None
            # Started on demand, since a WSGI server may fork after loading.
            if not self._sending:
                threading.Thread(target=self._send, daemon=True).start()
                self._sending = True

    def get_log(
        self, middlebox_id: str, binding_id: str | None, lines: int
    ) -> list[LogLine]:
        return self._conductor.get_log(middlebox_id, binding_id, lines)

    def get_samples(
        self, middlebox_id: str, binding_id: str, seconds: int
    ) -> list[Sample] | None:
        return self._conductor.get_samples(middlebox_id, binding_id, seconds)

    def get_leakage(
        self, middlebox_id: str, binding_id: str, leakage_id: str
    ) -> Leakage | None:
        return self._conductor.get_leakage(
            middlebox_id, binding_id, leakage_id
        )

    def get_insight(
        self, middlebox_id: str, binding_id: str
    ) -> Insight | None:
        return self._conductor.get_insight(middlebox_id, binding_id)

    def get_gateways(self) -> list[Gateway]:
        return self._conductor.get_gateways()

    def _send(self) -> None:
        while chain_id := self._next():
            try:
                self._conductor.wake(chain_id)
            except Exception:
                LOG.exception('Could not wake the conductor')

    def _next(self) -> str | None:
        with self._lock:
            if chain_id := next(iter(self._waiting), None):
                del self._waiting[chain_id]
            self._sending = chain_id is not None
            return chain_id
