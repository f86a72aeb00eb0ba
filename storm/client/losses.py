"""What a change of services would delete of a chain's volumes."""

from collections.abc import Iterator, Sequence
import enum

from storm import client
from storm.client.transport import Document
from storm.model import dispersal
from storm.model import monitoring
from storm.model import replication

Options = dict[str, list[str]]


class Loss(enum.StrEnum):
    ALL_COPIES = 'all copies'
    A_COPY = 'a copy'
    #: Those that ``only`` no longer names.
    COPIED_FILES = 'copied files'
    SNAPSHOTS = 'snapshots'


def of_update(
    storm: client.Client, chain: Document, changes: Document
) -> list[Loss]:
    """Give what an update would delete, of the volumes that it has now."""
    lost = list(of(chain['services'], (chain | changes)['services']))
    if lost and storm.bindings.list(limit=1, **storm.chains.scope(chain)):
        return lost
    return []


def of(
    before: Sequence[Document], after: Sequence[Document]
) -> Iterator[Loss]:
    old = {service['name']: service['options'] for service in before}
    new = {service['name']: service['options'] for service in after}
    if 'replicate' in old and 'replicate' not in new:
        yield Loss.ALL_COPIES
    elif 'replicate' in old:
        was, now = old['replicate'], new['replicate']
        if _lowers(was, now, 'copies', replication.DEFAULT_COPIES):
            yield Loss.A_COPY
        if 'only' in now and not {*was.get('only', [''])} <= {*now['only']}:
            yield Loss.COPIED_FILES
    if 'monitor' in old and 'monitor' in new:
        was, now = old['monitor'], new['monitor']
        if _lowers(was, now, 'snapshot-keep', monitoring.DEFAULT_KEEP):
            yield Loss.SNAPSHOTS


def fewer_members(
    before: Sequence[Document], after: Sequence[Document]
) -> bool:
    """Tell whether members would be deleted. Their data is moved first."""
    was, now = (
        next((s['options'] for s in stack if s['name'] == 'disperse'), None)
        for stack in (before, after)
    )
    if was is None or now is None:
        return False
    return _lowers(was, now, 'members', dispersal.DEFAULT_MEMBERS)


def _lowers(was: Options, now: Options, name: str, default: int) -> bool:
    try:
        (old,), (new,) = (o.get(name, [str(default)]) for o in (was, now))
        return int(new) < int(old)
    except ValueError:
        return False  # The API will refuse it.
