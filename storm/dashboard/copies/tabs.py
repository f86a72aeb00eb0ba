from typing import Any

from django.utils.translation import gettext_lazy as _

from storm import client
from storm.client import path
from storm.dashboard import access
from storm.dashboard import bindings
from storm.dashboard import pages
from storm.dashboard.copies import tables


class Copies(pages.LiveTab):
    name = _('Copies')
    slug = 'copies'
    body = 'storm/copies/_tab.html'
    policy_rules = access.rules('replication:show')

    def applies(self, item: client.Document) -> bool:
        return not (bindings.is_dispersed(item) or item['store_binding_id'])

    def read(self, item: client.Document) -> dict[str, Any]:
        replication = self.storm.replication.get(item['id'])
        if replication is None:
            return {}
        rows = tables.rows(self.request, item, replication)
        return {
            'replication': replication,
            'health': path.copies(replication),
            'verification': self.storm.replication.verification(item['id']),
            'table': self.table(tables.Copies, rows),
        }
