"""What the lists and the detail pages share."""

import functools
from typing import Any

from django import http
from django import shortcuts
from django.utils import timezone
from horizon import messages
from horizon import tables
from horizon import tabs
from horizon.utils import functions
from horizon.utils import http as http_utils

from storm import client
from storm.dashboard import api
from storm.dashboard import text


class Connected:
    """A view or a tab that asks StorM."""

    request: http.HttpRequest

    @functools.cached_property
    def storm(self) -> client.Client:
        return api.connect(self.request)


class List(Connected, tables.DataTableView):
    def read(self) -> list[client.Document]:
        raise NotImplementedError

    def get_data(self) -> list[client.Document]:
        try:
            return self.read()
        except client.errors.ClientError as error:
            self.table.trouble = api.explain(error)
            return []


class Detail(Connected, tabs.TabView):
    """A page of tabs about one thing, with the actions of its table row."""

    template_name = 'horizon/common/_detail.html'
    table_class: type[tables.DataTable]

    def read(self, item_id: str) -> client.Document:
        raise NotImplementedError

    def title(self) -> str:
        raise NotImplementedError

    def get(self, request: http.HttpRequest, item_id: str) -> Any:
        fragment = http_utils.is_ajax(request)
        try:
            self.item = self.read(item_id)
        except client.errors.ClientError as error:
            trouble = api.explain(error)
            if fragment:
                context = {'url': request.get_full_path(), 'trouble': trouble}
                return shortcuts.render(
                    request, LiveTab.template_name, context
                )
            messages.error(request, trouble)
            index = request.horizon['panel'].get_absolute_url()
            return shortcuts.redirect(index)
        if fragment:
            group = self.get_tabs(request, item=self.item)
            return http.HttpResponse(group.active.render())
        return super().get(request, item=self.item)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        row = self.table_class(self.request).render_row_actions(self.item)
        return super().get_context_data(**kwargs) | {
            'page_title': text.plain(self.title()),
            'actions': row.strip() and row,
        }


class LiveTab(Connected, tabs.Tab):
    """A tab of a :class:`Detail` page, which ``live.js`` keeps fetching."""

    preload = False
    template_name = 'storm/_live.html'
    #: The template of what it shows.
    body = 'horizon/common/_detail_table.html'

    @property
    def item(self) -> client.Document:
        return self.tab_group.kwargs['item']

    def allowed(self, request: http.HttpRequest) -> bool:
        return self.applies(self.item) and super().allowed(request)

    def applies(self, item: client.Document) -> bool:
        return True

    def read(self, item: client.Document) -> dict[str, Any]:
        raise NotImplementedError

    def get_context_data(self, request: http.HttpRequest) -> dict[str, Any]:
        # Horizon does this only for whole pages.
        timezone.activate(functions.get_timezone(request))
        context = {
            'url': f'{request.path}?{self.get_query_string()}',
            'body': self.body,
            'item': self.item,
        }
        try:
            return context | self.read(self.item)
        except client.errors.ClientError as error:
            return context | {'trouble': api.explain(error)}

    def table(
        self, kind: type[tables.DataTable], rows: list[client.Document]
    ) -> tables.DataTable:
        # A form's token would make every answer look new.
        return kind(
            self.request,
            rows,
            needs_form_wrapper=False,
            **self.tab_group.kwargs,
        )
