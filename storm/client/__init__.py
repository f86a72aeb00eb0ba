"""A client of StorM's REST API::

client = Client(session)
chain = client.chains.create('vault', [{'name': 'encrypt'}])
client.chains.wait(chain['id'])
"""

from typing import Any, Self

from keystoneauth1 import session as keystone_session
from keystoneauth1 import token_endpoint

from storm.client import dispersal
from storm.client import errors
from storm.client import events
from storm.client import gateways
from storm.client import incidents
from storm.client import projects
from storm.client import replication
from storm.client import resources
from storm.client import service_types
from storm.client import snapshots
from storm.client import transport
from storm.client import volumes
from storm.client.transport import Document

__all__ = ['Client', 'Document', 'errors']

_TIMEOUT = 60


class Client:
    """``endpoint`` takes the options of a keystoneauth ``Adapter``.

    A client keeps no state of its own, so threads may share one.
    """

    def __init__(
        self, session: keystone_session.Session, **endpoint: Any
    ) -> None:
        api = transport.Transport(session, **endpoint)
        self.chains = resources.Chains(api, 'chain', 'chains')
        self.bindings = resources.Bindings(api, 'binding', 'bindings')
        self.middleboxes = resources.Middleboxes(
            api, 'middlebox', 'middleboxes'
        )
        self.splices = resources.Splices(api, 'splice', 'splices')
        self.events = events.Events(api, 'event', 'events')
        self.webhooks = events.Webhooks(
            api, 'webhook', 'webhooks', since='1.3'
        )
        self.service_types = service_types.ServiceTypes(
            api, 'service_type', 'service_types'
        )
        self.conversions = resources.Conversions(
            api, 'conversion', 'conversions', since='1.1'
        )
        self.keys = resources.Keys(api, 'key', 'keys', since='1.1')
        self.incidents = incidents.Incidents(
            api, 'incident', 'incidents', since='1.3'
        )
        self.snapshots = snapshots.Snapshots(
            api, 'snapshot', 'snapshots', since='1.3'
        )
        self.replication = replication.Replication(api)
        self.dispersal = dispersal.Dispersal(api)
        self.gateways = gateways.Gateways(api)
        self.settings = projects.Settings(api)
        self.quotas = projects.Quotas(api)
        self.volumes = volumes.Volumes(api)

    @classmethod
    def from_token(cls, url: str, token: str) -> Self:
        """Reach a standalone StorM, which has no Keystone."""
        session = keystone_session.Session(
            auth=token_endpoint.Token(url, token), timeout=_TIMEOUT
        )
        # It is on loopback, and its token is not for a web proxy to see.
        session.session.trust_env = False
        return cls(session)
