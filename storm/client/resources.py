"""The calls on each kind of resource. Results are the API's own JSON."""

import base64
from collections.abc import Callable, Sequence
from typing import Any

from storm.client import base
from storm.client import errors
from storm.client.base import Collection
from storm.client.base import Resources
from storm.client.transport import Document
from storm.client.waiting import WAIT
from storm.client.waiting import Tell
from storm.client.waiting import silent


class Chains(Resources, base.Named):
    def create(
        self, name: str, services: Sequence[Document] = (), **fields: object
    ) -> Document:
        """Create a chain of services, each ``{'name':, 'options':}``."""
        chain = {'name': name, 'services': list(services), **fields}
        return self._call('POST', body={'chain': chain})

    def update(self, chain_id: str, **fields: object) -> Document:
        return self._call('PATCH', chain_id, body={'chain': fields})

    def check(self, chain_id: str | None = None, **fields: object) -> None:
        """Raise what an update with these fields would, and change nothing.

        With no id, do the same for a create.
        """
        self._request(
            'POST' if chain_id is None else 'PATCH',
            self._path if chain_id is None else self._item_path(chain_id),
            query={'dry_run': 'true'},
            body={'chain': fields},
            since='1.5',
        )

    def scope(self, chain: Document) -> Document:
        """Give the filters that list a chain's parts, whoever's it is."""
        own = any(
            c['id'] == chain['id'] for c in self.list(name=chain['name'])
        )
        return {'chain_id': chain['id'], 'all_projects': not own}


class Bindings(Resources):
    def create(
        self,
        chain_id: str,
        volume: str,
        *,
        adopt: bool = False,
        passphrase: bytes | None = None,
        force: bool = False,
        adopt_if_kept: bool = False,
    ) -> Document:
        """Add a volume, given by name or id, to a chain.

        ``force`` adopts one that was last written through other services.
        ``adopt_if_kept`` adopts one only if it was kept by such a chain.
        """
        binding = {'chain_id': chain_id, 'volume': volume, 'adopt': adopt}
        if passphrase is not None:
            binding['passphrase'] = base64.b64encode(passphrase).decode()
        if force:
            binding['force'] = True
        since = '1.2' if force else self._since
        if adopt_if_kept:
            binding['adopt_if_kept'], since = True, '1.6'
        return self._call(
            'POST',
            body={'binding': binding},
            secret=passphrase is not None,
            since=since,
        )

    def delete(self, item_id: str, disposition: str | None = None) -> Document:
        """Unbind a volume, to ``keep``, ``destroy`` or ``abandon`` data."""
        query = {'disposition': disposition}
        return self._call('DELETE', item_id, query=query)

    def rotate(
        self, binding_id: str, passphrase: bytes | None = None
    ) -> Document:
        """Start changing to a passphrase, by default one that StorM makes."""
        rotate = {}
        if passphrase is not None:
            rotate['passphrase'] = base64.b64encode(passphrase).decode()
        binding: Document = self._act(
            'POST', binding_id, 'rotate', body={'rotate': rotate}, secret=True
        )['binding']
        return binding

    def wait_rotated(
        self, binding_id: str, timeout: float = WAIT, *, tell: Tell = silent
    ) -> Document:
        """Give the binding once it is ACTIVE, with no rotation under way.

        If it still has the old ``key_ref``, the rotation was given up.
        """
        return self.wait_until(
            binding_id,
            lambda item: base.is_active(item) and not item.get('rotation'),
            timeout,
            tell=tell,
        )

    def wait_rolled_back(
        self, binding_id: str, timeout: float = WAIT, *, tell: Tell = silent
    ) -> Document:
        """Give the binding once it serves its snapshot's data, with a new key.

        Raise Failed if the rollback was not carried out.
        """
        binding = self.wait_until(
            binding_id,
            lambda item: not item['rollback_snapshot_id'],
            timeout,
            tell=tell,
        )
        if reason := binding['rollback_error']:
            raise errors.Failed(f'the rollback was not carried out: {reason}')
        return self.wait_rotated(binding_id, timeout, tell=tell)

    def recovery_kit(self, binding_id: str) -> Document:
        """Give the key references and the header backup of a volume."""
        kit: Document = self._act(
            'GET', binding_id, 'recovery-kit', secret=True
        )['recovery_kit']
        return kit

    def insight(self, binding_id: str) -> Document:
        """Give the ``io`` by class with its lifetimes, and the ``cache``.

        Where one is None, ``io_reason`` or ``cache_reason`` says why.
        """
        found: Document = self._request(
            'GET', f'{self._item_path(binding_id)}/insight', since='1.7'
        )['insight']
        return found

    def statistics(
        self, binding_id: str, since: str | None = None
    ) -> Document:
        """Give the ``samples`` of the last hour's I/O, oldest first.

        To follow them, give the ``time`` of the last one as ``since``.
        """
        found: Document = self._request(
            'GET',
            f'{self._item_path(binding_id)}/statistics',
            query={'since': since},
            since='1.5',
        )['statistics']
        return found

    def set_export(self, binding_id: str, **export: object) -> None:
        """Record the volume's real connection. For Cinder."""
        self._act(
            'PUT', binding_id, 'export', body={'export': export}, secret=True
        )

    def rescan(self, binding_id: str) -> Document:
        """Say that the volume has grown. For Cinder."""
        binding: Document = self._act('POST', binding_id, 'rescan')['binding']
        return binding

    def wait_rescanned(
        self, binding_id: str, rescans: int, timeout: float = WAIT
    ) -> Document:
        """Wait for the rescan whose answer had this count in ``rescans``."""
        return self.wait_until(
            binding_id, lambda item: item['rescanned'] >= rescans, timeout
        )

    def announce_read(self, binding_id: str) -> None:
        """Say that a backup or a snapshot is being made. For Cinder."""
        path = f'{self._item_path(binding_id)}/reads'
        self._request('POST', path, since='1.2')

    def report_refusal(
        self, binding_id: str, operation: str, reason: str
    ) -> None:
        """Tell the tenant, by an event, what Cinder would not do."""
        refusal = {'operation': operation, 'reason': reason}
        self._act('POST', binding_id, 'refusals', body={'refusal': refusal})

    def find_by_volume(
        self, volume: str, **filters: str | bool | None
    ) -> Document:
        """Look up a binding by its volume's id, or else its volume's name."""
        for field in ('volume_id', 'volume_name'):
            if found := self.list(limit=None, **filters, **{field: volume}):
                named = f'volumes are named {volume!r}'
                return base.only(found, named, 'volume_id')
        where = 'not in that' if filters.get('chain_id') else 'in no'
        raise errors.NotFound(
            f'volume {volume!r} is {where} chain',
            404,
            'storm.volume.not_bound',
        )

    def scope(self, binding: Document) -> Document:
        """Give the filters that list what is a binding's, whoever's it is."""
        own = self.list(volume_id=binding['volume_id'])
        return {'binding_id': binding['id'], 'all_projects': not own}

    def _act(
        self, method: str, binding_id: str, action: str, **options: Any
    ) -> Document:
        path = f'{self._item_path(binding_id)}/{action}'
        return self._request(method, path, since='1.1', **options)

    def _state(self, item: Document) -> str:
        state = super()._state(item)
        return f'{state} (rotating its key)' if item.get('rotation') else state


class Middleboxes(Collection):
    def log(
        self,
        middlebox_id: str,
        *,
        volume: str | None = None,
        lines: int | None = None,
    ) -> list[Document]:
        """Give the last lines that a box's relays printed, oldest first."""
        found: list[Document] = self._request(
            'GET',
            f'{self._item_path(middlebox_id)}/log',
            query={'volume': volume, 'lines': lines},
            secret=True,
            since='1.2',
        )['log']
        return found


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
        answer = self._request('GET', path, secret=True)
        connection: Document = answer['connection']
        return connection


class Conversions(Resources):
    """Copies of a volume's data into a chain, or out of it."""

    def import_volume(
        self,
        chain_id: str,
        volume: str,
        *,
        name: str | None = None,
        volume_type: str | None = None,
    ) -> Document:
        """Start copying a plain volume to a new one in a chain."""
        return self._create(
            direction='import',
            chain_id=chain_id,
            volume=volume,
            name=name,
            volume_type=volume_type,
        )

    def export_volume(
        self,
        volume: str,
        *,
        name: str | None = None,
        volume_type: str | None = None,
    ) -> Document:
        """Start copying a bound volume to a new, plain one."""
        return self._create(
            direction='export',
            volume=volume,
            name=name,
            volume_type=volume_type,
        )

    def wait(
        self,
        item_id: str,
        timeout: float = WAIT,
        report: Callable[[Document], None] = lambda conversion: None,
        *,
        tell: Tell = silent,
    ) -> Document:
        """Give the conversion once it is done, reporting it as it goes.

        A copy may take days, so ``timeout`` counts from its last progress.
        """

        def done(conversion: Document) -> bool:
            report(conversion)
            return conversion['phase'] == 'done' and base.is_active(conversion)

        return self.wait_until(item_id, done, timeout, tell=tell)

    def _create(self, **fields: str | None) -> Document:
        given = {k: value for k, value in fields.items() if value is not None}
        return self._call('POST', body={'conversion': given})

    def _state(self, item: Document) -> str:
        if item['provisioning_status'] == 'ERROR' or item['deleting']:
            return super()._state(item)
        return ': '.join(filter(None, (item['phase'], item['status_reason'])))

    def _progress(self, item: Document) -> object:
        return item['phase'], item['bytes_done']


class Keys(Collection):
    """Keys that StorM has kept after a removal or a rotation."""

    def delete(self, key_id: str) -> None:
        """Delete a key from the key store, unless something needs it."""
        self._request('DELETE', self._item_path(key_id))
