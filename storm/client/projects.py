"""What a project has one of: its settings and its quotas."""

from storm.client import base
from storm.client.transport import Document
from storm.client.transport import Transport

#: Stands for the id of the project that the caller's token is scoped to.
CURRENT = 'current'


class _ProjectDocument:
    _name: str

    def __init__(self, api: Transport) -> None:
        self._transport = api

    def get(self, project_id: str = CURRENT) -> Document:
        return self._call('GET', project_id)

    def _call(
        self, method: str, project_id: str, fields: Document | None = None
    ) -> Document:
        answer = self._transport.request(
            method,
            f'projects/{base.segment("project", project_id)}/{self._name}',
            body=None if fields is None else {self._name: fields},
            since='1.1',
        )
        document: Document = answer.get(self._name, {})
        return document


class Settings(_ProjectDocument):
    _name = 'settings'

    def update(self, project_id: str = CURRENT, **fields: object) -> Document:
        """Change ``default_chain_id``, ``require_binding`` or both."""
        return self._call('PATCH', project_id, fields)


class Quotas(_ProjectDocument):
    _name = 'quotas'

    def update(self, project_id: str = CURRENT, **limits: int) -> Document:
        """Set limits, named as ``get`` names them; -1 is no limit."""
        return self._call('PUT', project_id, limits)

    def reset(self, project_id: str = CURRENT) -> None:
        """Go back to the cloud's defaults."""
        self._call('DELETE', project_id)
