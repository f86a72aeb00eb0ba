from django import urls
from django.utils import html
from django.utils.translation import gettext_lazy as _
from horizon import tables as horizon_tables

from storm import client
from storm.dashboard import access
from storm.dashboard import cells
from storm.dashboard import tables
from storm.dashboard import text


def url(incident: client.Document) -> str:
    page = 'horizon:project:storm_incidents:detail'
    return urls.reverse(page, args=[incident['id']])


def state(incident: client.Document) -> str:
    if incident['held']:
        label = _('Open, writes held')
        if incident['state'] != 'open':
            label = _('Releasing writes')
        return cells.mark('danger', 'pause-circle', label)
    return cells.mark(
        *{
            'open': ('danger', 'bolt', _('Open')),
            'released': ('warning', 'exclamation-triangle', _('Released')),
            'dismissed': ('muted', 'check-circle', _('Dismissed')),
        }[incident['state']]
    )


class Restore(tables.DialogLink):
    name = 'restore'
    verbose_name = _('Restore')
    url = 'horizon:project:storm_incidents:restore'
    policy_rules = access.rules('incident:restore')


class Release(tables.DialogLink):
    name = 'release'
    verbose_name = _('Release Writes')
    url = 'horizon:project:storm_incidents:release'
    action_type = 'danger'
    policy_rules = access.rules('incident:release')

    def applies(self, datum: client.Document) -> bool:
        return datum['state'] == 'open'


class Dismiss(tables.DialogLink):
    name = 'dismiss'
    verbose_name = _('Dismiss Incident')
    url = 'horizon:project:storm_incidents:dismiss'
    action_type = 'danger'
    policy_rules = access.rules('incident:dismiss')

    def applies(self, datum: client.Document) -> bool:
        return datum['state'] != 'dismissed'


def _started(incident: client.Document) -> str:
    time = cells.time(incident['started_at'])
    return html.format_html('<a href="{}">{}</a>', url(incident), time)


class Incidents(tables.Table):
    started = horizon_tables.Column(_started, verbose_name=_('Damage Began'))
    volume = tables.Text(cells.volume_name, verbose_name=_('Volume'))
    state = horizon_tables.Column(state, verbose_name=_('State'))
    damaged = horizon_tables.Column('damaged', verbose_name=_('Damaged Files'))
    clean = tables.Time(
        'clean_snapshot_at',
        verbose_name=_('Last Clean Snapshot'),
        empty_value=_('None'),
    )

    class Meta:
        name = 'incidents'
        verbose_name = _('Incidents')
        row_actions = (Restore, Release, Dismiss)


def _new_name(file: client.Document) -> str | None:
    return text.file_name(file, 'new_path')


def _held(file: client.Document) -> str:
    return _('Yes') if file.get('held') else _('No')


class Files(tables.Table):
    path = horizon_tables.Column(
        text.file_name, verbose_name=_('File'), sortable=False
    )
    how = tables.Word('how', verbose_name=_('Damage'), sortable=False)
    new_path = horizon_tables.Column(
        _new_name, verbose_name=_('New Name'), sortable=False
    )
    filesystem = tables.Word(
        'filesystem', verbose_name=_('File System'), sortable=False
    )
    held = horizon_tables.Column(
        _held,
        verbose_name=_('Held'),
        sortable=False,
        help_text=_(
            'Whether the damaging write was being held when the file was '
            'listed.'
        ),
    )

    class Meta:
        name = 'files'
        verbose_name = _('Damaged Files')
        hidden_title = False
