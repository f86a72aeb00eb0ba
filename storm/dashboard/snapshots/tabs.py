from typing import Any

from django.utils.translation import gettext_lazy as _

from storm import client
from storm.client import lineage
from storm.dashboard import access
from storm.dashboard import bindings
from storm.dashboard import pages
from storm.dashboard.snapshots import rails
from storm.dashboard.snapshots import tables


class Snapshots(pages.LiveTab):
    name = _('Snapshots')
    slug = 'snapshots'
    body = 'storm/snapshots/_tab.html'
    policy_rules = access.rules('snapshot:list')

    def read(self, item: client.Document) -> dict[str, Any]:
        has_store = item['store'] or item['store_binding_id']
        if has_store:
            volumes = bindings.family(self, item)
            whose = {'store_binding_id': volumes[0]['id']}
        else:
            volumes, whose = [], {'binding_id': item['id']}
        nodes = [*lineage.tree(self.storm.snapshots.list(**whose), volumes)]
        rows = [
            node.item | {'node': node, 'rails': drawn}
            for node, drawn in zip(nodes, rails.of(nodes), strict=True)
        ]
        return {
            'has_store': has_store,
            'table': self.table(tables.Versions, rows),
        }
