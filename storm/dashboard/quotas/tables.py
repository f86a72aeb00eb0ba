from django.utils.translation import gettext_lazy as _
from horizon import tables as horizon_tables

from storm import client
from storm.dashboard import access
from storm.dashboard import cells
from storm.dashboard import tables
from storm.dashboard.quotas import forms


class Filter(horizon_tables.FilterAction):
    filter_type = 'server'
    filter_choices = (('name', _('Project Name or ID'), True),)


class Edit(tables.DialogLink):
    name = 'edit'
    verbose_name = _('Modify Quotas')
    url = 'horizon:admin:storm_quotas:edit'
    policy_rules = access.rules('project:update_quotas')


class Reset(tables.DialogLink):
    name = 'reset'
    verbose_name = _('Reset to Defaults')
    url = 'horizon:admin:storm_quotas:reset'
    policy_rules = access.rules('project:delete_quotas')


def _usage(quota: client.Document) -> str:
    if quota['limit'] < 0:
        return _('%(used)d (no limit)') % quota
    label = _('%(used)d of %(limit)d') % quota
    if quota['used'] < quota['limit']:
        return label
    return cells.mark('warning', 'exclamation-triangle', label)


def _column(kind: str) -> horizon_tables.Column:
    return horizon_tables.Column(
        kind, verbose_name=forms.KINDS[kind], filters=[_usage]
    )


class Quotas(tables.Table):
    project = tables.Text('name', verbose_name=_('Project'))
    chains = _column('chains')
    bindings = _column('bindings')
    extra_boxes = _column('extra_boxes')
    service_types = _column('service_types')
    snapshots = _column('snapshots')
    webhooks = _column('webhooks')

    class Meta:
        name = 'storm_quotas'
        verbose_name = _('Quotas')
        table_actions = (Filter,)
        row_actions = (Edit, Reset)
