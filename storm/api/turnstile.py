"""Bounds the requests that wait for a box, which a tenant can make stall."""

import collections
from collections.abc import Iterator
import contextlib
import threading

from storm.model import errors


class Turnstile:
    """Each such request holds a thread. No one project gets all of them.

    Together, all the turnstiles must admit fewer than the server has threads:
    10 for the one project of standalone mode, and by default 32 in a cloud.
    """

    def __init__(self, what: str, *, per_project: int, in_all: int) -> None:
        self._what = what
        self._per_project = per_project
        self._in_all = in_all
        self._lock = threading.Lock()
        self._inside: collections.Counter[str] = collections.Counter()

    @contextlib.contextmanager
    def admit(self, project_id: str) -> Iterator[None]:
        one = collections.Counter([project_id])
        with self._lock:
            if (
                self._inside[project_id] >= self._per_project
                or self._inside.total() >= self._in_all
            ):
                raise errors.Unavailable(
                    f'too many {self._what} are being fetched at once; try '
                    'again shortly'
                )
            self._inside += one
        try:
            yield
        finally:
            with self._lock:
                self._inside -= one
