"""Horizon, with the static files that Apache would serve beside it."""

from django.conf import settings
from openstack_dashboard import wsgi
from werkzeug.middleware import shared_data

application = shared_data.SharedDataMiddleware(
    wsgi.application, {settings.STATIC_URL: settings.STATIC_ROOT}, cache=False
)
