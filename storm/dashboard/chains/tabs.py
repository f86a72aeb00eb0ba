from typing import Any

from django.utils.translation import gettext_lazy as _
from horizon import tabs

from storm import client
from storm.client import path
from storm.dashboard import access
from storm.dashboard import cloud
from storm.dashboard import drawing
from storm.dashboard import pages
from storm.dashboard.events import tabs as events
from storm.dashboard.volumes import tables as volumes


class Overview(pages.LiveTab):
    name = _('Overview')
    slug = 'overview'
    body = 'storm/chains/_overview.html'

    def read(self, item: client.Document) -> dict[str, Any]:
        running = item.get('running_services', item['services'])
        return {
            'drawing': drawing.of(self.request, path.read(self.storm, item)),
            'changing': running != item['services'],
        }


class Volumes(pages.LiveTab):
    name = _('Volumes')
    slug = 'volumes'
    policy_rules = access.rules('binding:list')

    def read(self, item: client.Document) -> dict[str, Any]:
        bindings = self.storm.bindings.list(chain_id=item['id'])
        rows = [cloud.renamed(self.request, each) for each in bindings]
        return {'table': self.table(volumes.Volumes, rows)}


class Events(events.Latest):
    def filters(self, item: client.Document) -> dict[str, str]:
        return {'chain_id': item['id']}


class Tabs(tabs.DetailTabsGroup):
    slug = 'chain'
    tabs = (Overview, Volumes, Events)
