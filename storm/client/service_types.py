"""The kinds of service. They go by name, and have no id."""

from storm.client import base
from storm.client import errors
from storm.client import waiting
from storm.client.transport import Document


class ServiceTypes(base.Collection):
    def create(
        self,
        name: str,
        plugin: str,
        *,
        image: str | None = None,
        description: str = '',
    ) -> Document:
        """Register the shared object at a path in an image, or in StorM's."""
        kind = {
            'name': name,
            'plugin': plugin,
            'image': image,
            'description': description,
        }
        return self._call('POST', body={'service_type': kind}, since='1.2')

    def wait(
        self,
        name: str,
        timeout: float = waiting.WAIT,
        *,
        tell: waiting.Tell = waiting.silent,
    ) -> Document:
        """Give the type once it has declared itself; raise Failed on ERROR."""
        subject = f'service type {name}'
        kinds = waiting.poll(
            lambda: self._call('GET', name, since='1.2'),
            subject,
            base.state,
            timeout,
            tell=tell,
        )
        while not base.is_active(kind := next(kinds)):
            if kind['provisioning_status'] == 'ERROR':
                raise errors.Failed(f'{subject} is in {base.state(kind)}')
        return kind

    def delete(self, name: str) -> None:
        self._request('DELETE', self._item_path(name), since='1.2')
