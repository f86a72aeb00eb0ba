"""Events, and the webhooks that they are posted to."""

from collections.abc import Callable, Iterator, Mapping
import itertools
import time
from typing import Any

from storm.client import base
from storm.client import errors
from storm.client.transport import Document

#: Seconds between a follower's questions, once it has caught up.
FOLLOW_INTERVAL = 0.25
#: The same, while the API is away.
RETRY_INTERVAL = 2.0

_FILTERS_OF_1_3 = (
    'types',
    'min_severity',
    'path',
    'path_hex',
    'rule',
    'since',
    'until',
)


class Events(base.Collection):
    def follow(
        self,
        *,
        last: int | None = None,
        warn: Callable[[str], None] = lambda text: None,
        idle: Callable[[], None] = lambda: None,
        **filters: str | None,
    ) -> Iterator[Document]:
        """Give the stored events that match, and then each new one, for ever.

        :param last: start with only so many of the stored ones.
        :param warn: is told when the API is away, which loses nothing, and
            when events were dropped before they could be read.
        :param idle: is called before each pause, and may raise to end it all.
        """
        query = {**filters, 'sort_dir': 'desc', 'limit': last}
        page = self._request('GET', self._path, query=query, since='1.3')
        older = base.next_query(page)
        stored = itertools.chain(
            page['events'], self._pages(older) if older else ()
        )
        yield from reversed([*itertools.islice(stored, last)])
        query = {**filters, 'marker': page['follow']['marker']}
        while True:
            page = self._wait_for_page(query, warn)
            if page['follow']['overtaken']:
                warn(
                    'events came faster than they were read; some may be lost'
                )
            yield from page['events']
            if more := base.next_query(page):
                query = more
            else:
                query['marker'] = page['follow']['marker']
                idle()
                time.sleep(FOLLOW_INTERVAL)

    def _wait_for_page(
        self, query: Document, warn: Callable[[str], None]
    ) -> Document:
        warned = False
        while True:
            try:
                return self._request(
                    'GET', self._path, query=query, since='1.3'
                )
            except (errors.Unreachable, errors.Unavailable) as error:
                if not warned:
                    warn(f'{error}; still trying')
                warned = True
            time.sleep(RETRY_INTERVAL)

    def _request(self, method: str, path: str, **options: Any) -> Document:
        query = options.get('query', {})
        if query.get('search') is not None:
            options['since'] = '1.5'
        elif any(query.get(name) is not None for name in _FILTERS_OF_1_3):
            options['since'] = '1.3'
        return super()._request(method, path, **options)


class Webhooks(base.Named):
    def create(
        self, name: str, url: str, filters: Mapping[str, str] | None = None
    ) -> Document:
        """Have new events posted. Only this answer holds the ``secret``."""
        fields = {'name': name, 'url': url, 'filters': dict(filters or {})}
        return self._call('POST', body={'webhook': fields})

    def update(self, webhook_id: str, **fields: object) -> Document:
        """Change ``name`` or ``url``, or ask for a ``new_secret``.

        A delivery that has failed is tried again at once.
        """
        return self._call('PATCH', webhook_id, body={'webhook': fields})

    def delete(self, webhook_id: str) -> None:
        self._request('DELETE', self._item_path(webhook_id))

    def _request(self, method: str, path: str, **options: Any) -> Document:
        # A URL can hold a token.
        return super()._request(method, path, secret=True, **options)
