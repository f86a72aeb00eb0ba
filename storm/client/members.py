"""What the calls on replicated and on dispersed volumes share."""

from collections.abc import Callable

from storm.client import base
from storm.client import errors
from storm.client import waiting
from storm.client.transport import Document
from storm.client.transport import Transport
from storm.client.waiting import WAIT

Report = Callable[[Document], None]


class Members:
    """The volumes that hold a binding's data, by that binding's id.

    Each wait's ``timeout`` counts from the last progress.
    """

    #: What the API calls the whole.
    _whole: str
    #: What a message calls one member, and several.
    _one: str
    _many: str
    _since: str

    def __init__(self, api: Transport) -> None:
        self._transport = api

    def get(self, binding_id: str) -> Document | None:
        """Give the health and the members, or None if there are none."""
        answer = self._request('GET', binding_id, self._whole)
        whole: Document | None = answer[self._whole]
        return whole

    def members(self, binding_id: str) -> list[Document]:
        """List them all, with the bound volume itself."""
        whole = self.get(binding_id)
        return whole['members'] if whole else []

    def find(self, binding_id: str, name: str) -> Document:
        """Look up a member by its id, or its volume's id or name."""
        members = self.members(binding_id)
        for field in ('id', 'volume_id', 'volume_name'):
            if found := [each for each in members if each[field] == name]:
                named = f'{self._many} are named {name!r}'
                return base.only(found, named, 'volume_id')
        raise errors.NotFound(
            f'the volume has no {self._one} {name!r}', 404, 'storm.not_found'
        )

    def rebuild(self, binding_id: str, member_id: str) -> Document:
        """Have a member written anew, from the others."""
        return self._order(binding_id, member_id, 'rebuild')

    def replace(self, binding_id: str, member_id: str) -> Document:
        """Have a new volume take the place of a member."""
        return self._order(binding_id, member_id, 'replace')

    def wait_until(
        self,
        binding_id: str,
        done: Callable[[Document], bool],
        timeout: float = WAIT,
    ) -> Document:
        """Give what ``get`` does, once ``done`` says so."""
        answers = waiting.poll(
            lambda: self.get(binding_id) or {},
            f'the {self._whole} of binding {binding_id}',
            lambda item: base.state(item, 'health'),
            timeout,
            self._progress,
        )
        while whole := next(answers):
            if done(whole):
                return whole
        raise errors.Failed(f'binding {binding_id} no longer has {self._many}')

    def verify(self, binding_id: str) -> Document:
        """Begin to read and compare the members, unless that is under way."""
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
        """Give the latest verification once it is done, with its findings."""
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

    def _progress(self, whole: Document) -> object:
        """Give a value whose every change starts a wait's clock anew."""
        raise NotImplementedError

    def _order(
        self, binding_id: str, member_id: str, verb: str, **query: str
    ) -> Document:
        path = f'members/{base.segment(self._one, member_id)}/{verb}'
        answer = self._request('POST', binding_id, path, **query)
        whole: Document = answer[self._whole]
        return whole

    def _request(
        self, method: str, binding_id: str, path: str, **query: str
    ) -> Document:
        binding = base.segment('binding', binding_id)
        return self._transport.request(
            method,
            f'bindings/{binding}/{path}',
            query=query,
            since=self._since,
        )
