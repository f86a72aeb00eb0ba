"""A row is a snapshot or a binding, with its ``node`` and its ``rails``."""

from django import urls
from django.template import loader
from django.utils import html
from django.utils.translation import gettext_lazy as _
from horizon import tables as horizon_tables

from storm import client
from storm.client import path
from storm.dashboard import access
from storm.dashboard import cells
from storm.dashboard import tables
from storm.dashboard import text

_HEALTH = {'ready': path.Health.OK, 'failed': path.Health.FAILED}


def _is_snapshot(row: client.Document) -> bool:
    return row['node'].kind == 'snapshot'


def _is_ready(row: client.Document, kind: str) -> bool:
    ready = _is_snapshot(row) and row['state'] == 'ready'
    return ready and row['kind'] == kind


class Take(tables.DialogLink):
    name = 'take_snapshot'
    verbose_name = _('Take Snapshot')
    icon = 'camera'
    policy_rules = access.rules('snapshot:create')

    def applies(self, datum: client.Document) -> bool:
        item = self.table.kwargs['item']
        has_store = item['store'] or item['store_binding_id']
        return bool(has_store) and not item['deleting']

    def get_link_url(self, datum: None = None) -> str:
        return cells.chain_url(self.name, self.table.kwargs['item']['id'])


class _Order(tables.DialogLink):
    def get_link_url(self, datum: client.Document) -> str:
        page = self.table.kwargs['item']['id']
        return cells.chain_url(self.name, page, datum['id'])


class Clone(_Order):
    name = 'clone_snapshot'
    verbose_name = _('Clone')
    policy_rules = access.rules('snapshot:restore')

    def applies(self, datum: client.Document) -> bool:
        return _is_ready(datum, 'store')


class Restore(Clone):
    name = 'restore_snapshot'
    verbose_name = _('Restore')

    def applies(self, datum: client.Document) -> bool:
        return _is_ready(datum, 'volume')


class RollBack(_Order):
    name = 'roll_back'
    verbose_name = _('Roll Back')
    action_type = 'danger'
    policy_rules = access.rules('snapshot:rollback')

    def applies(self, datum: client.Document) -> bool:
        return _is_ready(datum, 'store')


class Delete(_Order):
    name = 'delete_snapshot'
    verbose_name = _('Delete Snapshot')
    action_type = 'danger'
    policy_rules = access.rules('snapshot:delete')

    def applies(self, datum: client.Document) -> bool:
        return _is_snapshot(datum) and datum['state'] != 'deleting'


def _name(row: client.Document) -> str:
    if _is_snapshot(row):
        name = text.exact(row['name'] or row['id'])
    else:
        page = cells.chain_url('volume', row['id'])
        name = text.link(page, cells.volume_name(row))
    context = {'name': name, 'kind': row['node'].kind, 'rails': row['rails']}
    return loader.render_to_string('storm/snapshots/_version.html', context)


def _kind(row: client.Document) -> str:
    if not _is_snapshot(row):
        return _('Clone') if row['store_binding_id'] else _('Volume')
    if row['incident_id']:
        page = 'horizon:project:storm_incidents:detail'
        url = urls.reverse(page, args=[row['incident_id']])
        label = _('Snapshot at an incident')
        return html.format_html('<a href="{}">{}</a>', url, label)
    if row['found']:
        return _('Snapshot, found in the store')
    return _('Snapshot') if row['manual'] else _('Scheduled snapshot')


def _state(row: client.Document) -> str:
    if not _is_snapshot(row):
        return cells.status(path.status(row))
    health = _HEALTH.get(row['state'], path.Health.BUSY)
    state = cells.mark(*cells.LOOKS[health], row['state'])
    return state + cells.note(row['status_reason'])


class Versions(tables.Table):
    """Its order is the tree's, so no column sorts it."""

    name = horizon_tables.Column(
        _name, verbose_name=_('Name'), sortable=False, classes=['storm-tree']
    )
    kind = horizon_tables.Column(_kind, verbose_name=_('Kind'), sortable=False)
    made = tables.Time('created_at', verbose_name=_('Made'), sortable=False)
    state = horizon_tables.Column(
        _state, verbose_name=_('State'), sortable=False
    )

    class Meta:
        name = 'versions'
        verbose_name = _('Snapshots and Clones')
        table_actions = (Take,)
        row_actions = (Clone, Restore, RollBack, Delete)
