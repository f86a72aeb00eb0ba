import dataclasses
from typing import Any

from django.template import defaultfilters
from django.utils.translation import gettext_lazy as _

from storm import client
from storm.client import insight
from storm.dashboard import access
from storm.dashboard import pages
from storm.dashboard.insight import histogram

_CAUSES = {
    'overwritten': _('Overwritten'),
    'truncated': _('Truncated'),
    'deleted': _('Deleted'),
}


@dataclasses.dataclass(frozen=True)
class _Gauge:
    """A figure, over a bar."""

    kind: str
    label: str
    percent: str


class Insight(pages.LiveTab):
    name = _('Insight')
    slug = 'insight'
    body = 'storm/insight/_tab.html'
    policy_rules = access.rules('binding:insight')

    def read(self, item: client.Document) -> dict[str, Any]:
        report = self.storm.bindings.insight(item['id'])
        if reason := insight.why_empty(report):
            return {'reason': reason}
        spans = insight.lifetimes(report)
        return {
            'report': report,
            'since': insight.since(report),
            'troubles': insight.troubles(report),
            'classes': _classes(report),
            'of_cache': insight.of_cache(report, _size),
            'shares': [
                (insight.SHARES[row['share']], row, _use(row, report['cache']))
                for row in insight.shares(report)
            ],
            'of_lifetimes': insight.of_lifetimes(report, _size),
            'histogram': spans and histogram.of(spans),
            'causes': [
                (cause, label, sum(span[cause] for span in spans))
                for cause, label in _CAUSES.items()
            ],
            'notes': insight.notes(report, _size),
        }


def _size(length: int) -> str:
    # In a sentence, ``plain`` would spell out an invisible character.
    return defaultfilters.filesizeformat(length).replace('\xa0', ' ')


def _classes(
    report: client.Document,
) -> list[tuple[insight.Class, list[_Gauge]]]:
    rows = insight.classes(report)
    moved = [n or 0 for r in rows for n in (r.read_bytes, r.written_bytes)]

    def gauges(row: insight.Class) -> list[_Gauge]:
        found = []
        if report['io']:
            found.append(_bytes('read', row.read_bytes or 0, max(moved)))
            found.append(_bytes('write', row.written_bytes or 0, max(moved)))
        if report['cache']:
            found += _use(vars(row), report['cache'])
        return found

    return [(row, gauges(row)) for row in rows]


def _use(row: client.Document, cache: client.Document) -> list[_Gauge]:
    rate = row['hit_rate']
    label = _('Not read') if rate is None else insight.percent(rate)
    return [
        _Gauge('hits', label, _percent(rate or 0)),
        _bytes('held', row['held_bytes'], cache['size']),
    ]


def _bytes(kind: str, length: int, most: int) -> _Gauge:
    return _Gauge(kind, _size(length), _percent(length / max(most, 1)))


def _percent(share: float) -> str:
    return f'{100 * min(share, 1):.1f}'
