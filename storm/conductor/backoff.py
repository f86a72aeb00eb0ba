"""Spaces out the attempts at a step that keeps coming up."""

from collections.abc import Iterable
import dataclasses

from storm.conductor import steps
from storm.conductor.verdicts import Standing
from storm.conductor.verdicts import Verdict

FIRST_DELAY = 0.1
#: Somebody is waiting for a volume that is merely busy.
LONGEST_WHILE_BUSY = 5.0
#: What these learn holds for a while only, so they are bound to come up again.
_RECURRING = steps.VetConversion, steps.CheckMembers


@dataclasses.dataclass(frozen=True)
class _Attempt:
    time: float
    delay: float
    setback: Verdict | None


class BackOff:
    """A step that succeeds and is due again counts as much as one that fails.

    Otherwise a box that is slow to be deleted would be deleted without pause.
    """

    def __init__(self, longest: float, longest_between_boots: float) -> None:
        self._longest = longest
        self._longest_between_boots = longest_between_boots
        self._attempts: dict[steps.Step, _Attempt] = {}
        #: When each box was last discarded, until a working one follows.
        self._discarded: dict[str, _Attempt] = {}

    def due(self, step: steps.Step) -> float:
        """Return the time from which the step may be taken."""
        attempts = [self._attempts.get(step)]
        if isinstance(step, steps.DiscardBox):
            attempts.append(self._discarded.get(step.subject))
        return max((a.time + a.delay for a in attempts if a), default=0.0)

    def setback(self, step: steps.Step) -> Verdict | None:
        """Return why the step came to nothing when it was last taken."""
        last = self._attempts.get(step)
        return last.setback if last else None

    def note(
        self, step: steps.Step, now: float, setback: Verdict | None
    ) -> None:
        if isinstance(step, _RECURRING) and not setback:
            self._attempts.pop(step, None)
            return
        last = self._attempts.get(step)
        delay = min(last.delay * 2 if last else FIRST_DELAY, self._longest)
        if setback and setback.standing is Standing.WORKING:
            delay = min(delay, LONGEST_WHILE_BUSY)
        self._attempts[step] = _Attempt(now, delay, setback)
        if isinstance(step, steps.DiscardBox) and not setback:
            # A boot can take longer to fail than any step is held back, so
            # each failed box is left standing until it is twice as old as the
            # one before.
            before = self._discarded.get(step.subject)
            lifetime = now - before.time if before else 0.0
            delay = min(2 * lifetime, self._longest_between_boots)
            self._discarded[step.subject] = _Attempt(now, delay, None)

    def note_working_box(self, box_id: str) -> None:
        self._discarded.pop(box_id, None)

    def setbacks(self, plan: Iterable[steps.Step]) -> dict[str, Verdict]:
        """Return what holds up the steps still needed, by their subject."""
        setbacks: dict[str, Verdict] = {}
        for step in plan:
            if setback := self.setback(step):
                setbacks.setdefault(step.subject, setback)
        return setbacks

    def forget(self, before: float, but: Iterable[steps.Step] = ()) -> None:
        needed = set(but)
        self._attempts = {
            step: last
            for step, last in self._attempts.items()
            if last.time >= before or step in needed
        }
