"""The copies and witnesses of replicated volumes, by their binding's id."""

from collections.abc import Callable

from storm.client import base
from storm.client import errors
from storm.client import waiting
from storm.client.transport import Document
from storm.client.transport import Transport
from storm.client.waiting import WAIT

Report = Callable[[Document], None]


class Replication:
    """Each wait's ``timeout`` counts from the last progress."""

    def __init__(self, api: Transport) -> None:
        self._transport = api

    def get(self, binding_id: str) -> Document | None:
        """Give the health and the members, or None if there are no copies."""
        answer = self._request('GET', binding_id, 'replication')
        replication: Document | None = answer['replication']
        return replication

    def members(self, binding_id: str) -> list[Document]:
        """List the original, the copies and the witnesses."""
        replication = self.get(binding_id)
        return replication['members'] if replication else []

    def find(self, binding_id: str, name: str) -> Document:
        """Look up a member by its id, or its volume's id or name."""
        members = self.members(binding_id)
        for field in ('id', 'volume_id', 'volume_name'):
            if found := [each for each in members if each[field] == name]:
                named = f'copies are named {name!r}'
                return base.only(found, named, 'volume_id')
        raise errors.NotFound(
            f'the volume has no copy {name!r}', 404, 'storm.not_found'
        )

    def rebuild(self, binding_id: str, member_id: str) -> Document:
        """Have a copy overwritten, all of it, from a current one."""
        return self._order(binding_id, member_id, 'rebuild')

    def replace(self, binding_id: str, member_id: str) -> Document:
        """Have a new volume take the place of a copy or a witness."""
        return self._order(binding_id, member_id, 'replace')

    def choose(
        self, binding_id: str, member_id: str, *, force: bool = False
    ) -> Document:
        """Declare a copy current. What only other copies hold is lost.

        :param force: even if a verification has outvoted it.
        """
        query = {'force': 'true'} if force else {}
        return self._order(binding_id, member_id, 'choose', **query)

    def wait_until(
        self,
        binding_id: str,
        done: Callable[[Document], bool],
        timeout: float = WAIT,
    ) -> Document:
        """Give the replication once ``done`` says so."""
        answers = waiting.poll(
            lambda: self.get(binding_id) or {},
            f'the replication of binding {binding_id}',
            lambda item: base.state(item, 'health'),
            timeout,
            lambda item: [each['bytes_left'] for each in item['members']],
        )
        while replication := next(answers):
            if done(replication):
                return replication
        raise errors.Failed(f'binding {binding_id} no longer has copies')

    def verify(self, binding_id: str) -> Document:
        """Begin to compare the copies, unless that is under way."""
        answer = self._request('POST', binding_id, 'verification')
        verification: Document = answer['verification']
        return verification

    def verification(self, binding_id: str) -> Document | None:
        """Give the latest verification, if there is one."""
        answer = self._request('GET', binding_id, 'verification')
        verification: Document | None = answer['verification']
        return verification

    def wait_verified(
        self,
        binding_id: str,
        timeout: float = WAIT,
        report: Report = lambda verification: None,
    ) -> Document:
        """Give the latest verification once it is done, with its ranges."""
        answers = waiting.poll(
            lambda: self.verification(binding_id) or {},
            f'the verification of binding {binding_id}',
            lambda item: base.state(item, 'state'),
            timeout,
            lambda item: item['bytes_done'],
        )
        while verification := next(answers):
            if verification['state'] == 'failed':
                reason = verification['status_reason']
                raise errors.Failed(f'the verification failed: {reason}')
            report(verification)
            if verification['state'] == 'done':
                return verification
        raise errors.Failed(f'binding {binding_id} has no verification')

    def _order(
        self, binding_id: str, member_id: str, verb: str, **query: str
    ) -> Document:
        path = f'members/{base.segment("copy", member_id)}/{verb}'
        answer = self._request('POST', binding_id, path, **query)
        replication: Document = answer['replication']
        return replication

    def _request(
        self, method: str, binding_id: str, path: str, **query: str
    ) -> Document:
        binding = base.segment('binding', binding_id)
        return self._transport.request(
            method, f'bindings/{binding}/{path}', query=query, since='1.4'
        )
