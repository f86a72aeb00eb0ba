"""StorM's client, acting for whoever is logged in."""

import logging

from django import http
from django.conf import settings
from django.utils.translation import gettext as _
from horizon import exceptions
from keystoneauth1 import session
from keystoneauth1 import token_endpoint
from openstack_dashboard.api import base

from storm import client
from storm.client.transport import SERVICE_TYPE
from storm.dashboard import text

LOG = logging.getLogger(__name__)

#: Seconds for which a silent API can hold up one of Horizon's workers.
TIMEOUT = 30


def connect(request: http.HttpRequest) -> client.Client:
    try:
        url = base.url_for(request, SERVICE_TYPE)
    except exceptions.ServiceCatalogException as error:
        raise client.errors.Unreachable(str(error)) from error
    authorities = settings.OPENSTACK_SSL_CACERT or True
    return client.Client(
        session.Session(
            auth=token_endpoint.Token(url, request.user.token.id),
            verify=not settings.OPENSTACK_SSL_NO_VERIFY and authorities,
            timeout=TIMEOUT,
        )
    )


def explain(error: client.errors.ClientError) -> str:
    """Word a failed call for the user."""
    if isinstance(error, client.errors.Unreachable):
        LOG.warning('%s', error)
        return _(
            'StorM cannot be reached. Try again in a moment, and tell the '
            'operator of the cloud if this goes on.'
        )
    if isinstance(error, client.errors.Unauthorized):
        return _('StorM does not accept your login. Sign out and in again.')
    if isinstance(error, client.errors.Forbidden):
        return _('You may not do this. %s') % text.sentence(error)
    return text.sentence(error)


def own(request: http.HttpRequest, item: client.Document) -> client.Document:
    """Refuse what is another project's.

    An admin can fetch it, but would see it beside lists of the wrong project.
    """
    if item['project_id'] != request.user.project_id:
        raise client.errors.NotFound(
            _('this is in another project; switch to that one'), 404
        )
    return item
