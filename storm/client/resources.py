"""The calls on each kind of resource. Results are the API's own JSON."""

import base64
from collections.abc import Iterator, Sequence
import itertools
import time
from typing import Any
from urllib import parse

from storm.client import errors
from storm.client.transport import Document
from storm.client.transport import Transport

#: Seconds that a wait lasts unless told otherwise.
WAIT = 600.0


class Collection:
    """Things that can be listed and shown."""

    def __init__(self, transport: Transport, one: str, many: str) -> None:
        self._transport = transport
        self._one = one
        self._many = many
        self._path = many.replace('_', '-')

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

    def _pages(self, query: Document) -> Iterator[Document]:
        while True:
            page = self._transport.request('GET', self._path, query=query)
            yield from page[self._many]
            links = {link['rel']: link['href'] for link in page['links']}
            if 'next' not in links:
                return
            # Only the query: behind a proxy the link may name another host,
            # and the token must go to none but ours.
            query = dict(parse.parse_qsl(parse.urlsplit(links['next']).query))

    def _call(
        self, method: str, item_id: str | None = None, **options: Any
    ) -> Document:
        path = self._path if item_id is None else self._item_path(item_id)
        answer = self._transport.request(method, path, **options)
        item: Document = answer[self._one]
        return item

    def _item_path(self, item_id: str) -> str:
        # A URL would give these a meaning, and so name something else.
        if item_id in ('', '.', '..') or '/' in item_id:
            raise errors.NotFound(
                f'there is no {self._one} {item_id!r}', 404, 'storm.not_found'
            )
        return f'{self._path}/{parse.quote(item_id, errors="replace")}'


class Resources(Collection):
    """Things that the conductor builds and removes in the background."""

    def delete(self, item_id: str) -> Document:
        return self._call('DELETE', item_id)

    def wait(self, item_id: str, timeout: float = WAIT) -> Document:
        """Give the resource once it is ACTIVE; raise Failed on ERROR."""
        items = self._watch(item_id, timeout)
        while (item := next(items))['provisioning_status'] != 'ACTIVE':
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
        deadline = time.monotonic() + timeout
        pause = 0.05
        while True:
            try:
                item = self.get(item_id)
            except (errors.Unreachable, errors.Unavailable) as error:
                # The work goes on while the API restarts.
                state = f'in an unknown state: {error}'
            else:
                state = item['provisioning_status']
                if item['status_reason']:
                    state += f': {item["status_reason"]}'
                if item['provisioning_status'] == 'ERROR':
                    raise errors.Failed(f'{self._one} {item_id} is in {state}')
                yield item
            if time.monotonic() >= deadline:
                raise errors.Timeout(
                    f'after {timeout:g} s, {self._one} {item_id} is still '
                    f'{state}'
                )
            time.sleep(pause)
            pause = min(pause * 1.3, 1.0)


class Chains(Resources):
    def create(
        self, name: str, services: Sequence[Document] = (), **fields: object
    ) -> Document:
        """Create a chain of services, each ``{'name':, 'options':}``."""
        chain = {'name': name, 'services': list(services), **fields}
        return self._call('POST', body={'chain': chain})

    def update(self, chain_id: str, **fields: object) -> Document:
        return self._call('PATCH', chain_id, body={'chain': fields})

    def find(self, name_or_id: str) -> Document:
        """Look up a chain by id, or else by name in the caller's project."""
        try:
            return self.get(name_or_id)
        except errors.NotFound:
            named = self.list(name=name_or_id)
            if not named:
                raise
            return named[0]


class Bindings(Resources):
    def create(
        self,
        chain_id: str,
        volume: str,
        *,
        adopt: bool = False,
        passphrase: bytes | None = None,
    ) -> Document:
        """Add a volume, given by name or id, to a chain."""
        binding = {'chain_id': chain_id, 'volume': volume, 'adopt': adopt}
        if passphrase is not None:
            binding['passphrase'] = base64.b64encode(passphrase).decode()
        return self._call(
            'POST', body={'binding': binding}, secret=passphrase is not None
        )

    def delete(self, item_id: str, disposition: str | None = None) -> Document:
        """Unbind a volume, to ``keep``, ``destroy`` or ``abandon`` data."""
        query = {'disposition': disposition}
        return self._call('DELETE', item_id, query=query)

    def find_by_volume(
        self, volume: str, **filters: str | bool | None
    ) -> Document:
        """Look up a binding by its volume's id, or else its volume's name."""
        for field in ('volume_id', 'volume_name'):
            found = self.list(limit=2, **filters, **{field: volume})
            if len(found) > 1:
                raise errors.Conflict(
                    f'several volumes are named {volume!r}; give an id', 409
                )
            if found:
                return found[0]
        where = 'not in that' if filters.get('chain_id') else 'in no'
        raise errors.NotFound(
            f'volume {volume!r} is {where} chain',
            404,
            'storm.volume.not_bound',
        )


class Splices(Resources):
    def create(
        self, volume_id: str, host: str, initiator_address: str | None = None
    ) -> Document:
        """Give a host its way in to a bound volume. Safe to repeat."""
        splice = {
            'volume_id': volume_id,
            'host': host,
            'initiator_address': initiator_address,
        }
        return self._call('POST', body={'splice': splice})

    def connection(self, splice_id: str) -> Document:
        """Give the portal, target and CHAP account to log in with."""
        path = f'{self._item_path(splice_id)}/connection'
        answer = self._transport.request('GET', path, secret=True)
        connection: Document = answer['connection']
        return connection
