from django.template import defaultfilters
from django.utils import html
from django.utils.translation import gettext_lazy as _
from horizon import tables as horizon_tables

from storm import client
from storm.dashboard import access
from storm.dashboard import bindings
from storm.dashboard import cells
from storm.dashboard import tables
from storm.dashboard import text


class Add(tables.DialogLink):
    name = 'add'
    verbose_name = _('Add Volume')
    icon = 'plus'
    policy_rules = access.rules('binding:create')

    def applies(self, datum: client.Document) -> bool:
        return not self.table.kwargs['item']['deleting']

    def get_link_url(self, datum: None = None) -> str:
        return cells.chain_url('add', self.table.kwargs['item']['id'])


class Performance(tables.Link):
    name = 'performance'
    verbose_name = _('View Performance')
    policy_rules = access.rules('binding:statistics')

    def get_link_url(self, datum: client.Document) -> str:
        return bindings.tab_url(datum['id'], 'performance')


class Remove(tables.DialogLink):
    name = 'remove'
    verbose_name = _('Remove Volume')
    url = 'horizon:project:storm_chains:remove'
    action_type = 'danger'
    policy_rules = access.rules('binding:delete')


def _name(binding: client.Document) -> str:
    page = cells.chain_url('volume', binding['id'])
    link = text.link(page, cells.volume_name(binding))
    return link + cells.note(binding['store_binding_id'] and _('Clone'))


def _size(binding: client.Document) -> str | None:
    return binding['size'] and defaultfilters.filesizeformat(binding['size'])


def _coverage(binding: client.Document) -> str | None:
    if not binding['coverage']:
        return None
    return html.format_html(
        '{}{}',
        binding['coverage'].capitalize(),
        cells.note(binding['coverage_reason']),
    )


class Volumes(tables.Table):
    name = horizon_tables.Column(_name, verbose_name=_('Name'))
    size = horizon_tables.Column(
        _size, verbose_name=_('Usable Size'), attrs={'data-type': 'size'}
    )
    coverage = horizon_tables.Column(
        _coverage,
        verbose_name=_('Coverage'),
        help_text=_('How much of its files the monitor can see.'),
    )
    added = tables.Time('created_at', verbose_name=_('Added'))
    status = tables.Status()

    class Meta:
        name = 'volumes'
        verbose_name = _('Volumes')
        table_actions = (Add,)
        row_actions = (Performance, Remove)


class Header(tables.Table):
    """The actions at the head of a volume's own page."""

    class Meta:
        name = 'volume'
        row_actions = (Remove,)
