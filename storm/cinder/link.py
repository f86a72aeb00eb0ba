"""Cinder's way to StorM's API."""

from cinder import context as cinder_context
from cinder import exception
from cinder import objects
from keystoneauth1 import adapter
from keystoneauth1 import loading
from keystoneauth1 import service_token
from keystoneauth1 import token_endpoint
from oslo_config import cfg

from storm import client
from storm.cinder import options
from storm.cinder import patience
from storm.client import transport

options.register(cfg.CONF)


class Link:
    """Making one calls nobody, so Cinder starts while StorM is down."""

    def __init__(self) -> None:
        auth = loading.load_auth_from_conf_options(cfg.CONF, options.SECTION)
        if auth is None:
            raise exception.InvalidConfigurationValue(
                option=f'[{options.SECTION}] auth_type', value=None
            )
        self._auth = auth
        self._session = loading.load_session_from_conf_options(
            cfg.CONF, options.SECTION, auth=self._auth
        )
        section = cfg.CONF[options.SECTION]
        self._endpoint = {
            'interface': section.valid_interfaces,
            'region_name': section.region_name,
            'endpoint_override': section.endpoint_override,
        }
        self.api = client.Client(self._session, **self._endpoint)

    def on_behalf(
        self, context: cinder_context.RequestContext
    ) -> client.Client:
        """Add the user's token, so that a key made now is the project's."""
        if not context.auth_token:
            return self.api
        # Cinder drops StorM from the catalog that it passes on.
        url = adapter.Adapter(
            self._session,
            service_type=transport.SERVICE_TYPE,
            **self._endpoint,
        ).get_endpoint()
        assert url, 'an admission has just come from there'
        user = token_endpoint.Token(url, context.auth_token)
        both = service_token.ServiceTokenAuthWrapper(user, self._auth)
        return client.Client(self._session, auth=both)

    def admission(self, volume: objects.Volume) -> client.Document:
        return self.api.volumes.admission(volume.id, volume.project_id)

    def splices(self, volume_id: str | None = None) -> list[client.Document]:
        return self.api.splices.list(all_projects=True, volume_id=volume_id)

    def rescan(self, binding_id: str, limit: patience.Patience) -> None:
        """Return once the relay has looked at its volumes, and reported."""
        rescans = self.api.bindings.rescan(binding_id)['rescans']
        self.api.bindings.wait_rescanned(binding_id, rescans, limit.left)

    def await_closed_splices(
        self, volume_id: str, limit: patience.Patience
    ) -> None:
        """Return once the hosts that have left can no longer write."""
        while any(splice['deleting'] for splice in self.splices(volume_id)):
            limit.wait('an earlier attachment is still being closed')
