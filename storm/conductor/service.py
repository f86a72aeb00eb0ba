"""The conductor: decides which chain is worked on when."""

from collections.abc import Callable
from concurrent import futures
import dataclasses
import datetime
import logging
import math
import pathlib
import threading
import time

from oslo_config import cfg
from oslo_db import exception as db_errors
import oslo_messaging as messaging

from storm import db
from storm import model
from storm.common import loops
from storm.conductor import context
from storm.conductor import inquiries
from storm.conductor import metrics
from storm.conductor import outlets
from storm.conductor import photographer
from storm.conductor import reconciler
from storm.conductor import sweeper
from storm.conductor import watcher
from storm.drivers import loading
from storm.model import errors
from storm.model import steering
from storm.pki import authority
from storm.rpc import box
from storm.rpc import box_client
from storm.rpc import conductor as conductor_rpc
from storm.rpc import steering as steering_rpc

LOG = logging.getLogger(__name__)

EXPIRY_INTERVAL = 3600
#: Seconds before the next try, when the database is away.
DATABASE_RETRY = 2.0


@dataclasses.dataclass
class _Chain:
    reconciler: reconciler.Reconciler
    #: When its next pass is wanted. Never, while it is queued or running.
    due: float = 0.0
    #: The tenant has asked for something since its last pass.
    urgent: bool = False
    busy: bool = False
    stable: bool = False
    watchers: dict[box_client.Endpoint, watcher.Watcher] = dataclasses.field(
        default_factory=dict
    )


class Conductor:
    def __init__(
        self,
        conf: cfg.ConfigOpts,
        transport: messaging.Transport,
        database: db.Database,
        drivers: loading.Drivers,
    ) -> None:
        self._options = conf.conductor
        pki = authority.Authority(
            pathlib.Path(self._options.pki_dir),
            datetime.timedelta(days=self._options.certificate_days),
        )
        metrics.AUTHORITY_EXPIRY.set(pki.expiry.timestamp())
        self._ctx = context.Context(
            conf=conf,
            database=database,
            drivers=drivers,
            authority=pki,
            gateways=steering_rpc.SteeringClient(transport),
            boxes=box_client.BoxClient(pki),
        )
        self._server = conductor_rpc.server(
            transport, self._options.name, self
        )
        self._workers = futures.ThreadPoolExecutor(
            self._options.workers, thread_name_prefix='conductor'
        )
        self._chains: dict[str, _Chain] = {}
        self._changed = threading.Condition()
        self._stopping = threading.Event()
        self._photographer = photographer.Photographer(self._ctx)
        orphans = sweeper.Sweeper(self._ctx)
        self._threads = [
            threading.Thread(target=self._dispatch, daemon=True),
            self._every(
                self._options.check_interval, self._discover, 'list chains'
            ),
            self._every(
                self._options.lease_time / 3, self._renew, 'renew leases'
            ),
            self._every(
                sweeper.FIRST_SWEEP.total_seconds(),
                lambda: orphans.sweep(model.now()),
                'sweep',
            ),
            self._every(
                photographer.INTERVAL,
                self._photographer.look,
                'take snapshots',
            ),
            self._every(EXPIRY_INTERVAL, self._expire, 'expire events'),
        ]

    def start(self) -> None:
        with self._ctx.database.write() as tx:
            # Whoever held them under this name is dead: this is its heir.
            db.leases.release_all(tx, self._options.name)
        self._discover()
        for thread in self._threads:
            thread.start()
        outlets.start(self._ctx.conf, self._ctx.database, self._stopping)
        # Last, because it waits for as long as the broker is away.
        self._server.start()

    def stop(self) -> None:
        """Finish the steps in hand, and begin no more."""
        self._stopping.set()
        with self._changed:
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()
        self._workers.shutdown(cancel_futures=True)
        self._photographer.finish()
        with self._ctx.database.write() as tx:
            db.leases.release_all(tx, self._options.name)
        # Last, because a steering agent calls back during a step.
        self._server.stop()
        self._server.wait()
        for chain in self._chains.values():
            for each in chain.watchers.values():
                each.cancel()

    def settled(self) -> bool:
        """Tell whether this conductor has left nothing waiting."""
        with self._changed:
            return all(chain.stable for chain in self._chains.values())

    def wake(self, chain_id: str) -> None:
        with self._changed:
            self._chain(chain_id).urgent = True
            self._hasten(chain_id)

    def get_steering(self, host: str) -> list[steering.Chain]:
        with self._ctx.database.read() as tx:
            return db.published.for_host(tx, host)

    def get_log(
        self, middlebox_id: str, binding_id: str | None, lines: int
    ) -> list[box.LogLine]:
        with inquiries.calling(self._ctx, middlebox_id) as endpoint:
            return list(self._ctx.boxes.log(endpoint, binding_id, lines))

    def get_samples(
        self, middlebox_id: str, binding_id: str, seconds: int
    ) -> list[box.Sample] | None:
        with inquiries.calling(self._ctx, middlebox_id) as endpoint:
            return self._ctx.boxes.samples(endpoint, binding_id, seconds)

    def get_leakage(
        self, middlebox_id: str, binding_id: str, leakage_id: str
    ) -> box.Leakage | None:
        with inquiries.calling(self._ctx, middlebox_id) as endpoint:
            boxes = self._ctx.boxes
            try:
                return boxes.leakage(endpoint, binding_id, leakage_id)
            except box_client.Refused as error:
                raise errors.Conflict(str(error)) from None

    def get_insight(
        self, middlebox_id: str, binding_id: str
    ) -> box.Insight | None:
        with inquiries.calling(self._ctx, middlebox_id) as endpoint:
            return self._ctx.boxes.insight(endpoint, binding_id)

    def get_gateways(self) -> list[steering_rpc.Gateway]:
        return inquiries.gateways(self._ctx)

    def _hasten(self, chain_id: str) -> None:
        with self._changed:
            self._chain(chain_id).due = 0.0
            self._changed.notify_all()

    def _every(
        self, seconds: float, step: Callable[[], None], purpose: str
    ) -> threading.Thread:
        arguments = step, purpose, seconds, self._stopping
        return threading.Thread(
            target=loops.repeat, args=arguments, daemon=True
        )

    def _discover(self) -> None:
        """Find the chains that no hint has told of."""
        with self._ctx.database.read() as tx:
            chains = db.chains.list(tx)
        with self._changed:
            for chain in chains:
                self._chain(chain.id)
            self._changed.notify_all()

    def _renew(self) -> None:
        """Keep the chains whose passes are waiting for a slow call."""
        with self._changed:
            leases = [c.reconciler.lease_in_use for c in self._chains.values()]
        for lease in filter(None, leases):
            with self._ctx.database.write() as tx:
                db.leases.renew(tx, lease, self._options.lease_time)

    def _expire(self) -> None:
        with self._ctx.database.write() as tx:
            db.events.expire(tx, watcher.expiry(self._ctx))
            db.incidents.expire(tx, watcher.expiry(self._ctx))

    def _chain(self, chain_id: str) -> _Chain:
        if chain_id not in self._chains:
            worker = reconciler.Reconciler(self._ctx, chain_id)
            self._chains[chain_id] = _Chain(worker)
        return self._chains[chain_id]

    def _dispatch(self) -> None:
        with self._changed:
            while not self._stopping.is_set():
                now = time.monotonic()
                soonest = now + self._options.check_interval
                for chain_id, chain in self._chains.items():
                    if chain.busy:
                        continue
                    if chain.due <= now:
                        chain.busy, chain.due = True, math.inf
                        self._workers.submit(self._work, chain_id, chain)
                    soonest = min(soonest, chain.due)
                self._changed.wait(soonest - now)

    def _work(self, chain_id: str, chain: _Chain) -> None:
        with self._changed:
            urgent, chain.urgent = chain.urgent, False
        metrics.PASSES.inc()
        try:
            with metrics.BROKEN_PASSES.count_exceptions():
                outcome = chain.reconciler.run(self._stopping, urgent)
        except db_errors.DBConnectionError:
            LOG.debug('Chain %s: the database is away', chain_id)
            outcome = reconciler.Outcome(delay=DATABASE_RETRY)
        except Exception:
            LOG.exception('Cannot work on chain %s', chain_id)
            outcome = reconciler.Outcome(delay=self._options.check_interval)
        with self._changed:
            chain.busy, chain.stable = False, outcome.stable
            chain.urgent |= urgent and outcome.turned_away
            if outcome.delay is None:
                del self._chains[chain_id]
                self._watch(chain_id, chain, frozenset())
            else:
                chain.due = min(chain.due, time.monotonic() + outcome.delay)
                self._watch(chain_id, chain, chain.reconciler.endpoints)
            self._changed.notify_all()

    def _watch(
        self,
        chain_id: str,
        chain: _Chain,
        endpoints: frozenset[box_client.Endpoint],
    ) -> None:
        for endpoint in chain.watchers.keys() - endpoints:
            chain.watchers.pop(endpoint).cancel()
        for endpoint in endpoints - chain.watchers.keys():
            chain.watchers[endpoint] = watcher.Watcher(
                self._ctx, chain_id, endpoint, self._hasten
            )
            chain.watchers[endpoint].start()
