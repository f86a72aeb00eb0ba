"""What the calls on every kind of resource share."""

from collections.abc import Callable, Iterator, Sequence
import itertools
from typing import Any, NamedTuple
from urllib import parse

from storm.client import errors
from storm.client import transport
from storm.client import waiting
from storm.client.transport import Document
from storm.client.waiting import WAIT
from storm.client.waiting import Tell
from storm.client.waiting import silent

#: The code of the error for a name that several things have.
AMBIGUOUS = 'storm.ambiguous_name'
_IDS_NAMED = 5


def segment(kind: str, item_id: str) -> str:
    """Make an id one segment of a URL's path."""
    # A URL would give these a meaning, and so name something else.
    if item_id in ('', '.', '..') or '/' in item_id:
        raise errors.NotFound(
            f'there is no {kind} {item_id!r}', 404, 'storm.not_found'
        )
    return parse.quote(item_id, errors='replace')


def next_query(page: Document) -> Document:
    """Give the query for the page after this one; empty after the last."""
    links = {link['rel']: link['href'] for link in page['links']}
    # Only the query: behind a proxy the link may name another host, and the
    # token must go to none but ours.
    return dict(parse.parse_qsl(parse.urlsplit(links.get('next', '')).query))


def only(found: Sequence[Document], what: str, field: str = 'id') -> Document:
    """Give the one thing that a name stands for; ``what`` has that name."""
    if len(found) > 1:
        ids = ', '.join(each[field] for each in found[:_IDS_NAMED])
        more = ', ...' if len(found) > _IDS_NAMED else ''
        raise errors.Conflict(
            f'several {what}; give an id: {ids}{more}', 409, AMBIGUOUS
        )
    return found[0]


class Page(NamedTuple):
    items: list[Document]
    #: Where the next page begins. None after the last.
    marker: str | None


class Collection:
    """Things that can be listed and shown, from API version ``since``."""

    def __init__(
        self,
        api: transport.Transport,
        one: str,
        many: str,
        since: str = transport.OLDEST,
    ) -> None:
        self._transport = api
        self._one = one
        self._many = many
        self._path = many.replace('_', '-')
        self._since = since

    def get(self, item_id: str) -> Document:
        return self._call('GET', item_id)

    def list(
        self, *, limit: int | None = None, **filters: str | bool | None
    ) -> list[Document]:
        """Give what matches, over any number of pages. None is no filter.

        With ``all_projects``, a ``project_id`` picks one of them.
        """
        owner = filters.pop('project_id', None)
        query = {
            key: str(value).lower() if isinstance(value, bool) else value
            for key, value in filters.items()
        }
        pages = self._pages({**query, 'limit': None if owner else limit})
        items = (i for i in pages if not owner or i['project_id'] == owner)
        return list(itertools.islice(items, limit))

    def page(self, **query: str | int | None) -> Page:
        """Give at most ``limit`` matches, from any ``marker`` on."""
        return self._page(query, self._path, self._many)

    def _page(self, query: Document, path: str, name: str) -> Page:
        page = self._request('GET', path, query=query)
        return Page(page[name], next_query(page).get('marker'))

    def _pages(
        self, query: Document, path: str = '', name: str = ''
    ) -> Iterator[Document]:
        while True:
            page = self._request('GET', path or self._path, query=query)
            yield from page[name or self._many]
            if not (query := next_query(page)):
                return

    def _call(
        self, method: str, item_id: str | None = None, **options: Any
    ) -> Document:
        path = self._path if item_id is None else self._item_path(item_id)
        item: Document = self._request(method, path, **options)[self._one]
        return item

    def _request(self, method: str, path: str, **options: Any) -> Document:
        options.setdefault('since', self._since)
        return self._transport.request(method, path, **options)

    def _item_path(self, item_id: str) -> str:
        return f'{self._path}/{segment(self._one, item_id)}'


class Named(Collection):
    """Things whose names are unique within a project."""

    def find(
        self,
        name_or_id: str,
        project_id: str | None = None,
        *,
        all_projects: bool = False,
    ) -> Document:
        """Look one up by its id, or else by its name in a project.

        That is the caller's, unless an admin asks for another, or for all.
        """
        try:
            return self.get(name_or_id)
        except errors.NotFound:
            named = self.list(
                name=name_or_id,
                project_id=project_id,
                all_projects=all_projects or project_id is not None,
            )
            if not named:
                raise
            return only(named, f'{self._many} are named {name_or_id!r}')


class Resources(Collection):
    """Things that the conductor builds and removes in the background."""

    def delete(self, item_id: str) -> Document:
        return self._call('DELETE', item_id)

    def wait(
        self, item_id: str, timeout: float = WAIT, *, tell: Tell = silent
    ) -> Document:
        """Give the resource once it is ACTIVE; raise Failed on ERROR."""
        return self.wait_until(item_id, is_active, timeout, tell=tell)

    def wait_until(
        self,
        item_id: str,
        done: Callable[[Document], bool],
        timeout: float = WAIT,
        *,
        tell: Tell = silent,
    ) -> Document:
        """Give the resource once ``done`` says so; raise Failed on ERROR."""
        items = self._watch(item_id, timeout, tell)
        while not done(item := next(items)):
            if item['deleting']:
                raise errors.Failed(f'{self._one} {item_id} is being deleted')
        return item

    def wait_deleted(
        self, item_id: str, timeout: float = WAIT, *, tell: Tell = silent
    ) -> None:
        """Return once the resource is gone; raise Failed on ERROR."""
        try:
            for _ in self._watch(item_id, timeout, tell):
                pass
        except errors.NotFound:
            return

    def _watch(
        self, item_id: str, timeout: float, tell: Tell
    ) -> Iterator[Document]:
        subject = f'{self._one} {item_id}'
        for item in waiting.poll(
            lambda: self.get(item_id),
            subject,
            self._state,
            timeout,
            self._progress,
            tell,
        ):
            if item['provisioning_status'] == 'ERROR':
                raise errors.Failed(f'{subject} is in {self._state(item)}')
            yield item

    def _state(self, item: Document) -> str:
        return state(item)

    def _progress(self, item: Document) -> object:
        """Give a value whose every change starts a wait's clock anew."""
        return None


def state(item: Document, field: str = 'provisioning_status') -> str:
    """Give a status, with its reason if it has one."""
    return ': '.join(filter(None, (item[field], item['status_reason'])))


def is_active(item: Document) -> bool:
    return bool(item['provisioning_status'] == 'ACTIVE')
