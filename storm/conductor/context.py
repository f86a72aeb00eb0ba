"""What a conductor works with."""

from collections.abc import Iterator
import contextlib
import dataclasses
import logging
from typing import Any

from oslo_config import cfg
from oslo_db import exception as db_errors
import oslo_messaging as messaging

from storm import db
from storm import model
from storm.drivers import errors as driver_errors
from storm.drivers import loading
from storm.model import errors
from storm.pki import authority
from storm.rpc import box_client
from storm.rpc import steering

LOG = logging.getLogger(__name__)

_TABLES: dict[type[model.Resource], db.Resources[Any]] = {
    model.Chain: db.chains,
    model.Middlebox: db.middleboxes,
    model.Binding: db.bindings,
    model.Splice: db.splices,
    model.Conversion: db.conversions,
}


class LeaseLost(Exception):
    """Another conductor has taken the chain over."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Context:
    conf: cfg.ConfigOpts
    database: db.Database
    drivers: loading.Drivers
    authority: authority.Authority
    gateways: steering.SteeringClient
    boxes: box_client.BoxClient

    @contextlib.contextmanager
    def write(self, lease: db.leases.Lease) -> Iterator[db.Transaction]:
        """Give a transaction that only the lease's holder can commit."""
        with self.database.write() as tx:
            if not db.leases.renew(tx, lease, self.conf.conductor.lease_time):
                raise LeaseLost(lease.chain_id)
            yield tx


def update(
    tx: db.Transaction, seen: model.Resource, **changes: object
) -> None:
    """Change a record, unless the tenant has changed it since it was seen."""
    table = _TABLES[type(seen)]
    table.update(tx, seen.id, if_generation=seen.generation, **changes)


def explain(error: Exception) -> str:
    """Put a failure in words that the tenant may see."""
    match error:
        case (
            driver_errors.DriverError()
            | errors.StormError()
            | box_client.BoxError()
        ):
            return str(error)
        case messaging.MessagingTimeout():
            return 'the steering agent does not answer'
        case messaging.MessageDeliveryFailure():
            return 'the message bus cannot be reached'
        case messaging.RemoteError():
            LOG.warning('A steering agent has failed: %s', error)
            return "the steering agent has failed; see the conductor's log"
        case db_errors.DBConnectionError():
            return 'the database cannot be reached'
    LOG.error('Unexpected failure', exc_info=error)
    return f"unexpected {type(error).__name__}; see the conductor's log"
