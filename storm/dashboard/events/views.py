import functools
from typing import Any

from django.utils.translation import gettext_lazy as _

from storm import client
from storm.dashboard import api
from storm.dashboard import cells
from storm.dashboard import cloud
from storm.dashboard import pages
from storm.dashboard.events import forms
from storm.dashboard.events import tables
from storm.dashboard.events import tabs


class Index(pages.List):
    page_title = _('Events')
    template_name = 'storm/events/index.html'
    table_class = tables.Events

    @functools.cached_property
    def form(self) -> forms.SearchForm:
        return forms.SearchForm(self.request.GET)

    def read(self) -> list[client.Document]:
        request, storm, form = self.request, self.storm, self.form
        bindings = [cloud.renamed(request, b) for b in storm.bindings.list()]
        form.offer(
            'chain_id', {c['id']: c['name'] for c in storm.chains.list()}
        )
        form.offer(
            'volume_id',
            {b['volume_id']: cells.volume_name(b) for b in bindings},
        )
        if not form.is_valid():
            return []
        events = self.table.fetch_page(
            storm.events.page, sort_dir='desc', **form.filters()
        )
        return [tabs.named(request, event) for event in events]

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(**kwargs, form=self.form)


class Detail(pages.Detail):
    tab_group_class = tabs.Tabs
    table_class = tables.Events

    def read(self, item_id: str) -> client.Document:
        return api.own(self.request, self.storm.events.get(item_id))

    def title(self) -> str:
        return _('Event: %s') % self.item['type']
