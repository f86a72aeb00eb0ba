import collections
from typing import Any

from django.utils import decorators
from django.utils.translation import gettext_lazy as _
from django.views.decorators import debug

from storm import client
from storm.dashboard import api
from storm.dashboard import bindings
from storm.dashboard import cells
from storm.dashboard import cloud
from storm.dashboard import dialogs
from storm.dashboard import pages
from storm.dashboard import text
from storm.dashboard.volumes import cinder
from storm.dashboard.volumes import forms
from storm.dashboard.volumes import tables
from storm.dashboard.volumes import tabs


def _binding(view: pages.Connected, binding_id: str) -> client.Document:
    """Give a binding, with its ``chain``."""
    binding = api.own(view.request, view.storm.bindings.get(binding_id))
    return binding | {'chain': view.storm.chains.get(binding['chain_id'])}


def _volumes_tab(chain_id: str) -> str:
    return cells.chain_url('detail', chain_id) + '?tab=chain__volumes'


class Detail(pages.Detail):
    tab_group_class = tabs.Tabs
    table_class = tables.Header

    def read(self, item_id: str) -> client.Document:
        return _binding(self, item_id)

    def title(self) -> str:
        return cells.volume_name(cloud.renamed(self.request, self.item))

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        chain = self.item['chain']
        crumb = text.plain(chain['name']), _volumes_tab(chain['id'])
        return super().get_context_data(**kwargs, custom_breadcrumb=[crumb])


class _Add(dialogs.Dialog):
    form_class = forms.AddForm
    body = 'storm/volumes/_add.html'
    #: What the form offers: names by id.
    chains: dict[str, str]
    volumes: dict[str, str]

    dispatch = decorators.method_decorator(
        debug.sensitive_post_parameters('password')
    )(dialogs.Dialog.dispatch)

    def get_form_kwargs(self) -> dict[str, Any]:
        offers = {'chains': self.chains, 'volumes': self.volumes}
        return super().get_form_kwargs() | offers

    def act(self, form: forms.AddForm) -> tuple[str, str]:
        data = form.cleaned_data
        binding = self.storm.bindings.create(
            data['chain_id'], data['volume'], **form.adoption()
        )
        message = _('Adding volume "%(volume)s" to chain "%(chain)s".') % {
            'volume': cells.volume_name(binding),
            'chain': self.chains[data['chain_id']],
        }
        return message, _volumes_tab(data['chain_id'])


class Add(_Add):
    """From a chain, choosing the volume."""

    page_title = submit_label = _('Add Volume')

    def load(self, **ids: str) -> dict[str, Any]:
        chain = api.own(self.request, self.storm.chains.get(ids['chain_id']))
        bound = {each['volume_id'] for each in self.storm.bindings.list()}
        self.initial = {'chain_id': chain['id']}
        self.chains = {chain['id']: chain['name']}
        self.volumes = {
            volume.id: _label(volume)
            for volume in cloud.volumes(self.request).values()
            if cinder.may_join(volume) and volume.id not in bound
        }
        return {}


class Join(_Add):
    """From the Volumes table, choosing the chain."""

    page_title = submit_label = _('Add to Chain')

    def load(self, **ids: str) -> dict[str, Any]:
        volume_id = ids['volume_id']
        chains = self.storm.chains.list()
        volume = cloud.volumes(self.request).get(volume_id)
        self.initial = {'volume': volume_id}
        self.chains = {c['id']: c['name'] for c in chains if not c['deleting']}
        self.volumes = {volume_id: _label(volume) if volume else volume_id}
        for binding in self.storm.bindings.list(volume_id=volume_id):
            return {'binding': _binding(self, binding['id']), 'blocked': True}
        return {'blocked': not self.chains}


def _label(volume: Any) -> str:
    return f'{volume.name} ({volume.size} GiB, {volume.volume_type})'


class Remove(dialogs.Dialog):
    page_title = _('Confirm Remove Volume')
    submit_label = _('Remove Volume')
    form_class = forms.RemoveForm
    body = 'storm/volumes/_remove.html'
    dangerous = True

    def load(self, **ids: str) -> dict[str, Any]:
        storm = self.storm
        binding = _binding(self, ids['binding_id'])
        self.binding = cloud.renamed(self.request, binding)
        names = {service['name'] for service in binding['chain']['services']}
        kinds = [k for k in storm.service_types.list() if k['name'] in names]
        written = binding['format_state'] in ('formatting', 'formatted')
        shaped = written and any(
            k['formats'] or k['transforms'] for k in kinds
        )
        replication = storm.replication.get(binding['id'])
        self.clone = bool(binding['store_binding_id'])
        stale = bool(replication and replication['stale'])
        self.ask = shaped or stale or self.clone
        members = storm.dispersal.members(binding['id'])
        clones = bindings.clones(self, binding)
        snapshots = storm.snapshots.list(binding_id=binding['id'])
        attached = storm.splices.list(binding_id=binding['id'])
        return {
            'binding': self.binding,
            'shaped': shaped,
            'encrypted': shaped and any(kind['needs_key'] for kind in kinds),
            'replication': replication,
            'members': sum(each['role'] != 'original' for each in members),
            'clones': clones,
            'snapshots': collections.Counter(s['kind'] for s in snapshots),
            'blocked': bool(attached or clones),
        }

    def get_form_kwargs(self) -> dict[str, Any]:
        about = {'ask': self.ask, 'clone': self.clone}
        return super().get_form_kwargs() | about

    def act(self, form: forms.RemoveForm) -> tuple[str, str]:
        disposition = form.cleaned_data.get('disposition')
        left = self.storm.bindings.delete(self.binding['id'], disposition)
        if left['disposition'] == 'destroy':
            message = _('Removing volume "%s", and destroying its data.')
        else:
            message = _('Removing volume "%s".')
        return (
            message % cells.volume_name(self.binding),
            _volumes_tab(left['chain_id']),
        )
