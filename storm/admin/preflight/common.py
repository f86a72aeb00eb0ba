"""What the checks of the cloud's services share."""

from collections.abc import Iterator, Mapping

from keystoneauth1 import exceptions

from storm.admin import cloud
from storm.admin.checks import Finding
from storm.admin.checks import failure
from storm.admin.checks import ok
from storm.admin.checks import warning
from storm.model import errors

#: With room for fewer chains than this, an operator is warned.
FEW = 3


def reach(api: cloud.API, path: str) -> Iterator[Finding]:
    """Make a request that needs a token, in the drivers' microversion."""
    wanted = api.microversion
    try:
        reply = api.call('GET', path, params={'limit': 1})
        spoken = reply.headers.get('OpenStack-API-Version')
    except exceptions.NotAcceptable:
        spoken = None
    if wanted and spoken != wanted:
        raise errors.Unsupported(f'{api.url} lacks microversion "{wanted}"')
    yield ok(f'{api.url} speaks {wanted}' if wanted else f'{api.url} answers')


def endpoint_remedy(name: str, section: str) -> str:
    return (
        f'start or upgrade {name}, and compare "openstack catalog list" with '
        f'the section [{section}]'
    )


def room(
    project_id: str, quotas: Mapping[str, tuple[int, int, int]]
) -> Iterator[Finding]:
    """Judge quotas, named as ``openstack quota set`` names them.

    Each has its limit, its use, and what one more chain takes.
    """
    fits = {
        name: max(limit - used, 0) // each
        for name, (limit, used, each) in quotas.items()
        if limit >= 0
    }
    for name, chains in fits.items():
        if chains < FEW:
            limit, used, _ = quotas[name]
            yield (warning if chains else failure)(
                f"StorM's project uses {used} of {limit} {name}, which leaves "
                f'room for {chains} more chains',
                f'openstack quota set --{name} MORE {project_id}',
            )
    if not fits:
        yield ok('no limit')
    elif min(fits.values()) >= FEW:
        yield ok(f'room for {min(fits.values())} more chains')
