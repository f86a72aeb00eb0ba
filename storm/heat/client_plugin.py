"""Heat's way to the client, and the constraints that look names up."""

import contextlib

from heat.common import exception
from heat.engine import constraints
from heat.engine.clients import client_plugin
from oslo_utils import uuidutils

from storm import client
from storm.client import errors
from storm.client import transport
from storm.heat import names

#: Conflicts that may end by themselves, or as the stack's other work does.
_PASSING = {
    'storm.being_deleted',
    'storm.chain.in_use',
    'storm.not_ready',
    'storm.stale_generation',
    'storm.volume.attached',
}


class ClientPlugin(client_plugin.ClientPlugin):
    exceptions_module = errors
    service_types = [transport.SERVICE_TYPE]

    def _create(self, version: None = None) -> client.Client:
        interface = self._get_client_option(names.CLIENT, 'endpoint_type')
        return client.Client(
            self.context.keystone_session,
            endpoint_override=self.url_for(
                service_type=transport.SERVICE_TYPE, endpoint_type=interface
            ),
            # A resource must know when it may have asked twice.
            connect_retries=0,
        )

    def is_not_found(self, ex: Exception) -> bool:
        return isinstance(ex, errors.NotFound)

    def is_over_limit(self, ex: Exception) -> bool:
        return _code(ex) == 'storm.limit_reached'

    def is_conflict(self, ex: Exception) -> bool:
        """Tell whether Heat should try again, which it does a few times."""
        return _code(ex) in _PASSING

    def get_chain(self, name_or_id: str) -> str:
        try:
            return str(self.client().chains.find(name_or_id)['id'])
        except errors.NotFound:
            raise exception.EntityNotFound('Chain', name_or_id) from None

    def get_service_type(self, name: str) -> client.Document:
        kind: client.Document = self.client().service_types.get(name)
        return kind

    def get_volume(self, name_or_id: str) -> str:
        """Give a volume's id. Heat's own plugin for Cinder takes no name."""
        cinder = self.clients.client_plugin('cinder')
        if uuidutils.is_uuid_like(name_or_id):
            with contextlib.suppress(exception.EntityNotFound):
                return str(cinder.get_volume(name_or_id).id)
        named = cinder.client().volumes.list(
            detailed=False, search_opts={'name': name_or_id}
        )
        if len(named) > 1:
            raise exception.PhysicalResourceNameAmbiguity(name=name_or_id)
        if not named:
            raise exception.EntityNotFound('Volume', name_or_id)
        return str(named[0].id)


class _Constraint(constraints.BaseCustomConstraint):
    resource_client_name = names.CLIENT
    expected_exceptions = (
        exception.EntityNotFound,
        exception.PhysicalResourceNameAmbiguity,
        errors.NotFound,
    )


class ChainConstraint(_Constraint):
    resource_getter_name = 'get_chain'


class ServiceTypeConstraint(_Constraint):
    resource_getter_name = 'get_service_type'


class VolumeConstraint(_Constraint):
    resource_getter_name = 'get_volume'


def _code(error: Exception) -> str | None:
    return error.code if isinstance(error, errors.APIError) else None
