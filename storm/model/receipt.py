"""What a volume bears, to show that orders to destroy its data are over.

A database that was restored from a backup may show a rollback or an erase as
pending that has long been carried out, refused or called off. So the receipt
lies with the volume service.
"""

import dataclasses
import datetime
from typing import Self

_MOST_ROLLBACKS = (1 << 31) - 1
_FATES = 'kept', 'erased'


@dataclasses.dataclass(frozen=True)
class Receipt:
    #: That of the latest order that is over. So are all before it.
    ordered_at: datetime.datetime
    #: How often the volume had been rolled back by then.
    rollbacks: int
    erased: bool

    def __str__(self) -> str:
        time, fate = self.ordered_at.isoformat(), _FATES[self.erased]
        return f'{time} {self.rollbacks} {fate}'

    @classmethod
    def parse(cls, text: str | None) -> Self | None:
        """Give None for what is no receipt: a volume's owner can edit it."""
        try:
            time, count, fate = (text or '').split()
            found = cls(
                ordered_at=datetime.datetime.fromisoformat(time),
                rollbacks=int(count),
                erased=bool(_FATES.index(fate)),
            )
        except ValueError:
            return None
        sound = (
            found.ordered_at.tzinfo is datetime.UTC
            and found.ordered_at.year < datetime.MAXYEAR
            and 0 <= found.rollbacks <= _MOST_ROLLBACKS
        )
        return found if sound else None
