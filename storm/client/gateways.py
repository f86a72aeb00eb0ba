"""The hosts that steer chains. For admins."""

from storm.client import transport
from storm.client.transport import Document


class Gateways:
    def __init__(self, api: transport.Transport) -> None:
        self._transport = api

    def list(self) -> list[Document]:
        """Ask each host's agent. One that is down takes some seconds."""
        answer = self._transport.request('GET', 'gateways', since='1.5')
        found: list[Document] = answer['gateways']
        return found
