"""A dispersed volume's members: how many, and what may be asked of them.

Only a relay knows what a member holds. What is stored here is its latest
report: good enough to refuse a request with, but never to destroy data on.
"""

from collections.abc import Sequence
import dataclasses
import datetime

from storm.model import errors
from storm.model.member import Member
from storm.model.member import Role
from storm.model.member import Stage
from storm.model.resources import Record
from storm.model.service import Service
from storm.model.store import Store
from storm.model.store import StoreHealth
from storm.model.store import option_bytes

#: Both count the bound volume.
DEFAULT_MEMBERS = 3
MAX_MEMBERS = 16
DEFAULT_PARITY = 1
MAX_PARITY = 4


@dataclasses.dataclass(frozen=True, kw_only=True)
class Dispersal(Record):
    """What a binding has for as long as it has members. It shares its id."""

    chain_id: str
    #: How many times in a row members have had to be replaced, and when last.
    repairs: int = 0
    repaired_at: datetime.datetime | None = None
    #: What a rebuild, a repair or a retirement has left to do, as last heard.
    bytes_to_move: int = 0


def width(service: Service) -> int:
    """Tell how many members are wanted, the bound volume included."""
    return int(dict(service.options).get('members', DEFAULT_MEMBERS))


def parity(service: Service) -> int:
    return int(dict(service.options).get('parity', DEFAULT_PARITY))


def block_size(service: Service) -> int:
    return option_bytes(service, 'block-size') or 4096


def for_relay(service: Service) -> Service:
    """A relay is given the members themselves, and by default no parity."""
    ours = 'members', 'parity'
    options = [pair for pair in service.options if pair[0] not in ours]
    return Service(service.name, (*options, ('parity', str(parity(service)))))


def check(service: Service) -> None:
    """Refuse a store that the loss of ``parity`` members would stop."""
    spare = parity(service)
    if width(service) <= 2 * spare:
        raise errors.InvalidService(
            f'{service.name}: parity={spare} takes members={2 * spare + 1} '
            f'or more, not {width(service)}, for writes to go on after the '
            f'loss of {spare}'
        ).at('options', 'members')


def sharing(service: Service, members: Sequence[Member]) -> str | None:
    """Say so if one back end has more members than parity covers."""
    backends = [
        each.backend
        for each in members
        if each.backend and each.stage is Stage.ACTIVE and not each.lost
    ]
    backend = max(backends, key=backends.count, default=None)
    count = backends.count(backend) if backend else 0
    if count <= max(parity(service), 1):
        return None
    return (
        f'{count} of its members share the back end {backend}, and parity '
        f'covers the loss of {parity(service)}'
    )


def check_running(store: Store | None) -> None:
    """Refuse an order that only a relay which serves can carry out."""
    health = store.health if store else StoreHealth.UNKNOWN
    if health not in (StoreHealth.HEALTHY, StoreHealth.DEGRADED):
        cause = f': {store.reason}' if store and store.reason else ''
        raise errors.NotReady(f'the store is {health}{cause}')


def check_rebuild(member: Member) -> None:
    """An original that has left the store may come back."""
    returns = member.role is Role.ORIGINAL and member.stage is Stage.ASIDE
    if member.lost or not (returns or member.stage is Stage.ACTIVE):
        raise errors.Conflict(f'{member.label} is lost, new or leaving')


def check_replace(member: Member) -> None:
    if member.stage is not Stage.ACTIVE and not member.unwanted:
        raise errors.Conflict(f'{member.label} is new or leaving')
