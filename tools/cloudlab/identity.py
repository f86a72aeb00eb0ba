"""Keystone's contents: the catalog, the projects and their users."""

from cloudlab import clients
from cloudlab import layout

#: Each user's project, and its roles there.
_USERS = {
    'service': ('service', ('admin', 'service')),
    'storm': ('storm', ('admin', 'service')),
    # The wrapper in Cinder needs no more than this to call StorM.
    'cinder-storm': ('service', ('service',)),
    'alice': ('red', ('member',)),
    'rita': ('red', ('reader',)),
    'bob': ('blue', ('member',)),
}


def populate() -> None:
    keystone = clients.connect().identity
    for name, (project_name, roles) in _USERS.items():
        project = keystone.find_project(
            project_name
        ) or keystone.create_project(name=project_name, domain_id='default')
        user = keystone.find_user(name) or keystone.create_user(
            name=name, password=layout.PASSWORD, domain_id='default'
        )
        for role in roles:
            keystone.assign_project_role_to_user(
                project, user, keystone.find_role(role)
            )
    known = {service.type for service in keystone.services()}
    for kind in layout.ENDPOINTS.keys() - known:
        service = keystone.create_service(name=kind, type=kind)
        for interface in 'public', 'internal':
            keystone.create_endpoint(
                service_id=service.id,
                interface=interface,
                region_id='RegionOne',
                url=layout.ENDPOINTS[kind],
            )


def create_stack_domain() -> None:
    """The domain in which Heat makes a project and users for each stack."""
    keystone = clients.connect().identity
    domain = keystone.find_domain('heat') or keystone.create_domain(
        name='heat'
    )
    name = 'heat-domain-admin'
    user = keystone.find_user(name) or keystone.create_user(
        name=name, password=layout.PASSWORD, domain_id=domain.id
    )
    keystone.assign_domain_role_to_user(
        domain, user, keystone.find_role('admin')
    )
    if not keystone.find_role('heat_stack_user'):
        keystone.create_role(name='heat_stack_user')
