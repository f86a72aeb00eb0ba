"""JSON over an authenticated keystoneauth session."""

from collections.abc import Mapping
import ipaddress
from typing import Any
from urllib import parse

from keystoneauth1 import adapter
from keystoneauth1 import exceptions
from keystoneauth1 import session as keystone_session

from storm.client import errors

SERVICE_TYPE = 'storage-middlebox'
#: The microversions that this client speaks.
VERSIONS = ('1.0', '1.1', '1.2', '1.3', '1.4', '1.5', '1.6', '1.7')
OLDEST, VERSION = VERSIONS[0], VERSIONS[-1]

Document = dict[str, Any]


class Transport:
    def __init__(
        self, session: keystone_session.Session, **endpoint: Any
    ) -> None:
        self._adapter = adapter.Adapter(
            session, service_type=SERVICE_TYPE, **endpoint
        )

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        body: Document | None = None,
        secret: bool = False,
        since: str = OLDEST,
        **options: Any,
    ) -> Document:
        """Make a call. A ``secret`` one is kept out of the debug log.

        A server too old for VERSION is asked again at each earlier one, down
        to ``since``, the version that brought the call. That is not
        remembered: the server may be upgraded. ``options`` go to
        keystoneauth.
        """
        for version in reversed(VERSIONS[VERSIONS.index(since) :]):
            try:
                return self._send(
                    method,
                    path,
                    version,
                    params=query,
                    json=body,
                    log=not secret,
                    **options,
                )
            except errors.TooOld as error:
                refusal = error
        raise errors.TooOld(
            f'this needs version {since} of the StorM API, and {refusal}',
            refusal.status,
            refusal.code,
            refusal.request_id,
        )

    def _send(
        self, method: str, path: str, version: str, **options: Any
    ) -> Document:
        try:
            root = self._root()
            response = self._adapter.request(
                f'{root}/v1/{path}',
                method,
                headers={'OpenStack-API-Version': f'{SERVICE_TYPE} {version}'},
                proxies=_proxies(root),
                raise_exc=False,
                **options,
            )
        except exceptions.ClientException as error:
            raise errors.Unreachable(f'cannot reach StorM: {error}') from error
        if not response.ok or 'OpenStack-API-Version' not in response.headers:
            raise errors.from_response(response)
        return response.json() if response.content else {}

    def _root(self) -> str:
        url = self._adapter.get_endpoint()
        if not url:
            raise errors.Unreachable(f'there is no {SERVICE_TYPE} endpoint')
        return url.rstrip('/').removesuffix('/v1')


def _proxies(url: str) -> dict[str, str]:
    """Go straight to this host: its token is not for a web proxy to see."""
    parts = parse.urlsplit(url)
    host = parts.hostname or ''
    try:
        address = ipaddress.ip_address(host)
        address = getattr(address, 'ipv4_mapped', None) or address
        local = address.is_loopback or address.is_unspecified
    except ValueError:
        local = host.rstrip('.').rpartition('.')[2] == 'localhost'
    # An entry for one host outranks those of the environment and the session.
    return {f'{parts.scheme}://{host}': ''} if local else {}
