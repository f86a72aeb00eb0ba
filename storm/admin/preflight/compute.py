"""What a middle-box needs of Nova and Glance."""

from collections.abc import Iterator

from storm.admin import cloud
from storm.admin.checks import Check
from storm.admin.checks import Finding
from storm.admin.checks import failure
from storm.admin.checks import ok
from storm.admin.preflight import common
from storm.admin.preflight import identity
from storm.admin.site import Site
from storm.drivers import errors
from storm.drivers.openstack import images

#: In MiB. A box does not run in less.
_LEAST_MEMORY = 384


def _nova(site: Site) -> Iterator[Finding]:
    nova, wanted = site.cloud.nova, site.conf.nova.availability_zone
    yield from common.reach(nova, '/servers')
    zones = nova.get('/os-availability-zone')['availabilityZoneInfo']
    open_ = [z['zoneName'] for z in zones if z['zoneState']['available']]
    # An administrator may add ":HOST".
    if wanted and wanted.partition(':')[0] not in ('', *open_):
        yield failure(
            f'there is no availability zone {wanted!r}',
            f'set [nova] availability_zone to one of: {", ".join(open_)}',
        )


def _find_flavor(site: Site) -> cloud.Document | None:
    wanted = site.conf.nova.flavor
    flavors = site.cloud.nova.pages('/flavors/detail')
    return next((f for f in flavors if wanted in (f['id'], f['name'])), None)


def _flavor(site: Site) -> Iterator[Finding]:
    name, flavor = site.conf.nova.flavor, _find_flavor(site)
    if flavor is None:
        yield failure(
            f"StorM's project has no flavor {name!r}",
            f'openstack flavor create {name} --vcpus 2 --ram 2048 --disk 20',
        )
    elif flavor['ram'] < _LEAST_MEMORY:
        yield failure(
            f'{name!r} has {flavor["ram"]} MiB of memory',
            f'set [nova] flavor to one with at least {_LEAST_MEMORY}',
        )
    else:
        yield ok(f'{name!r}, with {flavor["ram"]} MiB')


def _quotas(site: Site) -> Iterator[Finding]:
    limits = site.cloud.nova.get('/limits')['limits']['absolute']
    flavor = _find_flavor(site) or {'vcpus': 1, 'ram': _LEAST_MEMORY}
    quotas = {
        name: (limits[f'maxTotal{most}'], limits[f'total{used}Used'], each)
        for name, most, used, each in (
            ('instances', 'Instances', 'Instances', 1),
            ('cores', 'Cores', 'Cores', flavor['vcpus']),
            ('ram', 'RAMSize', 'RAM', flavor['ram']),
        )
    }
    yield from common.room(site.cloud.project_id, quotas)


def _image(site: Site) -> Iterator[Finding]:
    site.cloud.glance.get('/images', limit=1)
    try:
        yield ok(images.Images(site.conf, site.cloud.session).newest_own())
    except errors.Refused as error:
        yield failure(
            str(error),
            "build it with tools/build-image, and as StorM's user upload it "
            f'with "openstack image create --tag {site.conf.nova.image_tag}"',
        )


NOVA = Check(
    'Nova', _nova, common.endpoint_remedy('Nova', 'nova'), (identity.LOGIN,)
)
FLAVOR = Check('Flavor', _flavor, needs=(NOVA,))
QUOTAS = Check("Nova's quotas", _quotas, needs=(NOVA,))
IMAGE = Check(
    'Image',
    _image,
    common.endpoint_remedy('Glance', 'glance'),
    (identity.LOGIN,),
)
