"""Bearing with trouble that StorM may get over by itself."""

import time
from types import TracebackType

from storm.client import errors

SECONDS = 300.0


def is_outage(error: BaseException) -> bool:
    """Tell whether a call has gone unanswered, and so may have had effect."""
    if isinstance(error, errors.APIError):
        return error.status in (502, 503, 504)
    return isinstance(error, errors.Unreachable)


class Patience:
    """Swallows outages, and failures of a removal, until they have lasted.

    ERROR need not end a removal: it is when the conductor stops waiting for a
    dead middle-box, and goes on alone. Enter the same instance for each poll.
    """

    def __init__(self) -> None:
        self._since: float | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        if not (
            isinstance(error, errors.Failed) or error and is_outage(error)
        ):
            self._since = None
            return False
        if self._since is None:
            self._since = time.monotonic()
        return time.monotonic() - self._since < SECONDS
