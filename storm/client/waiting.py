"""Polling, for work that the conductor does in the background."""

from collections.abc import Callable, Iterator
import time

from storm.client import errors
from storm.client.transport import Document

#: Seconds that a wait lasts unless told otherwise.
WAIT = 600.0

#: Is told, in a few words, each new state of what is still awaited.
Tell = Callable[[str], None]


def silent(state: str) -> None:
    pass


def poll(
    fetch: Callable[[], Document],
    subject: str,
    state_of: Callable[[Document], str],
    timeout: float,
    progress_of: Callable[[Document], object] = lambda item: None,
    tell: Tell = silent,
) -> Iterator[Document]:
    """Yield answers until ``timeout`` seconds pass with no progress."""
    deadline = time.monotonic() + timeout
    pause = 0.05
    progress = told = None
    while True:
        try:
            item = fetch()
        except (errors.Unreachable, errors.Unavailable) as error:
            # The work goes on while the API restarts.
            state = f'in an unknown state: {error}'
        else:
            yield item
            state = state_of(item)
            if progress != (progress := progress_of(item)):
                deadline = time.monotonic() + timeout
        if told != (told := state):
            tell(state)
        if time.monotonic() >= deadline:
            raise errors.Timeout(
                f'after {timeout:g} s, {subject} is still {state}'
            )
        time.sleep(pause)
        pause = min(pause * 1.3, 1.0)
