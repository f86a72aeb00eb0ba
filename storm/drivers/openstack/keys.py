"""Keys in Barbican: the tenant's own secrets, which StorM may read.

A reference is the secret's UUID. The payload is opaque, so that Barbican
gives back exactly the bytes that it was given.
"""

from collections.abc import Iterator
import contextlib
import functools
import logging
from typing import Any

from barbicanclient import client
from barbicanclient import exceptions as barbican_errors
from castellan.common import exception as castellan_errors
from castellan.common.objects import opaque_data
from castellan.key_manager import barbican_key_manager
from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1 import loading
from keystoneauth1.session import Session
from oslo_config import cfg

from storm.conf import barbican as options
from storm.drivers import errors
from storm.drivers import keys
from storm.drivers.caller import Caller
from storm.drivers.openstack import session

LOG = logging.getLogger(__name__)

#: At debug level keystoneauth would log requests, payload and all.
_UNLOGGED = logging.getLogger(f'{__name__}.requests')
_UNLOGGED.disabled = True

#: Barbican's words. A 404 without them may come from a proxy or a wrong URL.
_GONE = 'Secret not found'

Client = Any


class _Castellan(barbican_key_manager.BarbicanKeyManager):
    """Takes a ready client as its context.

    The sessions that castellan makes for itself never time out.
    """

    def _get_barbican_client(self, context: Client) -> Client:
        return context


class BarbicanDriver(keys.KeyDriver):
    tenant_owned = True

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self._session = session.service(conf)
        self._catalog = loading.load_adapter_from_conf_options(
            conf, options.GROUP.name, session=self._session
        )
        self._castellan = _Castellan(cfg.ConfigOpts())

    def store(
        self,
        project_id: str,
        tag: str,
        passphrase: bytes,
        caller: Caller | None = None,
        *,
        volume_id: str | None = None,
    ) -> str:
        name = plain_name = f'storm-{tag}'
        if volume_id:
            # So that its owner can tell whose key it is, even without StorM.
            name = f'{plain_name}-volume-{volume_id}'
        with _failures('store a key'), contextlib.ExitStack() as undo:
            tenant = self._as_tenant(project_id, caller)
            earlier = tenant.secrets.list(name=name)
            if volume_id and not earlier:
                earlier = tenant.secrets.list(name=plain_name)
            if earlier:
                key_ref: str = earlier[0].secret_ref.rpartition('/')[2]
            else:
                secret = opaque_data.OpaqueData(passphrase, name=name)
                key_ref = self._castellan.store(tenant, secret)
                undo.callback(self._take_back, tenant, key_ref)
            self._share(tenant, key_ref, tag)
            # Nothing may be encrypted with a key that StorM cannot get back.
            if self._read(key_ref) != passphrase and not earlier:
                raise errors.DriverError('Barbican changed the key')
            undo.pop_all()
        return key_ref

    def find(self, project_id: str, tag: str) -> str | None:
        # Any project can show StorM a secret of any name.
        raise errors.Refused('only its own project can search for a key')

    def fetch(self, project_id: str, key_ref: str) -> bytes:
        with _failures(f'read key {key_ref}', key_ref):
            return self._read(key_ref)

    def delete(
        self, project_id: str, key_ref: str, caller: Caller | None = None
    ) -> None:
        with (
            contextlib.suppress(errors.NotFound),
            _failures(f'delete key {key_ref}', key_ref),
        ):
            tenant = self._as_tenant(project_id, caller)
            self._castellan.delete(tenant, key_ref, force=True)

    def _share(self, tenant: Client, key_ref: str, tag: str) -> None:
        """Let StorM read a secret, and warn whoever would delete it."""
        read = {'users': [self._session.get_user_id()], 'project-access': True}
        tenant.client.put(f'secrets/{key_ref}/acl', json={'read': read})
        consumer = {
            'service': 'storage-middlebox',
            'resource_type': 'key',
            'resource_id': tag,
        }
        self._castellan.add_consumer(tenant, key_ref, consumer)

    def _read(self, key_ref: str) -> bytes:
        payload = self._castellan.get(self._as_storm, key_ref).get_encoded()
        if not payload:
            raise errors.DriverError(f'key {key_ref} came without a payload')
        return bytes(payload)

    def _take_back(self, tenant: Client, key_ref: str) -> None:
        try:
            with _failures(f'delete the unused key {key_ref}'):
                self._castellan.delete(tenant, key_ref, force=True)
        except errors.DriverError as error:
            LOG.warning('%s', error)

    @functools.cached_property
    def _as_storm(self) -> Client:
        return self._client(self._session)

    def _as_tenant(self, project_id: str, caller: Caller | None) -> Client:
        if caller is None or caller.project_id != project_id:
            raise errors.Refused(
                "a volume's keys belong to its project, so this needs the "
                f'token of a member of project {project_id}'
            )
        return self._client(session.on_behalf(self._session, caller))

    def _client(self, user: Session) -> Client:
        url = self._catalog.get_endpoint()
        if not url:
            raise errors.DriverError('the catalog lists no key-manager')
        root = url.rstrip('/').removesuffix('/v1')
        return client.Client(session=user, endpoint=root, logger=_UNLOGGED)


@contextlib.contextmanager
def _failures(action: str, key_ref: str | None = None) -> Iterator[None]:
    """Tell a key that is gone from one that is forbidden, or out of reach."""
    try:
        yield
    except (
        castellan_errors.CastellanException,
        barbican_errors.BarbicanException,
        barbican_errors.HTTPError,
        keystone_errors.ClientException,
        # What barbicanclient makes of an answer that is not Barbican's.
        ValueError,
        LookupError,
    ) as error:
        cause: BaseException = error
        if isinstance(error, castellan_errors.CastellanException):
            cause = error.__context__ or error
        status = getattr(cause, 'status_code', None)
        if key_ref and status == 404 and _GONE in str(cause):
            raise errors.NotFound(f'Barbican has no key {key_ref}') from None
        if status in (400, 403, 413):
            raise errors.Refused(
                f'Barbican refuses to {action}: {cause}'
            ) from None
        raise errors.DriverError(
            f'Barbican failed to {action}: {cause}'
        ) from None
