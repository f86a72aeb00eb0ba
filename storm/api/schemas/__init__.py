"""What each operation takes and gives: one module to a group of them.

Requests are checked against these schemas, and the OpenAPI document is made
from them. ``parts`` has what they are built with.
"""

from storm.api.schemas import bindings
from storm.api.schemas import chains
from storm.api.schemas import conversions
from storm.api.schemas import dispersal
from storm.api.schemas import events
from storm.api.schemas import gateways
from storm.api.schemas import incidents
from storm.api.schemas import insight
from storm.api.schemas import keys
from storm.api.schemas import leakage
from storm.api.schemas import middleboxes
from storm.api.schemas import projects
from storm.api.schemas import replication
from storm.api.schemas import root
from storm.api.schemas import service_types
from storm.api.schemas import snapshots
from storm.api.schemas import splices
from storm.api.schemas import statistics
from storm.api.schemas import volumes
from storm.api.schemas import webhooks

__all__ = [
    'bindings',
    'chains',
    'conversions',
    'dispersal',
    'events',
    'gateways',
    'incidents',
    'insight',
    'keys',
    'leakage',
    'middleboxes',
    'projects',
    'replication',
    'root',
    'service_types',
    'snapshots',
    'splices',
    'statistics',
    'volumes',
    'webhooks',
]
