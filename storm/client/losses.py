"""What a change of services would delete of a chain's volumes."""

from collections.abc import Iterator, Sequence
import enum

from storm.client.transport import Document
from storm.model import monitoring
from storm.model import replication

Options = dict[str, list[str]]


class Loss(enum.StrEnum):
    ALL_COPIES = 'all copies'
    A_COPY = 'a copy'
    #: Those that ``only`` no longer names.
    COPIED_FILES = 'copied files'
    SNAPSHOTS = 'snapshots'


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


def _lowers(was: Options, now: Options, name: str, default: int) -> bool:
    (old,), (new,) = (each.get(name, [str(default)]) for each in (was, now))
    try:
        return int(new) < int(old)
    except ValueError:
        return False  # The API will refuse it.
