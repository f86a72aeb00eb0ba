"""The names that other services have for things.

Names only adorn a page, so when their service fails there are none, and the
page makes do with what StorM knows.
"""

from collections.abc import Callable, Iterable
import logging
from typing import Any

from django import http
from horizon.utils import memoized
from openstack_dashboard import api

from storm import client

LOG = logging.getLogger(__name__)


def _volumes(request: http.HttpRequest) -> dict[str, Any]:
    return _by_id(lambda: api.cinder.volume_list(request))


#: The project's volumes by id, asked for once in a request.
volumes = memoized.memoized(_volumes)


def servers(request: http.HttpRequest) -> dict[str, Any]:
    return _by_id(lambda: api.nova.server_list(request)[0])


def project_names(request: http.HttpRequest) -> dict[str, str]:
    projects = _by_id(lambda: api.keystone.tenant_list(request)[0])
    return {key: project.name for key, project in projects.items()}


def renamed(
    request: http.HttpRequest, item: client.Document
) -> client.Document:
    """Bring an item's ``volume_name`` up to date."""
    volume = volumes(request).get(item['volume_id'])
    return item | {'volume_name': volume.name} if volume else item


def _by_id(fetch: Callable[[], Iterable[Any]]) -> dict[str, Any]:
    try:
        return {item.id: item for item in fetch()}
    except Exception as error:
        LOG.warning('Unable to look up names: %s', error)
        return {}
