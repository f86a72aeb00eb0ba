"""What the calls on every kind of resource share."""

from collections.abc import Callable, Iterator
import itertools
from typing import Any
from urllib import parse

from storm.client import errors
from storm.client import transport
from storm.client import waiting
from storm.client.transport import Document
from storm.client.waiting import WAIT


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
        """Give what matches, over any number of pages. None is no filter."""
        query = {
            key: str(value).lower() if isinstance(value, bool) else value
            for key, value in filters.items()
        }
        pages = self._pages({**query, 'limit': limit})
        return list(itertools.islice(pages, limit))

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


class Resources(Collection):
    """Things that the conductor builds and removes in the background."""

    def delete(self, item_id: str) -> Document:
        return self._call('DELETE', item_id)

    def wait(self, item_id: str, timeout: float = WAIT) -> Document:
        """Give the resource once it is ACTIVE; raise Failed on ERROR."""
        return self.wait_until(item_id, is_active, timeout)

    def wait_until(
        self,
        item_id: str,
        done: Callable[[Document], bool],
        timeout: float = WAIT,
    ) -> Document:
        """Give the resource once ``done`` says so; raise Failed on ERROR."""
        items = self._watch(item_id, timeout)
        while not done(item := next(items)):
            if item['deleting']:
                raise errors.Failed(f'{self._one} {item_id} is being deleted')
        return item

    def wait_deleted(self, item_id: str, timeout: float = WAIT) -> None:
        """Return once the resource is gone; raise Failed on ERROR."""
        try:
            for _ in self._watch(item_id, timeout):
                pass
        except errors.NotFound:
            return

    def _watch(self, item_id: str, timeout: float) -> Iterator[Document]:
        subject = f'{self._one} {item_id}'
        for item in waiting.poll(
            lambda: self.get(item_id),
            subject,
            self._state,
            timeout,
            self._progress,
        ):
            if item['provisioning_status'] == 'ERROR':
                raise errors.Failed(f'{subject} is in {self._state(item)}')
            yield item

    def _state(self, item: Document) -> str:
        return state(item)

    def _progress(self, item: Document) -> object:
        """Give a value whose every change starts a wait's clock anew."""
        return None


def state(item: Document) -> str:
    words = (item['provisioning_status'], item['status_reason'])
    return ': '.join(filter(None, words))


def is_active(item: Document) -> bool:
    return bool(item['provisioning_status'] == 'ACTIVE')
