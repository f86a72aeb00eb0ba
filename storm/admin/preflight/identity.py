"""Keystone, StorM's place in its catalog, and the key store."""

from collections.abc import Iterator
from typing import Any

from keystoneauth1 import adapter
from keystoneauth1 import loading
from oslo_config import cfg

from storm.admin import cloud
from storm.admin.checks import Check
from storm.admin.checks import Finding
from storm.admin.checks import failure
from storm.admin.checks import ok
from storm.admin.checks import warning
from storm.admin.preflight import common
from storm.admin.site import Site
from storm.api import microversion
from storm.model import errors

_ROLES = ('admin', 'service')
_MIDDLEWARE = 'keystone_authtoken'
_ROLES_REQUIRED = cfg.BoolOpt('service_token_roles_required', default=False)


def _login(site: Site) -> Iterator[Finding]:
    session: Any = site.cloud.session
    access = session.auth.get_access(session)
    if not access.project_id:
        raise errors.Invalid('[service_auth] names no project')
    user, project = access.username, access.project_name
    missing = [role for role in _ROLES if role not in access.role_names]
    for role in missing:
        yield failure(
            f'user {user!r} lacks the role {role} in project {project!r}',
            f'openstack role add --user {access.user_id} --project '
            f'{access.project_id} {role}',
        )
    if not missing:
        yield ok(f'user {user!r} has its roles in project {project!r}')


def _tokens(site: Site) -> Iterator[Finding]:
    conf = site.conf
    loading.register_auth_conf_options(conf, _MIDDLEWARE)
    loading.register_session_conf_options(conf, _MIDDLEWARE)
    conf.register_opt(_ROLES_REQUIRED, _MIDDLEWARE)
    if not conf[_MIDDLEWARE].service_token_roles_required:
        yield warning(
            "any user's token passes for a service's",
            f'set [{_MIDDLEWARE}] service_token_roles_required = true',
        )
    auth = loading.load_auth_from_conf_options(conf, _MIDDLEWARE)
    if auth is None:
        raise errors.Invalid(f'[{_MIDDLEWARE}] auth_type is not set')
    loading.load_session_from_conf_options(
        conf, _MIDDLEWARE, auth=auth, timeout=site.timeout
    ).get_token()
    yield ok(f'the user of [{_MIDDLEWARE}] logs in')


def _api(site: Site) -> Iterator[Finding]:
    kind = microversion.SERVICE_TYPE
    endpoint = adapter.Adapter(
        site.cloud.session,
        service_type=kind,
        interface=['internal', 'public'],
        region_name=site.conf.cinder.region_name,
    )
    api = cloud.API(endpoint, f'{kind} {microversion.VERSIONS[-1]}', '/v1')
    yield from common.reach(api, '/chains')


LOGIN = Check('Credentials', _login, 'see to [service_auth], and to Keystone')
TOKENS = Check(
    'Token validation', _tokens, f'see to [{_MIDDLEWARE}], and to Keystone'
)
API = Check(
    "StorM's API",
    _api,
    "start this release's storm-api, and give the service storage-middlebox "
    'an endpoint that leads to it ("openstack endpoint create")',
    (LOGIN,),
)
BARBICAN = Check(
    'Barbican',
    lambda site: common.reach(site.cloud.barbican, '/secrets'),
    common.endpoint_remedy('Barbican', 'barbican'),
    (LOGIN,),
)
