"""The API's values as tables and pages show them."""

import datetime

from django import urls
from django.template import defaultfilters
from django.utils import html
from django.utils import timezone

from storm import client
from storm.client import path
from storm.dashboard import text

#: The theme's colour, and a mark for those who cannot tell colours apart.
LOOKS = {
    path.Health.OK: ('success', 'check-circle'),
    path.Health.BUSY: ('info', 'hourglass-half'),
    path.Health.DEGRADED: ('warning', 'exclamation-triangle'),
    path.Health.FAILED: ('danger', 'times-circle'),
    path.Health.UNKNOWN: ('muted', 'question-circle'),
}
_ICONS = {
    'cache': 'bolt',
    'dedup': 'compress-arrows-alt',
    'disperse': 'expand-arrows-alt',
    'encrypt': 'lock',
    'insight': 'tags',
    'monitor': 'eye',
    'replicate': 'clone',
}


def mark(colour: str, icon: str, label: str) -> str:
    return html.format_html(
        '<span class="storm-state text-{}">'
        '<span class="fa fa-{}" aria-hidden="true"></span>{}</span>',
        colour,
        icon,
        text.plain(defaultfilters.capfirst(label)),
    )


def state(part: path.Part) -> str:
    return mark(*LOOKS[part.health], part.state)


def status(part: path.Part) -> str:
    """Give a part's state, with its reason underneath."""
    return state(part) + note(part.reason)


def note(value: str | None) -> str:
    if not value:
        return html.format_html('{}', '')
    return html.format_html(
        '<div class="small storm-quiet">{}</div>', text.exact(value)
    )


def time(value: str | None) -> str | None:
    """Give a time in the user's zone."""
    if value is None:
        return None
    moment = timezone.localtime(datetime.datetime.fromisoformat(value))
    return html.format_html(
        '<time class="text-nowrap" datetime="{}" title="{}">{}</time>',
        value,
        moment.tzname(),
        f'{moment:%Y-%m-%d %H:%M:%S}',
    )


def services(stack: list[client.Document]) -> str | None:
    return text.exact(' → '.join(service['name'] for service in stack))


def service_icon(name: str) -> str:
    return _ICONS.get(name, 'puzzle-piece')


def chain_url(page: str, *ids: str) -> str:
    """Give the address of a page of the Chains panel."""
    return urls.reverse(f'horizon:project:storm_chains:{page}', args=ids)


def volume_name(item: client.Document) -> str:
    return item['volume_name'] or item['volume_id']
