"""The original, the copies and the witnesses of a replicated volume."""

from storm.client import members
from storm.client.transport import Document


class Replication(members.Members):
    _whole = 'replication'
    _one, _many = 'copy', 'copies'
    _since = '1.4'

    def choose(
        self, binding_id: str, member_id: str, *, force: bool = False
    ) -> Document:
        """Declare a copy current. What only other copies hold is lost.

        :param force: even if a verification has outvoted it.
        """
        query = {'force': 'true'} if force else {}
        return self._order(binding_id, member_id, 'choose', **query)

    def _progress(self, whole: Document) -> object:
        return [each['bytes_left'] for each in whole['members']]
