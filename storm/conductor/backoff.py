"""Spaces out the attempts at a step that keeps coming up."""

from collections.abc import Iterable
import dataclasses

from storm.conductor import steps

FIRST_DELAY = 0.1


@dataclasses.dataclass(frozen=True)
class _Attempt:
    time: float
    delay: float
    failure: str | None


class BackOff:
    """A step that succeeds and is due again counts as much as one that fails.

    Otherwise a box that dies on every boot would be booted without pause.
    """

    def __init__(self, longest: float) -> None:
        self._longest = longest
        self._attempts: dict[steps.Step, _Attempt] = {}

    def due(self, step: steps.Step) -> float:
        """Return the time from which the step may be taken."""
        last = self._attempts.get(step)
        return last.time + last.delay if last else 0.0

    def failure(self, step: steps.Step) -> str | None:
        """Return why the step failed when it was last taken, if it did."""
        last = self._attempts.get(step)
        return last.failure if last else None

    def note(self, step: steps.Step, now: float, failure: str | None) -> None:
        last = self._attempts.get(step)
        delay = min(last.delay * 2 if last else FIRST_DELAY, self._longest)
        self._attempts[step] = _Attempt(now, delay, failure)

    def failures(self, plan: Iterable[steps.Step]) -> dict[str, str]:
        """Return why steps that are still needed fail, by their subject."""
        failures: dict[str, str] = {}
        for step in plan:
            if failure := self.failure(step):
                failures.setdefault(step.subject, failure)
        return failures

    def forget(self, before: float, but: Iterable[steps.Step] = ()) -> None:
        needed = set(but)
        self._attempts = {
            step: last
            for step, last in self._attempts.items()
            if last.time >= before or step in needed
        }
