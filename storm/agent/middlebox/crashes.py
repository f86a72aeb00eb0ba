"""Tells a relay that keeps crashing from one that had an accident."""

from storm.rpc import box

#: This many crashes make a loop, ...
LOOP = 3
#: ... unless a relay has worked for this long between them.
GOOD_SECONDS = 30.0


class Crashes:
    """One volume's record. A changed stack starts with a clean one."""

    def __init__(self) -> None:
        self._services: tuple[str, ...] = ()
        self._count = 0
        self._reason = ''

    def loop(self, volume: box.Volume) -> str | None:
        """Return the last crash's reason, if the relay keeps crashing."""
        looping = volume.services == self._services and self._count >= LOOP
        return self._reason if looping else None

    def add(self, volume: box.Volume, reason: str) -> None:
        if volume.services != self._services:
            self.forget()
        self._services = volume.services
        self._reason = reason[: box.MAX_REASON_LENGTH]
        self._count += 1

    def worked(self, seconds: float) -> None:
        if seconds > GOOD_SECONDS:
            self.forget()

    def forget(self) -> None:
        self._count = 0
