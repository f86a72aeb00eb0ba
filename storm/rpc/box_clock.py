"""Times that a box gives, put by the caller's clock.

A box has no time server, and its clock may be minutes off. Whether a snapshot
is clean depends on comparing the two.
"""

import dataclasses
import math
import time

#: In milliseconds since 1970, and before the year 9000.
LATEST = 221_845_392_000_000


def now() -> int:
    return time.time_ns() // 10**6


@dataclasses.dataclass(frozen=True)
class Correction:
    #: When a call was sent, and the box's time as it answered, if it gave one.
    sent: int
    answered: int | None

    def __call__(self, moment: int) -> int:
        """Correct a time, in which 0 means none.

        The result is less than a second late, and may be early by as long as
        the call took. Whole seconds keep it steady from call to call.
        """
        if not moment or self.answered is None:
            return int(moment)
        behind = math.ceil((self.sent - self.answered) / 1000) * 1000
        return min(max(int(moment) + behind, 1), LATEST)
