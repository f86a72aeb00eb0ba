"""One thing that a caller can ask for, as the caller sees it."""

from collections.abc import Mapping
import dataclasses

from storm.api.schemas import parts
from storm.api.validation import Schema
from storm.model import errors

#: The body of each status of success, or None if it has none.
Answers = dict[int, Schema | None]
Refusals = tuple[type[errors.StormError], ...]

NO_CONTENT: Answers = {204: None}
#: What may come of a call to the volume, key or image service.
DRIVER_REFUSALS: Refusals = (errors.NotFound, errors.Conflict, errors.NotReady)


@dataclasses.dataclass(frozen=True)
class Group:
    """A tag of the OpenAPI document, and a section of the reference."""

    name: str
    description: str


@dataclasses.dataclass(frozen=True)
class Operation:
    group: Group
    #: Generated clients name a method after it, so it is permanent.
    id: str
    summary: str
    description: str = ''
    _: dataclasses.KW_ONLY
    query: Schema = dataclasses.field(default_factory=parts.form)
    body: Schema | None = None
    answers: Mapping[int, Schema | None]
    #: Beyond those that any request with such a path and body can meet.
    refusals: Refusals = ()


def ok(**document: Schema) -> Answers:
    return {200: parts.record(**document)}


def accepted(**document: Schema) -> Answers:
    return {202: parts.record(**document)}
