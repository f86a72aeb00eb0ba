from typing import Any

from django.utils.translation import gettext_lazy as _
from horizon import tables as horizon_tables

from storm import client
from storm.client import path
from storm.dashboard import cells
from storm.dashboard import cloud
from storm.dashboard import pages
from storm.dashboard import tables


def _status(health: path.Health, state: str, reason: str | None) -> str:
    return cells.status(
        path.Part(name='', health=health, state=state, reason=reason)
    )


def _agent(host: client.Document) -> str:
    if not host['alive']:
        return _status(path.Health.FAILED, _('down'), host['reason'])
    health = path.Health.DEGRADED if host['reason'] else path.Health.OK
    return _status(health, _('up'), host['reason'])


def _gateways(chain: client.Document) -> str:
    if chain['error']:
        return _status(path.Health.FAILED, _('error'), chain['error'])
    if not chain['alive']:
        return _status(path.Health.UNKNOWN, _('unknown'), None)
    return _status(path.Health.OK, _('no fault'), None)


class Hosts(tables.Table):
    host = tables.Word('host', verbose_name=_('Host'))
    agent = horizon_tables.Column(_agent, verbose_name=_('Steering Agent'))
    chains = horizon_tables.Column(
        'chains', verbose_name=_('Chains'), filters=[len]
    )

    class Meta:
        name = 'hosts'
        verbose_name = _('Hosts')
        hidden_title = False


class Chains(tables.Table):
    host = tables.Word('host', verbose_name=_('Host'))
    project = tables.Text('project', verbose_name=_('Project'))
    chain = tables.Text('name', verbose_name=_('Chain'))
    chain_id = tables.Text('id', verbose_name=_('Chain ID'))
    status = horizon_tables.Column(_gateways, verbose_name=_('Status'))

    class Meta:
        name = 'gateways'
        verbose_name = _('Gateways of Each Chain')
        hidden_title = False
        table_actions = (horizon_tables.FilterAction,)


class Index(pages.List):
    page_title = _('Gateways')
    template_name = 'storm/gateways/index.html'
    table_class = Hosts

    def read(self) -> list[client.Document]:
        hosts = self.storm.gateways.list()
        return [host | {'id': n} for n, host in enumerate(hosts)]

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        projects = cloud.project_names(self.request)
        rows = [
            chain
            | {
                'host': host['host'],
                'alive': host['alive'],
                'project': projects.get(
                    chain['project_id'], chain['project_id']
                ),
            }
            for host in self.table.data
            for chain in host['chains']
        ]
        chains = Chains(self.request, rows)
        chains.trouble = self.table.trouble
        return super().get_context_data(**kwargs, chains=chains)
