"""StorM's users and its entry in the catalog."""

from collections.abc import Iterable
from typing import Any

import openstack

from cloudsetup.site import SetupError
from cloudsetup.site import Site

SERVICE_TYPE = 'storage-middlebox'


def create_user(
    keystone: Any, site: Site, name: str, project: str, roles: Iterable[str]
) -> None:
    """Make a user, and its project if there is none of that name."""
    domain = keystone.find_domain(site.domain, ignore_missing=False)
    where = {'domain_id': domain.id}
    home = keystone.find_project(project, **where) or keystone.create_project(
        name=project, **where
    )
    user = keystone.find_user(name, **where) or keystone.create_user(
        name=name, password=site.password, **where
    )
    for role in roles:
        keystone.assign_project_role_to_user(
            home, user, keystone.find_role(role, ignore_missing=False)
        )


def create_service(
    keystone: Any, site: Site, name: str, kind: str, url: str
) -> None:
    service = next(
        keystone.services(type=kind), None
    ) or keystone.create_service(name=name, type=kind)
    for interface in 'public', 'internal':
        place = {
            'service_id': service.id,
            'interface': interface,
            'region_id': site.region,
        }
        endpoint = next(keystone.endpoints(**place), None)
        if not endpoint:
            keystone.create_endpoint(url=url, **place)
        elif endpoint.url != url:
            raise SetupError(
                f'the catalog already has {kind} at {endpoint.url} in '
                f'{site.region}; delete that endpoint, or use another region'
            )


def register(keystone: Any, site: Site) -> None:
    create_service(keystone, site, 'storm', SERVICE_TYPE, site.endpoint)
    # It binds ports to a host and claims tenants' volumes, as only an
    # administrator may.
    create_user(
        keystone, site, site.account, site.account, ('admin', 'service')
    )
    create_user(
        keystone, site, site.cinder_user, site.service_project, ('service',)
    )


def connect(site: Site) -> Any:
    """A connection as StorM's user, whose project owns what it makes."""
    return openstack.connect(
        auth=site.credentials(site.account, site.account),
        region_name=site.region,
        cacert=site.ca_file or None,
        load_envvars=False,
        load_yaml_config=False,
    )
