"""Waiting for a condition instead of sleeping."""

from collections.abc import Callable
import time
from typing import TypeVar

T = TypeVar('T')

#: Seconds. Only a failing test waits this long, so it can be generous.
PATIENCE = 60.0


def wait_for(
    condition: Callable[[], T | None],
    what: str,
    timeout: float = PATIENCE,
) -> T:
    """Call *condition* until its result is true, and return that result."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f'waited {timeout:g} s for {what}')
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return result
