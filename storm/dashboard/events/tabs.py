from typing import Any

from django import http
from django.utils import http as django_http
from django.utils.translation import gettext_lazy as _
from horizon import tabs
from horizon.utils import functions

from storm import client
from storm.dashboard import access
from storm.dashboard import cloud
from storm.dashboard import pages
from storm.dashboard.events import tables


def named(
    request: http.HttpRequest, event: client.Document
) -> client.Document:
    return cloud.renamed(request, event | {'volume_name': None})


class Latest(pages.LiveTab):
    """The newest events of a chain or a volume, on its own page."""

    name = _('Events')
    slug = 'events'
    body = 'storm/events/_latest.html'
    policy_rules = access.rules('event:list')

    def filters(self, item: client.Document) -> dict[str, str]:
        raise NotImplementedError

    def read(self, item: client.Document) -> dict[str, Any]:
        filters = self.filters(item)
        size = functions.get_page_size(self.request)
        events = self.storm.events.list(limit=size, sort_dir='desc', **filters)
        rows = [named(self.request, event) for event in events]
        return {
            'table': self.table(tables.Events, rows),
            'query': django_http.urlencode(filters),
        }


class Overview(tabs.Tab):
    name = _('Overview')
    slug = 'overview'
    template_name = 'storm/events/_overview.html'

    def get_context_data(self, request: http.HttpRequest) -> dict[str, Any]:
        event = self.tab_group.kwargs['item']
        return {
            'event': named(request, event),
            'severity': tables.severity(event),
            'details': tables.details(event),
        }


class Tabs(tabs.DetailTabsGroup):
    slug = 'event'
    tabs = (Overview,)
