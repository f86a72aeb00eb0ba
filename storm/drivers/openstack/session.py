"""Who StorM is when it calls another service: itself, or its caller."""

from keystoneauth1 import access
from keystoneauth1 import exceptions
from keystoneauth1 import loading
from keystoneauth1 import plugin
from keystoneauth1 import service_token
from keystoneauth1 import session
from keystoneauth1.identity import access as access_plugin
from oslo_config import cfg

from storm.conf import service_auth
from storm.drivers import errors as driver_errors
from storm.drivers.caller import Caller
from storm.model import errors

_SECTION = service_auth.GROUP.name


def service(conf: cfg.ConfigOpts) -> session.Session:
    """Return a session of StorM's own user. It logs in at its first call."""
    try:
        auth = loading.load_auth_from_conf_options(conf, _SECTION)
    except exceptions.AuthPluginException as error:
        raise errors.Invalid(f'[{_SECTION}]: {error}') from None
    if auth is None:
        raise errors.Invalid(
            f'[{_SECTION}] auth_type is not set, and the openstack drivers '
            'need it'
        )
    return loading.load_session_from_conf_options(
        conf, _SECTION, auth=auth, app_name='storm'
    )


def on_behalf(own: session.Session, caller: Caller) -> session.Session:
    """Return a session with the caller's token, and StorM's beside it.

    It has the caller's catalog, since an endpoint may name the project.
    """
    try:
        reply = own.get(
            '/auth/tokens',
            endpoint_filter={
                'service_type': 'identity',
                'interface': plugin.AUTH_INTERFACE,
                'version': (3, 0),
            },
            headers={'X-Subject-Token': caller.token},
            log=False,
        )
    except exceptions.NotFound:
        raise driver_errors.Refused('the token has expired') from None
    except exceptions.ClientException as error:
        raise driver_errors.DriverError(f'Keystone: {error}') from None
    assert own.auth
    user = access_plugin.AccessInfoPlugin(
        access.create(body=reply.json(), auth_token=caller.token)
    )
    return session.Session(
        auth=service_token.ServiceTokenAuthWrapper(user, own.auth),
        session=own.session,
        verify=own.verify,
        cert=own.cert,
        timeout=own.timeout,
        app_name=own.app_name,
    )
