import collections
from typing import Any

from django.utils.translation import gettext_lazy as _

from storm import client
from storm.client import losses
from storm.dashboard import api
from storm.dashboard import cells
from storm.dashboard import dialogs
from storm.dashboard import pages
from storm.dashboard.chains import forms
from storm.dashboard.chains import tables
from storm.dashboard.chains import tabs


class Index(pages.List):
    page_title = _('Chains')
    table_class = tables.Chains

    def read(self) -> list[client.Document]:
        chains = self.storm.chains.list(sort_dir='desc')
        counts = collections.Counter(
            binding['chain_id'] for binding in self.storm.bindings.list()
        )
        quota = self.storm.quotas.get()['chains']
        self.table.at_quota = 0 <= quota['limit'] <= quota['used']
        return [chain | {'volumes': counts[chain['id']]} for chain in chains]


class Detail(pages.Detail):
    tab_group_class = tabs.Tabs
    table_class = tables.Chains

    def read(self, item_id: str) -> client.Document:
        return api.own(self.request, self.storm.chains.get(item_id))

    def title(self) -> str:
        return self.item['name']


class _Builder(dialogs.Dialog):
    modal_id = 'storm_chain_modal'
    body = 'storm/chains/_form.html'

    def begin(self, types: list[client.Document]) -> forms.Start:
        raise NotImplementedError

    def load(self, **ids: str) -> dict[str, Any]:
        if self.request.method == 'POST':
            self.start = forms.Start.unseal(self.request.POST.get('start', ''))
        else:
            self.start = self.begin(self.storm.service_types.list())
        return {}

    def get_form(self, form_class: None = None) -> forms.ChainForm:
        return forms.ChainForm(self.start, self.request.POST or None)


class Create(_Builder):
    page_title = submit_label = _('Create Chain')

    def begin(self, types: list[client.Document]) -> forms.Start:
        return forms.Start(types, forms.BLANK)

    def act(self, form: forms.ChainForm) -> tuple[str, str]:
        chain = self.storm.chains.create(**form.wanted())
        return (
            _('Creating chain "%s".') % chain['name'],
            cells.chain_url('detail', chain['id']),
        )


class Edit(_Builder):
    page_title = _('Edit Chain')
    submit_label = _('Save Changes')

    def begin(self, types: list[client.Document]) -> forms.Start:
        chain = self._chain()
        bindings = self.storm.bindings.list(chain_id=chain['id'], limit=1)
        editable = {key: chain[key] for key in forms.BLANK}
        return forms.Start(types, editable, in_use=bool(bindings))

    def act(self, form: forms.ChainForm) -> tuple[str, str] | None:
        # The generation at which the form was opened would not do: it also
        # grows whenever one of the chain's volumes is attached.
        chain = self._chain()
        changes = form.changes_to(chain)
        if changes is None:
            return None
        if not form.accepts(losses.of_update(self.storm, chain, changes)):
            return None
        if changes:
            chain = self.storm.chains.update(
                chain['id'], generation=chain['generation'], **changes
            )
        return (
            _('Saved chain "%s".') % chain['name'],
            cells.chain_url('detail', chain['id']),
        )

    def _chain(self) -> client.Document:
        chain = self.storm.chains.get(self.kwargs['chain_id'])
        return api.own(self.request, chain)


class Delete(dialogs.Dialog):
    page_title = _('Confirm Delete Chain')
    submit_label = _('Delete Chain')
    body = 'storm/chains/_delete.html'
    dangerous = True

    def load(self, **ids: str) -> dict[str, Any]:
        chain = self.storm.chains.get(ids['chain_id'])
        self.chain = api.own(self.request, chain)
        volumes = len(self.storm.bindings.list(chain_id=chain['id']))
        return {'chain': chain, 'volumes': volumes, 'blocked': volumes > 0}

    def act(self, form: dialogs.Form) -> tuple[str, str]:
        self.storm.chains.delete(self.chain['id'])
        return (
            _('Deleting chain "%s".') % self.chain['name'],
            cells.chain_url('index'),
        )
