"""Horizon's tables, for the API's documents."""

from collections.abc import Callable
import copy
from typing import Any

from django import http
from django.utils import html
from django.utils.translation import gettext_lazy as _
from horizon import tables
from horizon.utils import functions

from storm import client
from storm.client import base
from storm.client import path
from storm.dashboard import cells
from storm.dashboard import text

#: Pages that "Prev" can retrace, before it leads to the first.
_TRAIL = 20


class Table(tables.DataTable):
    base_actions: dict[str, Any]
    #: Why it has no rows, if they could not be fetched.
    trouble: str | None = None
    _next_marker: str | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Horizon shares a table's actions among all of its threads.
        self.base_actions = {
            name: copy.copy(action) if isinstance(action, Link) else action
            for name, action in self.base_actions.items()
        }
        super().__init__(*args, **kwargs)

    def get_object_id(self, datum: client.Document) -> str:
        return datum['id']

    def get_empty_message(self) -> str:
        if not self.trouble:
            return super().get_empty_message()
        return html.format_html(
            '<div class="alert alert-danger storm-trouble">{}</div>',
            self.trouble,
        )

    def fetch_page(
        self, fetch: Callable[..., base.Page], **filters: str | None
    ) -> list[client.Document]:
        """Give the page that the address asks for.

        The API pages only forwards, so the address holds the earlier markers.
        """
        items, self._next_marker = fetch(
            limit=functions.get_page_size(self.request),
            marker=self.request.GET.get('marker') or None,
            **filters,
        )
        return items

    def has_more_data(self) -> bool:
        return self._next_marker is not None

    def has_prev_data(self) -> bool:
        return bool(self._trail())

    def get_pagination_string(self) -> str:
        return self._query([*self._trail()[-_TRAIL:], self._next_marker])

    def get_prev_pagination_string(self) -> str:
        return self._query(self._trail()[:-1])

    def _trail(self) -> list[Any]:
        return self.request.GET.getlist('marker')

    def _query(self, trail: list[Any]) -> str:
        query = self.request.GET.copy()
        query.setlist('marker', trail)
        return query.urlencode()


class Text(tables.Column):
    """Shows a value that anybody may have chosen."""

    def get_raw_data(self, datum: client.Document) -> str | None:
        return text.exact(super().get_raw_data(datum))


class Word(Text):
    """Shows a short one, which is not to be broken for lack of room."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, classes=['storm-short'], **kwargs)


class Time(tables.Column):
    def get_raw_data(self, datum: client.Document) -> str | None:
        return cells.time(super().get_raw_data(datum))


class Status(tables.Column):
    """Both statuses of a chain, a box or a binding, and their reason."""

    def __init__(self) -> None:
        super().__init__(
            'provisioning_status',
            verbose_name=_('Status'),
            status_choices=(('active', True), ('error', False)),
        )

    def get_data(self, datum: client.Document) -> str:
        return cells.status(path.status(datum))


class Link(tables.LinkAction):
    """An action. None of StorM's changes anything without a dialog."""

    def allowed(
        self, request: http.HttpRequest, datum: client.Document | None
    ) -> bool:
        return self.applies(datum or {})

    def applies(self, datum: client.Document) -> bool:
        return True


class DialogLink(Link):
    classes: tuple[str, ...] = ('ajax-modal',)
