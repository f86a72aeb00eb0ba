from django import urls
from django.utils.translation import gettext_lazy as _
from horizon import tables as horizon_tables

from storm import client
from storm.dashboard import cells
from storm.dashboard import cloud
from storm.dashboard import pages
from storm.dashboard import tables
from storm.dashboard import text


def _position(box: client.Document) -> str:
    if box['standby']:
        return _('%d (standby)') % box['position']
    return str(box['position'])


def _instance(box: client.Document) -> str | None:
    server = box['compute_id']
    if not server:
        return None
    page = urls.reverse('horizon:admin:instances:detail', args=[server])
    return text.link(page, server)


class Boxes(tables.Table):
    project = tables.Text('project', verbose_name=_('Project'))
    chain = tables.Text('chain', verbose_name=_('Chain'))
    position = horizon_tables.Column(_position, verbose_name=_('Position'))
    services = horizon_tables.Column(
        'services', verbose_name=_('Services'), filters=[cells.services]
    )
    host = tables.Word('gateway_host', verbose_name=_('Gateway Host'))
    address = tables.Word(
        'address', verbose_name=_('Address'), attrs={'data-type': 'ip'}
    )
    instance = horizon_tables.Column(_instance, verbose_name=_('Instance'))
    status = tables.Status()

    class Meta:
        name = 'boxes'
        verbose_name = _('Middle-boxes')
        table_actions = (horizon_tables.FilterAction,)


class Index(pages.List):
    page_title = _('Middle-boxes')
    table_class = Boxes

    def read(self) -> list[client.Document]:
        boxes = self.storm.middleboxes.list(all_projects=True, sort_dir='desc')
        chains = {
            c['id']: c for c in self.storm.chains.list(all_projects=True)
        }
        projects = cloud.project_names(self.request)
        # Such a box has a chain that is not listed.
        inspection = {'name': _('(inspecting a plugin)'), 'gateway_host': None}
        rows = []
        for box in boxes:
            chain = chains.get(box['chain_id'], inspection)
            names = {
                'project': projects.get(box['project_id'], box['project_id']),
                'chain': chain['name'],
                'gateway_host': chain['gateway_host'],
            }
            rows.append(box | names)
        return rows
