from django import http
from django.utils.translation import gettext_lazy as _
from horizon import tables as horizon_tables

from storm import client
from storm.dashboard import access
from storm.dashboard import api
from storm.dashboard import cells
from storm.dashboard import tables
from storm.dashboard import text
from storm.dashboard.chains import forms


class Create(tables.DialogLink):
    name = 'create'
    verbose_name = _('Create Chain')
    url = 'horizon:project:storm_chains:create'
    icon = 'plus'
    policy_rules = access.rules('chain:create')

    def applies(self, datum: client.Document) -> bool:
        if self.table.at_quota:
            self.verbose_name = _('Create Chain (Quota exceeded)')
            self.classes = ('ajax-modal', 'disabled')
        return True


class _Change(tables.DialogLink):
    def applies(self, datum: client.Document) -> bool:
        return not datum['deleting']


class Edit(_Change):
    name = 'edit'
    verbose_name = _('Edit Chain')
    url = 'horizon:project:storm_chains:edit'
    policy_rules = access.rules('chain:update')


class AddVolume(_Change):
    name = 'add'
    verbose_name = _('Add Volume')
    url = 'horizon:project:storm_chains:add'
    policy_rules = access.rules('binding:create')


class Delete(_Change):
    name = 'delete'
    verbose_name = _('Delete Chain')
    url = 'horizon:project:storm_chains:delete'
    action_type = 'danger'
    policy_rules = access.rules('chain:delete')


class Row(horizon_tables.Row):
    ajax = True

    def get_data(
        self, request: http.HttpRequest, chain_id: str
    ) -> client.Document:
        storm = api.connect(request)
        chain = storm.chains.get(chain_id)
        return chain | {'volumes': len(storm.bindings.list(chain_id=chain_id))}


def _name(chain: client.Document) -> str:
    return text.link(cells.chain_url('detail', chain['id']), chain['name'])


class Chains(tables.Table):
    at_quota = False

    name = horizon_tables.Column(_name, verbose_name=_('Name'))
    description = tables.Text('description', verbose_name=_('Description'))
    services = horizon_tables.Column(
        'services', verbose_name=_('Services'), filters=[cells.services]
    )
    mode = horizon_tables.Column(
        'mode', verbose_name=_('Mode'), display_choices=forms.MODES
    )
    volumes = horizon_tables.Column('volumes', verbose_name=_('Volumes'))
    status = tables.Status()

    class Meta:
        name = 'chains'
        verbose_name = _('Chains')
        status_columns = ['status']
        row_class = Row
        table_actions = (horizon_tables.FilterAction, Create)
        row_actions = (Edit, AddVolume, Delete)
