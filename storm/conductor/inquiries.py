"""Questions that the API has for boxes and gateways, which it cannot reach."""

from collections.abc import Iterator
from concurrent import futures
import contextlib

from storm import db
from storm.conductor import context
from storm.conductor.wanted import paths
from storm.model import errors
from storm.rpc import box_client
from storm.rpc import steering


@contextlib.contextmanager
def calling(
    ctx: context.Context, middlebox_id: str
) -> Iterator[box_client.Endpoint]:
    """Find a box. Raise Unavailable if that fails, or the call does."""
    with ctx.database.read() as tx:
        middlebox = db.middleboxes.find(tx, id=middlebox_id)
        if middlebox is None:
            raise errors.Unavailable('the middle-box has been deleted')
        published = db.published.get(tx, middlebox.chain_id)
    endpoint = paths.endpoints(published).get(middlebox_id)
    if endpoint is None:
        raise errors.Unavailable('the middle-box is not running')
    try:
        yield endpoint
    except box_client.BoxError as error:
        raise errors.Unavailable(str(error)) from None


def gateways(ctx: context.Context) -> list[steering.Gateway]:
    """Ask each host that has chains, or may be given some."""
    with ctx.database.read() as tx:
        in_use = db.tallies.gateway_hosts(tx)
    hosts = sorted({*ctx.conf.conductor.gateway_hosts, *in_use})
    # All at once, since each one that is down takes its time.
    with futures.ThreadPoolExecutor(len(hosts) or 1) as pool:
        return list(pool.map(ctx.gateways.inquire, hosts))
