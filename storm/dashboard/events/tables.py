import json

from django import urls
from django.utils import html
from django.utils import text as django_text
from django.utils.translation import gettext_lazy as _
from horizon import tables as horizon_tables

from storm import client
from storm.dashboard import cells
from storm.dashboard import tables
from storm.dashboard import text

_SEVERITIES = {
    'info': ('muted', 'info-circle'),
    'warning': ('warning', 'exclamation-triangle'),
    'error': ('danger', 'times-circle'),
    'critical': ('danger', 'bolt'),
}
#: The details that name files.
_NAMES = 'path', 'old_path', 'new_path', 'target'
#: Characters of the other details that a row has room for.
_SUMMARY = 100


def severity(event: client.Document) -> str:
    return cells.mark(*_SEVERITIES[event['severity']], event['severity'])


def details(event: client.Document) -> list[tuple[str, str | None]]:
    """Give all the details, each as a page shows it."""
    found = event['details']
    return [
        (
            key,
            text.file_name(found, key)
            if key in _NAMES and isinstance(value, str)
            else text.exact(_flat(value)),
        )
        for key, value in found.items()
    ]


def _flat(value: object) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def _time(event: client.Document) -> str:
    page = urls.reverse(
        'horizon:project:storm_events:detail', args=[event['id']]
    )
    return html.format_html(
        '<a href="{}">{}</a>', page, cells.time(event['time'])
    )


def _file(event: client.Document) -> str | None:
    return text.file_name(event['details'])


def _summary(event: client.Document) -> str | None:
    found = event['details']
    said = found.get('message') or found.get('reason')
    pairs = ', '.join(
        f'{key}={_flat(value)}'
        for key, value in found.items()
        if key not in ('path', 'path_hex', 'filesystem') and value != ''
    )
    summary = django_text.Truncator(_flat(said or pairs)).chars(_SUMMARY)
    return text.exact(summary)


class Events(tables.Table):
    """Its rows have a ``volume_name``. To sort one page would mislead."""

    time = horizon_tables.Column(_time, verbose_name=_('Time'), sortable=False)
    severity = horizon_tables.Column(
        severity, verbose_name=_('Severity'), sortable=False
    )
    volume = tables.Word(
        cells.volume_name, verbose_name=_('Volume'), sortable=False
    )
    service = tables.Word('service', verbose_name=_('Service'), sortable=False)
    type = tables.Word('type', verbose_name=_('Type'), sortable=False)
    file = horizon_tables.Column(_file, verbose_name=_('File'), sortable=False)
    summary = horizon_tables.Column(
        _summary, verbose_name=_('Details'), sortable=False
    )

    class Meta:
        name = 'events'
        verbose_name = _('Events')
