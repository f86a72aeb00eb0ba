from typing import Any
import uuid

from django.utils.translation import gettext_lazy as _

from storm import client
from storm.client import leakage
from storm.dashboard import access
from storm.dashboard import bindings
from storm.dashboard import pages
from storm.dashboard.leakage import plot
from storm.dashboard.leakage import tables

_LABELS = {
    'blocks': _('Blocks'),
    'files': _('Whole files'),
    'model_files': _('by the model'),
    'bytes': _('Their bytes'),
    'model_bytes': _('by the model'),
}


class Leakage(pages.LiveTab):
    """The address names a measurement, which asking for it starts.

    A box keeps only the latest. So the tab stops asking once it has the
    answer, or two open pages would have it measure for ever.
    """

    name = _('Leakage')
    slug = 'leakage'
    body = 'storm/leakage/_tab.html'
    policy_rules = access.rules('binding:leakage')

    def applies(self, item: client.Document) -> bool:
        return bindings.is_dispersed(item)

    def read(self, item: client.Document) -> dict[str, Any]:
        def url(measurement: object) -> str:
            tab = bindings.tab_url(item['id'], self.slug)
            return f'{tab}&measurement={measurement}'

        at_rest = {'final': True, 'measure_url': url(uuid.uuid4())}
        asked = self.request.GET.get('measurement')
        if not asked:
            return at_rest
        answer = self.storm.dispersal.leakage(item['id'], asked)
        if answer['state'] == 'running':
            return {'url': url(answer['id'])}
        if answer['state'] == 'failed':
            return at_rest | {'failure': answer['status_reason']}
        return at_rest | self._shown(answer['result'])

    def _shown(self, result: client.Document) -> dict[str, Any]:
        drawn = plot.of(result['rows'], result['members'])
        return {
            'result': result,
            'caveats': [each.text for each in leakage.caveats(result)],
            'plot': drawn,
            'legend': [(name, _LABELS[name]) for name in drawn.lines],
            'table': self.table(tables.Leaks, result['rows']),
        }
