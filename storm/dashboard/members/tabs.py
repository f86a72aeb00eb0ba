from typing import Any

from django.utils.translation import gettext_lazy as _

from storm import client
from storm.client import path
from storm.dashboard import access
from storm.dashboard import bindings
from storm.dashboard import pages
from storm.dashboard.copies import tables as copies
from storm.dashboard.members import tables


class Members(pages.LiveTab):
    name = _('Members')
    slug = 'members'
    body = 'storm/members/_tab.html'
    policy_rules = access.rules('dispersal:show')

    def applies(self, item: client.Document) -> bool:
        return bindings.is_dispersed(item) and not item['store_binding_id']

    def read(self, item: client.Document) -> dict[str, Any]:
        dispersal = self.storm.dispersal.get(item['id'])
        if dispersal is None:
            return {}
        rows = copies.rows(self.request, item, dispersal)
        return {
            'dispersal': dispersal,
            'health': path.dispersal(dispersal),
            'verification': self.storm.dispersal.verification(item['id']),
            'table': self.table(tables.Members, rows),
        }
