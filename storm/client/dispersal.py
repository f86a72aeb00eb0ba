"""The members of a dispersed volume, and what captured ones would reveal."""

from storm.client import base
from storm.client import errors
from storm.client import members
from storm.client import waiting
from storm.client.transport import Document
from storm.client.waiting import WAIT


class Dispersal(members.Members):
    _whole = 'dispersal'
    _one, _many = 'member', 'members'
    _since = '1.6'

    def leakage(
        self, binding_id: str, leakage_id: str | None = None
    ) -> Document:
        """Start a measurement, or with its ``id`` ask how that one stands."""
        binding = base.segment('binding', binding_id)
        leakage: Document = self._transport.request(
            'POST',
            f'bindings/{binding}/leakage',
            body={'leakage': {'id': leakage_id} if leakage_id else {}},
            since=self._since,
        )['leakage']
        return leakage

    def measure_leakage(
        self,
        binding_id: str,
        timeout: float = WAIT,
        *,
        tell: waiting.Tell = waiting.silent,
    ) -> Document:
        """Make a measurement, or join the one under way, and give it."""
        leakage = self.leakage(binding_id)
        leakage_id = leakage['id']
        answers = waiting.poll(
            lambda: self.leakage(binding_id, leakage_id),
            f'the leakage of binding {binding_id}',
            lambda leakage: 'being measured',
            timeout,
            tell=tell,
        )
        while leakage['state'] == 'running':
            leakage = next(answers)
        if leakage['state'] == 'failed':
            reason = leakage['status_reason']
            raise errors.Failed(f'the measurement failed: {reason}')
        return leakage

    def _progress(self, whole: Document) -> object:
        return whole['bytes_to_move']
