from typing import Any

from django.utils.translation import gettext_lazy as _

from storm import client
from storm.client import path
from storm.dashboard import access
from storm.dashboard import cloud
from storm.dashboard import pages
from storm.dashboard.copies import tables

_ROLES = 'original', 'copy', 'witness'


class Copies(pages.LiveTab):
    name = _('Copies')
    slug = 'copies'
    body = 'storm/copies/_tab.html'
    policy_rules = access.rules('replication:show')

    def read(self, item: client.Document) -> dict[str, Any]:
        replication = self.storm.replication.get(item['id'])
        if replication is None:
            return {}
        members = sorted(
            replication['members'], key=lambda each: _ROLES.index(each['role'])
        )
        rows = [
            member
            | {
                'store': path.store(cloud.renamed(self.request, member)),
                'binding_id': item['id'],
                'replication': replication,
            }
            for member in members
        ]
        return {
            'replication': replication,
            'health': path.copies(replication),
            'verification': self.storm.replication.verification(item['id']),
            'table': self.table(tables.Copies, rows),
        }
