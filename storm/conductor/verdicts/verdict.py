"""How one resource stands."""

from collections.abc import Mapping
import dataclasses
import enum

from storm import model

OUTDATED = "the middle-box runs an older release's agent; restart it"
NO_SERVICE = (
    "the middle-box runs an older release's agent, which has no {0}; once its "
    'image is newer, take {0} out of the chain and add it again'
)

#: A part of a binding, and some of its fields as they are now known to be.
Report = tuple[model.Record, Mapping[str, object]]


class Standing(enum.Enum):
    READY = enum.auto()
    #: In a copy or the like, which may take any time.
    WORKING = enum.auto()
    #: On its way. This and FAILING become an error if they last.
    WAITING = enum.auto()
    FAILING = enum.auto()
    #: An error at once: only the tenant can do something about it.
    FAILED = enum.auto()


@dataclasses.dataclass(frozen=True)
class Verdict:
    standing: Standing
    reason: str | None = None
    #: Further fields of the resource, as they are now known to be.
    facts: Mapping[str, object] = dataclasses.field(default_factory=dict)
    #: Why a binding's monitor has just fallen silent.
    alarm: str | None = None
    #: These are stored in the same transaction as ``facts``.
    parts: tuple[Report, ...] = ()

    def with_facts(self, **facts: object) -> 'Verdict':
        return dataclasses.replace(self, facts={**self.facts, **facts})

    def without_facts(self) -> 'Verdict':
        return Verdict(self.standing, self.reason)


READY = Verdict(Standing.READY)
