from typing import Any

from django.utils.translation import gettext_lazy as _
from horizon import tabs

from storm import client
from storm.dashboard import api
from storm.dashboard import cells
from storm.dashboard import cloud
from storm.dashboard import dialogs
from storm.dashboard import pages
from storm.dashboard.incidents import forms
from storm.dashboard.incidents import tables


def _incident(view: pages.Connected, incident_id: str) -> client.Document:
    incident = api.own(view.request, view.storm.incidents.get(incident_id))
    return cloud.renamed(view.request, incident)


class Index(pages.List):
    page_title = _('Incidents')
    table_class = tables.Incidents

    def read(self) -> list[client.Document]:
        found = self.table.fetch_page(
            self.storm.incidents.page, sort_dir='desc'
        )
        return [cloud.renamed(self.request, incident) for incident in found]


class Overview(pages.LiveTab):
    name = _('Overview')
    slug = 'overview'
    body = 'storm/incidents/_overview.html'

    def read(self, item: client.Document) -> dict[str, Any]:
        restored = cloud.volumes(self.request).get(item['restored_volume_id'])
        return {'state': tables.state(item), 'restored': restored}


class Tabs(tabs.DetailTabsGroup):
    slug = 'incident'
    tabs = (Overview,)


class Detail(pages.Detail):
    template_name = 'storm/incidents/detail.html'
    tab_group_class = Tabs
    table_class = tables.Incidents

    def read(self, item_id: str) -> client.Document:
        return _incident(self, item_id)

    def title(self) -> str:
        return _('Incident on %s') % cells.volume_name(self.item)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        table = tables.Files(self.request, [])
        try:
            files = table.fetch_page(
                self.storm.incidents.files_page, incident_id=self.item['id']
            )
        except client.errors.ClientError as error:
            table.trouble = api.explain(error)
        else:
            table.data = [file | {'id': n} for n, file in enumerate(files)]
        return super().get_context_data(**kwargs) | {'files': table}


class _Decide(dialogs.Dialog):
    def load(self, **ids: str) -> dict[str, Any]:
        self.incident = _incident(self, ids['incident_id'])
        return {'incident': self.incident}


class Release(_Decide):
    page_title = _('Confirm Release Writes')
    submit_label = _('Release Writes')
    body = 'storm/incidents/_release.html'
    dangerous = True

    def act(self, form: dialogs.Form) -> tuple[str, str]:
        self.storm.incidents.release(self.incident['id'])
        return _('Released the incident.'), tables.url(self.incident)


class Dismiss(_Decide):
    page_title = _('Confirm Dismiss Incident')
    submit_label = _('Dismiss Incident')
    body = 'storm/incidents/_dismiss.html'
    dangerous = True

    def act(self, form: dialogs.Form) -> tuple[str, str]:
        self.storm.incidents.dismiss(self.incident['id'])
        return _('Dismissed the incident.'), tables.url(self.incident)


class Restore(_Decide):
    page_title = _('Restore to a New Volume')
    submit_label = _('Restore')
    body = 'storm/incidents/_restore.html'

    def load(self, **ids: str) -> dict[str, Any]:
        loaded = super().load(**ids)
        incident = self.incident
        self.initial = {
            'name': f'{cells.volume_name(incident)[:246]}-restored',
            'snapshot_id': incident['clean_snapshot_id'],
            'chain_id': incident['chain_id'],
        }
        self._offers = {
            'chains': self.storm.chains.list(),
            'snapshots': self.storm.snapshots.list(
                binding_id=incident['binding_id'],
                state='ready',
                sort_dir='desc',
            ),
        }
        kinds = {each['kind'] for each in self._offers['snapshots']}
        self._as_clone = kinds == {'store'}
        return loaded | {'blocked': not kinds, 'as_clone': self._as_clone}

    def get_form(self, form_class: None = None) -> forms.RestoreForm:
        form = forms.RestoreForm(**self.get_form_kwargs(), **self._offers)
        if self._as_clone:
            del form.fields['chain_id']  # A clone stays with its store.
        return form

    def act(self, form: forms.RestoreForm) -> tuple[str, str]:
        binding = self.storm.incidents.restore(
            self.incident['id'], **form.cleaned_data
        )['binding']
        return (
            _('Restoring to volume "%s".') % cells.volume_name(binding),
            cells.chain_url('volume', binding['id']),
        )
