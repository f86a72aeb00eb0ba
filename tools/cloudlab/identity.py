"""Keystone's contents: the catalog, the projects and their users."""

from cloudlab import clients
from cloudlab import layout
from cloudsetup import identity

#: Each user's project, and its roles there.
_USERS = {
    'service': ('service', ('admin', 'service')),
    'alice': ('red', ('member',)),
    'rita': ('red', ('reader',)),
    'bob': ('blue', ('member',)),
}


def populate() -> None:
    keystone = clients.connect().identity
    for name, (project, roles) in _USERS.items():
        identity.create_user(keystone, layout.SITE, name, project, roles)
    identity.register(keystone, layout.SITE)
    known = {service.type for service in keystone.services()}
    for kind in layout.ENDPOINTS.keys() - known:
        identity.create_service(
            keystone, layout.SITE, kind, kind, layout.ENDPOINTS[kind]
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
