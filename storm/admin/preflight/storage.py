"""What a binding needs of Cinder."""

from collections.abc import Iterator

from storm.admin import cloud
from storm.admin.checks import Check
from storm.admin.checks import Finding
from storm.admin.checks import failure
from storm.admin.checks import ok
from storm.admin.checks import warning
from storm.admin.preflight import common
from storm.admin.preflight import identity
from storm.admin.site import Site
from storm.cinder import protocol
from storm.drivers.openstack import members


def _back_ends(site: Site) -> Iterator[Finding]:
    wrapped = {
        pool.partition('#')[0]: abilities
        for pool, abilities in sorted(site.cloud.pools.items())
        if abilities.get(protocol.CAPABILITY)
    }
    if not wrapped:
        yield failure(
            'none that is up is wrapped',
            'in cinder.conf set volume_driver = storm.cinder.driver.Driver '
            'and the rest that the manual lists, and read the log of '
            'cinder-volume',
        )
    for name, abilities in wrapped.items():
        speaks = str(abilities.get('storage_protocol'))
        if 'iscsi' not in speaks.lower():
            yield failure(
                f'{name} speaks {speaks}', 'unwrap it: chains need iSCSI'
            )
        elif (
            abilities.get(protocol.REVISION_CAPABILITY, 0) < protocol.REVISION
        ):
            yield warning(
                f"{name} runs an earlier release's wrapper",
                "upgrade StorM's package there, and restart cinder-volume",
            )
        else:
            yield ok(f'{name} is wrapped')
    backup = site.cloud.cinder.get('/os-services', binary='cinder-backup')
    if not any(each['state'] == 'up' for each in backup['services']):
        yield warning(
            'no cinder-backup is up, so tenants cannot follow a recovery kit',
            "start one, with StorM's backup_manager",
        )


def _volume_types(site: Site) -> Iterator[Finding]:
    types = site.cloud.chainable_types.values()
    known = {word for each in types for word in (each['id'], each['name'])}
    findings = [f for each in types for f in _volume_type(site, each, known)]
    if not types:
        findings.append(
            failure(
                'none is chainable',
                'openstack volume type create --property '
                f"{protocol.CAPABILITY}='<is> True' chainable",
            )
        )
    default = site.conf.cinder.chainable_volume_type
    if default and default not in known:
        findings.append(
            failure(
                f'there is no chainable type {default!r}',
                'correct [cinder] chainable_volume_type',
            )
        )
    names = ', '.join(sorted(each['name'] for each in types))
    yield from findings or [ok(f'these are chainable: {names}')]


def _volume_type(
    site: Site, kind: cloud.Document, chainable: set[str]
) -> Iterator[Finding]:
    cinder, name = site.cloud.cinder, kind['name']
    pools = cinder.get('/scheduler-stats/get_pools', volume_type=kind['id'])
    if not pools['pools']:
        yield failure(
            f'no wrapped back end fits {name!r}',
            'compare its properties with "openstack volume backend pool list '
            '--long"',
        )
    copies = kind['extra_specs'].get(members.MEMBER_TYPE)
    if copies and copies not in chainable:
        yield failure(
            f'the {members.MEMBER_TYPE} of {name!r}, {copies!r}, is no '
            'chainable type',
            'create that type, or correct the property',
        )
    if cinder.get(f'/types/{kind["id"]}/encryption'):
        yield warning(
            f'no volume of {name!r} can be bound: {protocol.CINDER_ENCRYPTS}',
            'offer a chainable type without encryption in its place',
        )


def _quotas(site: Site) -> Iterator[Finding]:
    """A copy or a snapshot counts here until it passes to its tenant."""
    project_id = site.cloud.project_id
    limits = site.cloud.cinder.get(f'/os-quota-sets/{project_id}')['quota_set']
    closed = [
        k for k in ('volumes', 'snapshots', 'gigabytes') if not limits[k]
    ]
    for name in closed:
        yield failure(
            f"StorM's project may have no {name}, so it makes no copies or "
            'snapshots for tenants',
            f'openstack quota set --{name} -1 {project_id}',
        )
    if closed:
        return
    if (most := limits['gigabytes']) < 0:
        yield ok('volumes of any size can be copied')
    else:
        yield ok(f'volumes of up to {most} GiB can be copied')


CINDER = Check(
    'Cinder',
    lambda site: common.reach(site.cloud.cinder, '/volumes'),
    common.endpoint_remedy('Cinder', 'cinder'),
    (identity.LOGIN,),
)
BACK_ENDS = Check('Back ends', _back_ends, needs=(CINDER,))
VOLUME_TYPES = Check('Volume types', _volume_types, needs=(CINDER,))
QUOTAS = Check("Cinder's quotas", _quotas, needs=(CINDER,))
