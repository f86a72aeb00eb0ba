"""Asks one box for its status, and times its silences."""

from collections.abc import Callable
import math

from storm.conductor import context
from storm.rpc import box
from storm.rpc import box_client

Answer = box.Status | box_client.BoxError

#: A box that lets calls time out is left alone for so many times as long.
REST = 2


class Calls:
    def __init__(
        self, ctx: context.Context, clock: Callable[[], float]
    ) -> None:
        self._ctx = ctx
        self._clock = clock
        self._silent_since = math.inf
        self._failure: box_client.BoxError | None = None
        self._resting_until = -math.inf

    def ask(self, endpoint: box_client.Endpoint, *, alone: bool) -> Answer:
        """Call the box, unless that would hold up work with the others."""
        began = self._clock()
        if self._failure and not alone and began < self._resting_until:
            return self._failure
        try:
            self._failure = None
            return self._ctx.boxes.status(endpoint)
        except box_client.BoxError as error:
            now = self._clock()
            self._failure = error
            self._resting_until = now + REST * (now - began)
            return error

    def silence(self, answered: bool) -> float:
        """Return for how many seconds the box has not answered."""
        now = self._clock()
        since = math.inf if answered else min(self._silent_since, now)
        self._silent_since = since
        return max(0.0, now - since)
