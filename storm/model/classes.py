"""The service ``insight``: its options, and its place in a chain."""

from collections.abc import Sequence
import dataclasses

from storm.model import errors
from storm.model import globs
from storm.model.catalogue import Catalogue
from storm.model.service import Service

#: As a relay knows it, even if a project has given the name to a plugin.
NAME = 'insight'
MAX_OVERRIDES = 256
#: It keeps a relay from adding one of its own, and lets classes pass.
OFF = Service(NAME, (('source', 'off'),))
#: dedup gains less from classes than a long indexing would cost the guest.
_FOR_DEDUP = Service(NAME, (('indexing', 'quick'),))


@dataclasses.dataclass(frozen=True)
class Place:
    """Where a chain's requests get their classes."""

    #: The number of the box.
    box: int
    service: Service
    #: The service above which it goes, if the chain does not name it.
    above: Service | None = None


def check(service: Service) -> None:
    overrides = service.values('class')
    if len(overrides) > MAX_OVERRIDES:
        raise errors.InvalidService(
            f'{service.name}: class may be given at most {MAX_OVERRIDES} '
            'times; use globs'
        ).at('options', 'class')
    for value in overrides:
        try:
            globs.check(value.partition(':')[2])
        except globs.BadGlob as error:
            raise errors.InvalidService(
                f'{service.name}: class {value!r}: {error}'
            ).at(*service.place('class', value)) from None


def is_off(service: Service) -> bool:
    return 'off' in service.values('source')


def are_used(services: Sequence[Service], types: Catalogue) -> bool:
    return any(_uses(each, types) for each in services)


def place(
    shares: Sequence[Sequence[Service]], types: Catalogue
) -> Place | None:
    """Find the chain's ``insight``, or where one is due. Relays do likewise.

    :param shares: the services of each box.
    """
    stack = [(n, each) for n, share in enumerate(shares) for each in share]
    for number, service in stack:
        if types[service.name].classifies:
            return Place(number, service)
    if users := {each.name for _, each in stack if _uses(each, types)}:
        due = _FOR_DEDUP if users == {'dedup'} else Service(NAME)
        for number, service in stack:
            if types[service.name].transforms or _uses(service, types):
                return Place(number, due, above=service)
    return None


def _uses(service: Service, types: Catalogue) -> bool:
    kind = types[service.name]
    is_lru = kind.caches and 'lru' in service.values('policy')
    return kind.uses_classes and not is_lru
