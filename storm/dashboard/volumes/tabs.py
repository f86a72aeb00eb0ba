from typing import Any

from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from horizon import tabs

from storm import client
from storm.client import path
from storm.dashboard import access
from storm.dashboard import bindings
from storm.dashboard import charts
from storm.dashboard import drawing
from storm.dashboard import pages
from storm.dashboard.copies import tabs as copies
from storm.dashboard.events import tabs as events
from storm.dashboard.insight import tabs as insight
from storm.dashboard.leakage import tabs as leakage
from storm.dashboard.members import tabs as members
from storm.dashboard.snapshots import tabs as snapshots


class Overview(pages.LiveTab):
    name = _('Overview')
    slug = 'overview'
    body = 'storm/volumes/_overview.html'

    def read(self, item: client.Document) -> dict[str, Any]:
        request, storm = self.request, self.storm
        incidents = storm.incidents.list(binding_id=item['id'])
        whole = path.read(storm, item['chain'], item)
        first = item
        if item['store_binding_id']:
            first = bindings.own(self, item['store_binding_id'])
        store = first['store']
        return {
            'drawing': drawing.of(request, whole),
            'incidents': [i for i in incidents if i['state'] != 'dismissed'],
            'first': first,
            'store': store,
            'store_health': store and path.store_status(store),
        }


class Performance(pages.LiveTab):
    name = _('Performance')
    slug = 'performance'
    body = 'storm/volumes/_performance.html'
    policy_rules = access.rules('binding:statistics')

    def read(self, item: client.Document) -> dict[str, Any]:
        statistics = self.storm.bindings.statistics(item['id'])
        samples = statistics['samples']
        if not samples:
            return {'reason': statistics['reason']}
        drawn = charts.Charts(samples, timezone.now())
        return {
            'charts': [
                (_('Requests'), drawn.iops()),
                (_('Throughput'), drawn.throughput()),
                (_('Mean Latency'), drawn.latency()),
            ],
            'errors': sum(sample['errors'] for sample in samples),
        }


class Events(events.Latest):
    def filters(self, item: client.Document) -> dict[str, str]:
        return {'volume_id': item['volume_id']}


class Tabs(tabs.DetailTabsGroup):
    slug = 'volume'
    tabs = (
        Overview,
        Performance,
        insight.Insight,
        copies.Copies,
        members.Members,
        snapshots.Snapshots,
        leakage.Leakage,
        Events,
    )
