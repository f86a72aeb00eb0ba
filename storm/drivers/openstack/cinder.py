"""How the volume driver calls Cinder."""

from collections.abc import Iterator
import contextlib
import logging
from typing import Any

from cinderclient import api_versions
from cinderclient import exceptions as cinder_errors
from cinderclient.v3 import client
from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1 import loading
from keystoneauth1 import service_token
from keystoneauth1 import session as keystone_session
from oslo_config import cfg
from oslo_utils import units

from storm.cinder import protocol
from storm.drivers import errors
from storm.drivers import volume
from storm.drivers.openstack import session

HOST = 'os-vol-host-attr:host'
PROJECT = 'os-vol-tenant-attr:tenant_id'
#: The statuses of a volume that a host has.
ATTACHED = ('attaching', 'in-use', 'detaching')

# The first to show a volume's type by ID.
MICROVERSION = '3.63'

_FAILURES = {
    protocol.Outcome.BUSY: errors.Busy,
    protocol.Outcome.REFUSED: errors.Refused,
    protocol.Outcome.FAILED: errors.DriverError,
}

# At DEBUG, keystoneauth would log attachments with their CHAP secrets.
_HTTP_LOG = logging.getLogger(f'{__name__}.http')
_HTTP_LOG.setLevel(logging.INFO)


@contextlib.contextmanager
def failures(*refusing: int) -> Iterator[None]:
    """Translate errors. Those HTTP statuses mean that a retry is no use."""
    try:
        yield
    except cinder_errors.ClientException as error:
        refused = error.code in refusing
        kind = errors.Refused if refused else errors.DriverError
        raise kind(f'Cinder: {error.message}') from error
    except keystone_errors.ClientException as error:
        raise errors.DriverError(f'cannot reach Cinder: {error}') from error


def describe(found: Any) -> volume.Volume:
    return volume.Volume(
        id=found.id,
        name=found.name or '',
        size=found.size * units.Gi,
        # Not one that is only reserved: a default chain binds at that point.
        attached=bool(found.attachments) or found.status in ATTACHED,
    )


class Driver(volume.VolumeDriver):
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self._options = conf.cinder
        self._session = session.service(conf)
        self._endpoint: dict[str, Any] = {}
        loading.adapter.process_conf_options(conf.cinder, self._endpoint)

    def _claim(self, found: Any, connector: dict[str, Any]) -> None:
        """Ask the wrapper for a volume that is the tenant's."""
        # Cinder would not pass these on to a back end.
        if found.status in ('creating', 'maintenance'):
            raise errors.Busy(f'the volume is {found.status}')
        if not found.to_dict().get(HOST):
            raise errors.Refused(f"the volume's status is {found.status}")
        if not self._is_chainable(found.volume_type_id):
            raise errors.Refused("the volume's type is not chainable")
        self._ask_wrapper(found.id, connector)

    def _ask_wrapper(self, volume_id: str, connector: dict[str, Any]) -> Any:
        """Have ``storm.cinder`` make a claim, and return what it says."""
        answer = self._own().volumes.initialize_connection(
            volume_id, connector
        )
        if answer['driver_volume_type'] != protocol.ANSWER_TYPE:
            raise errors.Refused(
                "the volume's back end does not run StorM's driver and manager"
            )
        if failure := _FAILURES.get(answer['data']['outcome']):
            raise failure(answer['data']['reason'])
        return answer['data']

    def _is_chainable(self, type_id: str) -> bool:
        found = self._own().volume_types.get(type_id)
        return protocol.is_chainable(found.extra_specs)

    def _require(self, volume_id: str) -> Any:
        found = self._get(volume_id)
        if found is None:
            raise errors.NotFound(f'there is no volume {volume_id!r}')
        return found

    def _get(self, volume_id: str) -> Any:
        try:
            return self._own().volumes.get(volume_id)
        except cinder_errors.NotFound as error:
            # A proxy's 404 must not pass for "deleted, and its key with it".
            if error.message != f'Volume {volume_id} could not be found.':
                raise
        self._check_nothing_is_hidden()
        return None

    def _check_nothing_is_hidden(self) -> None:
        """To all but an administrator, what other projects have is not there.

        So ask for something cheap that only an administrator is given.
        """
        try:
            self._own().clusters.list()
        except cinder_errors.Forbidden:
            raise errors.DriverError(
                "Cinder hides other projects' volumes from StorM's user, "
                'which needs the role admin'
            ) from None

    def _own(self) -> Any:
        # Without a service token, Cinder ends no connection of a volume that
        # has an attachment.
        auth = self._session.auth
        assert auth
        both = service_token.ServiceTokenAuthWrapper(auth, auth)
        return self._client(self._session, auth=both)

    def _client(self, through: keystone_session.Session, **more: Any) -> Any:
        # One per use: a client sends its first request's ID ever after.
        return client.Client(
            session=through,
            api_version=api_versions.APIVersion(MICROVERSION),
            logger=_HTTP_LOG,
            **self._endpoint,
            **more,
        )
