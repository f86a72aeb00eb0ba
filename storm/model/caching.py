"""The service ``cache``: its options, its log, and which volumes share one.

A log is a member of its binding. Relays have it only while a host is attached,
so a volume that is detached, and has drained, is whole by itself. By its stage
a log is:

* NEW: closed. It is empty, or still being made.
* ACTIVE: open. Relays get it, and it may hold writes that the volume lacks.
* RETIRING: between the two, either way. It is empty and no relay gets it, but
  its volume may bear the mark of an open one.
"""

from collections.abc import Iterable, Sequence
import dataclasses

from storm.model import errors
from storm.model import store
from storm.model.catalogue import Catalogue
from storm.model.member import Member
from storm.model.member import Role
from storm.model.member import Stage
from storm.model.service import Service

#: A relay uses no more.
LOG_BYTES = 1 << 30
#: The marks on a log's volume, for a database that has been restored.
OPEN, CLOSED = 'open', 'closed'

_SIZES = range(1 << 20, (1 << 40) + 1)
_MOST_PREFETCH = 8 << 20


def service(services: Sequence[Service], types: Catalogue) -> Service | None:
    return next((each for each in services if types[each.name].caches), None)


def writes_back(cache: Service | None) -> bool:
    return cache is not None and 'back' in cache.values('write')


def for_relay(cache: Service) -> Service:
    """A box writes back when it is given a log."""
    options = tuple(pair for pair in cache.options if pair[0] != 'write')
    return dataclasses.replace(cache, options=options)


def unclosed_log(members: Iterable[Member]) -> Member | None:
    """Find the log that keeps a volume from being taken for whole."""
    stages = Stage.ACTIVE, Stage.RETIRING
    logs = (each for each in members if each.role is Role.LOG)
    return next((each for each in logs if each.stage in stages), None)


def is_shared(shares: Sequence[Sequence[Service]], types: Catalogue) -> bool:
    """Tell whether a store's clones use the cache of its first volume.

    They do unless it is in a box before the store's.

    :param shares: the services of each box.
    """
    for share in shares:
        if any(types[each.name].stores for each in share):
            return True
        if service(share, types):
            break
    return False


def check(cache: Service) -> None:
    """Refuse what the pattern of no single option can."""
    size = store.option_bytes(cache, 'size')
    if size and size not in _SIZES:
        raise _bad(cache, 'size', 'must be from 1M to 1T')
    if (store.option_bytes(cache, 'prefetch') or 0) > _MOST_PREFETCH:
        raise _bad(cache, 'prefetch', 'must be at most 8M')
    for shares in cache.values('shares'):
        if sum(map(int, shares.split(':'))) != 100:
            raise _bad(cache, 'shares', 'must add up to 100, as in 25:50:25')


def _bad(cache: Service, key: str, complaint: str) -> errors.StormError:
    error = errors.InvalidService(f'{cache.name}: {key} {complaint}')
    return error.at('options', key)
