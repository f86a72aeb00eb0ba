"""REST clients that know StorM and Barbican only by their public APIs."""

from collections.abc import Callable
import json
import time
from typing import Any
from urllib import parse

from tempest.lib import exceptions
from tempest.lib.common import rest_client

Document = dict[str, Any]

#: The microversion that the tests ask for, unless they need a later one.
VERSION = '1.2'


class StormClient(rest_client.RestClient):
    """A path is below /v1, such as ``chains/ID``."""

    api_version = 'v1'

    def call(
        self,
        method: str,
        path: str,
        body: Document | None = None,
        *,
        version: str = VERSION,
        **query: object,
    ) -> Any:
        """Give the one resource or list that the answer holds, if any."""
        url = f'{path}?{parse.urlencode(query)}' if query else path
        _, text = self.request(
            method,
            url,
            headers={'OpenStack-API-Version': f'storage-middlebox {version}'},
            extra_headers=True,
            body=None if body is None else json.dumps(body),
        )
        if not text:
            return None
        document = json.loads(text)
        document.pop('links', None)
        (content,) = document.values()
        return content

    def wait_until(
        self, path: str, done: Callable[[Document], object]
    ) -> Document:
        deadline = time.monotonic() + self.build_timeout
        while not done(item := self.call('GET', path)):
            if item['provisioning_status'] == 'ERROR':
                raise exceptions.TempestException(
                    f'{path} is in ERROR: {item["status_reason"]}'
                )
            if time.monotonic() > deadline:
                raise exceptions.TimeoutException(f'{path} is still {item}')
            time.sleep(self.build_interval)
        return dict(item)

    def wait_until_active(self, path: str) -> Document:
        return self.wait_until(
            path, lambda item: item['provisioning_status'] == 'ACTIVE'
        )

    def remove(self, path: str, **query: Any) -> None:
        """Delete a resource, if it exists, and wait until it has gone."""
        try:
            self.call('DELETE', path, **query)
            self.wait_until(path, lambda item: False)
        except exceptions.NotFound:
            return


class SecretsClient(rest_client.RestClient):
    api_version = 'v1'

    def __init__(self, auth_provider: Any, **options: Any) -> None:
        options['service'] = 'key-manager'
        super().__init__(auth_provider, **options)

    def show_secret(self, key_ref: str) -> Document:
        """Give what Barbican says about a secret, but not the secret."""
        _, text = self.get(f'secrets/{key_ref}')
        return dict(json.loads(text))
