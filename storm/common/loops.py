"""Do something again and again: for ever, or until it has worked."""

from collections.abc import Callable
import logging
import threading
import time

LOG = logging.getLogger(__name__)


def repeat(
    step: Callable[[], object],
    purpose: str,
    interval: float,
    stopping: threading.Event,
) -> None:
    """Call a step until told to stop. A lasting failure is logged once."""
    complaint = None
    while not stopping.is_set():
        try:
            step()
            complaint = None
        except Exception as error:
            if repr(error) != complaint:
                LOG.warning('Cannot %s: %r', purpose, error)
                LOG.debug('The failure came from:', exc_info=True)
            complaint = repr(error)
        stopping.wait(interval)


def wait_until(condition: Callable[[], object], timeout: float) -> bool:
    """Poll a condition, and say whether it came true in time."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
