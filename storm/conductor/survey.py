"""Asks the compute and network drivers, no more often than is of use."""

from collections.abc import Callable
import math

from storm import model
from storm.conductor import context
from storm.conductor.world import Platform

#: While a box is awaited, asking takes about one part in so many of the time.
THRIFT = 10


class Survey:
    """Remembers the last answer, or why there was none, for one box."""

    def __init__(
        self, ctx: context.Context, clock: Callable[[], float]
    ) -> None:
        self._ctx = ctx
        self._options = ctx.conf.conductor
        self._clock = clock
        self._last: Platform | str | None = None
        self._asked_at = clock()
        self._took = 0.0

    def forget(self) -> None:
        self._last, self._asked_at = None, -math.inf

    def of_answering(self, box: model.Middlebox) -> Platform | None:
        """Check now and then on a box that shows by itself that it runs."""
        last, age = self._last, self._clock() - self._asked_at
        broken = isinstance(last, Platform) and not (
            last.network and last.port
        )
        recent = age < self._options.platform_interval
        if box.address and recent and not broken:
            return None
        answer = self.ask(box)
        return answer if isinstance(answer, Platform) else None

    def recall(self, silent_for: float) -> Platform | str | None:
        """Return what was said of a silent box, unless it is time to ask."""
        pause = max(self._took * THRIFT, silent_for / THRIFT)
        pause = min(pause, silent_for, self._options.max_retry_interval)
        return self._last if self._clock() - self._asked_at < pause else None

    def ask(self, box: model.Middlebox) -> Platform | str:
        drivers, began = self._ctx.drivers, self._clock()
        try:
            self._last = Platform(
                network=drivers.network.find_network(box.chain_id),
                port=drivers.network.find_port(box.chain_id, box.id),
                server=drivers.compute.find(box.id),
            )
        except Exception as error:
            self._last = context.explain(error)
        self._asked_at = self._clock()
        self._took = self._asked_at - began
        return self._last
