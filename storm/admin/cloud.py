"""What the cloud's APIs say to StorM's user, beyond what drivers ask."""

from collections.abc import Iterator
import dataclasses
import functools
from typing import Any
from urllib import parse

from keystoneauth1 import adapter
from keystoneauth1 import exceptions
from keystoneauth1 import loading
from keystoneauth1 import plugin
from oslo_config import cfg

from storm.cinder import protocol
from storm.drivers import errors
from storm.drivers.openstack import cinder
from storm.drivers.openstack import compute
from storm.drivers.openstack import session

Document = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class API:
    adapter: adapter.Adapter
    #: As in the header, such as "compute 2.69".
    microversion: str | None = None
    #: What the drivers' client libraries add to the catalog's URL.
    prefix: str = ''

    @property
    def url(self) -> str:
        return str(self.adapter.get_endpoint()).rstrip('/')

    def call(self, method: str, path: str, **options: Any) -> Any:
        version = self.microversion
        return self.adapter.request(
            self.url.removesuffix(self.prefix) + self.prefix + path,
            method,
            headers={'OpenStack-API-Version': version} if version else {},
            raise_exc=True,
            log=False,
            **options,
        )

    def get(self, path: str, **query: object) -> Any:
        return self.call('GET', path, params=query).json()

    def pages(self, path: str, **query: object) -> Iterator[Document]:
        """Give a whole list, whose key is the path's first word."""
        key = path.split('/')[1]
        while True:
            page = self.get(path, **query)
            yield from page[key]
            links = page.get(f'{key}_links', ())
            if not (page[key] and any(e['rel'] == 'next' for e in links)):
                return
            query['marker'] = page[key][-1]['id']


@dataclasses.dataclass(frozen=True)
class Holder:
    """For whom Cinder keeps a volume, by its own records."""

    binding_id: str | None
    member_id: str | None
    #: The volume of which it is a copy, a witness or a member.
    original_id: str | None
    #: What it is to a store, if anything.
    store_role: protocol.StoreRole | None = None


class Cloud:
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self.session = session.service(conf)
        load = functools.partial(
            loading.load_adapter_from_conf_options, conf, session=self.session
        )
        self.nova = API(load('nova'), f'compute {compute.MICROVERSION}')
        self.glance = API(load('glance'), prefix='/v2')
        self.neutron = API(load('neutron'), prefix='/v2.0')
        self.cinder = API(load('cinder'), f'volume {cinder.MICROVERSION}')
        self.barbican = API(load('barbican'), 'key-manager 1.1', '/v1')

    @property
    def project_id(self) -> str:
        """StorM's own project."""
        return str(self.session.get_project_id())

    def has_project(self, project_id: str) -> bool:
        """In doubt, raise."""
        path = f'/projects/{parse.quote(project_id, safe="")}'
        identity = {
            'service_type': 'identity',
            'interface': plugin.AUTH_INTERFACE,
            'version': (3, 0),
        }
        try:
            self.session.get(path, endpoint_filter=identity)
        except exceptions.NotFound as error:
            # A proxy's 404 must not pass for Keystone's.
            if 'Could not find project' not in error.message:
                raise
            return False
        return True

    @functools.cached_property
    def volumes(self) -> dict[str, Document]:
        """Every project's, by ID."""
        # To all but an administrator, Cinder would show one project's.
        self.cinder.get('/clusters')
        listed = self.cinder.pages('/volumes/detail', all_tenants=True)
        return {each['id']: each for each in listed}

    @functools.cached_property
    def volume_types(self) -> dict[str, Document]:
        listed = self.cinder.get('/types', is_public='None')['volume_types']
        return {each['id']: each for each in listed}

    @functools.cached_property
    def chainable_types(self) -> dict[str, Document]:
        return {
            type_id: each
            for type_id, each in self.volume_types.items()
            if protocol.is_chainable(each.get('extra_specs') or {})
        }

    @functools.cached_property
    def pools(self) -> dict[str, Document]:
        """The capabilities of the pools that are up, by name."""
        listed = self.cinder.get('/scheduler-stats/get_pools', detail=True)
        return {e['name']: e['capabilities'] for e in listed['pools']}

    def holder(self, volume: Document) -> Holder | None:
        """Ask the wrapper. Gives None if the volume has none."""
        pool = volume.get('cluster_name') or volume.get(cinder.HOST)
        if not pool:
            return None
        if pool not in self.pools:
            raise errors.DriverError(f'its back end, {pool}, is down')
        if not self.pools[pool].get(protocol.CAPABILITY):
            return None
        if not self.pools[pool].get(protocol.REVISION_CAPABILITY):
            raise errors.DriverError(
                f"its back end, {pool}, runs an earlier release's wrapper"
            )
        answer = self.cinder.call(
            'POST',
            f'/volumes/{volume["id"]}/action',
            json={'os-initialize_connection': {'connector': protocol.INQUIRY}},
        ).json()['connection_info']['data']
        role = answer.get('store_role')
        return Holder(
            answer['binding_id'],
            answer['member_id'],
            answer['original_id'],
            role and protocol.StoreRole(role),
        )
