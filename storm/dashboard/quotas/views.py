from typing import Any

from django import urls
from django.utils.translation import gettext_lazy as _
from horizon import exceptions
from openstack_dashboard import api as openstack

from storm import client
from storm.client import base
from storm.dashboard import cloud
from storm.dashboard import dialogs
from storm.dashboard import pages
from storm.dashboard.quotas import forms
from storm.dashboard.quotas import tables


class Index(pages.List):
    page_title = _('Quotas')
    table_class = tables.Quotas

    def read(self) -> list[client.Document]:
        projects = self.table.fetch_page(self._projects)
        return [each | self.storm.quotas.get(each['id']) for each in projects]

    def _projects(self, limit: int, marker: str | None) -> base.Page:
        """Keystone does not page, but each row is a question for StorM."""
        try:
            projects = openstack.keystone.tenant_list(self.request)[0]
        except Exception:
            exceptions.handle(self.request, _('Unable to list projects.'))
            projects = []
        wanted = self.get_filters().get('name', '').lower()
        rows = [
            {'id': each.id, 'name': each.name}
            for each in sorted(projects, key=lambda each: each.name.lower())
            if wanted in each.name.lower() or wanted == each.id
        ]
        ids = [row['id'] for row in rows]
        start = ids.index(marker) if marker in ids else 0
        end = start + limit
        return base.Page(rows[start:end], next(iter(ids[end:]), None))


class _Change(dialogs.Dialog):
    def load(self, **ids: str) -> dict[str, Any]:
        self.project_id = ids['project_id']
        names = cloud.project_names(self.request)
        self.project = names.get(self.project_id, self.project_id)
        return {'project': self.project}

    def done(self, message: str) -> tuple[str, str]:
        index = urls.reverse('horizon:admin:storm_quotas:index')
        return message % self.project, index


class Edit(_Change):
    page_title = _('Modify Quotas')
    submit_label = _('Save')
    form_class = forms.QuotaForm
    body = 'storm/quotas/_edit.html'

    def load(self, **ids: str) -> dict[str, Any]:
        self.quotas = self.storm.quotas.get(ids['project_id'])
        return super().load(**ids)

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {'quotas': self.quotas}

    def act(self, form: forms.QuotaForm) -> tuple[str, str]:
        if changes := form.changes():
            self.storm.quotas.update(self.project_id, **changes)
        return self.done(_('Saved the quotas of project "%s".'))


class Reset(_Change):
    page_title = _('Confirm Reset to Defaults')
    submit_label = _('Reset to Defaults')
    body = 'storm/quotas/_reset.html'

    def act(self, form: dialogs.Form) -> tuple[str, str]:
        self.storm.quotas.reset(self.project_id)
        return self.done(_('Project "%s" has the default quotas.'))
