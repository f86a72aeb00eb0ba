"""The database. Queries take a transaction and give model objects::

with database.write() as tx:
    chain = db.chains.lock(tx, chain_id)
    bindings = db.bindings.list(tx, chain_id=chain.id)
"""

from storm import model
from storm.db import album
from storm.db import event_log
from storm.db import event_streams
from storm.db import headers
from storm.db import incident_log
from storm.db import keyring
from storm.db import leases
from storm.db import ports
from storm.db import projects
from storm.db import published
from storm.db import registry
from storm.db import schema
from storm.db import tables
from storm.db import tallies
from storm.db.engine import Database
from storm.db.engine import Transaction
from storm.db.repository import Parts
from storm.db.repository import Records
from storm.db.repository import Resources
from storm.db.subscriptions import webhooks

chains = Resources('chain', tables.chains, model.Chain)
middleboxes = Resources('middle-box', tables.middleboxes, model.Middlebox)
bindings = Resources('binding', tables.bindings, model.Binding)
splices = Resources('splice', tables.splices, model.Splice)
conversions = Resources('conversion', tables.conversions, model.Conversion)
members = Parts('copy', tables.members, model.Member)
replica_sets = Parts('replica set', tables.replica_sets, model.ReplicaSet)
dispersals = Parts('dispersal', tables.dispersals, model.Dispersal)
verifications = Parts('verification', tables.verifications, model.Verification)
stale_volumes = Records(
    'stale volume', tables.stale_volumes, model.StaleVolume
)
plugins = registry.Registry()
kept_keys = keyring.Keyring()
kept_stacks = Parts('kept stack', tables.kept_stacks, model.KeptStack)
tombstones = Records('tombstone', tables.tombstones, model.Tombstone)
events = event_log.EventLog()
incidents = incident_log.IncidentLog()
snapshots = album.Album()

__all__ = [
    'Database',
    'Parts',
    'Records',
    'Resources',
    'Transaction',
    'bindings',
    'chains',
    'conversions',
    'dispersals',
    'event_streams',
    'events',
    'headers',
    'incidents',
    'kept_keys',
    'kept_stacks',
    'leases',
    'members',
    'middleboxes',
    'plugins',
    'ports',
    'projects',
    'published',
    'replica_sets',
    'schema',
    'snapshots',
    'splices',
    'stale_volumes',
    'tallies',
    'tombstones',
    'verifications',
    'webhooks',
]
