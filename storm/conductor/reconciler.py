"""The loop that brings one chain to its wanted state."""

from collections.abc import Callable
import dataclasses
import logging
import math
import threading
import time

from storm import db
from storm.conductor import actions
from storm.conductor import backoff
from storm.conductor import context
from storm.conductor import metrics
from storm.conductor import observer
from storm.conductor import planner
from storm.conductor import statuses
from storm.conductor import steps
from storm.conductor import verdicts
from storm.conductor.wanted import paths
from storm.conductor.world import World
from storm.drivers import errors as driver_errors
from storm.model import errors
from storm.rpc import box_client

LOG = logging.getLogger(__name__)

#: After this many steps a chain gives its worker to the next in line.
STEPS_PER_PASS = 50
SHORTEST_WAIT = 0.1
#: How soon to try again for a chain that another conductor is at work on.
LEASE_RETRY = 0.5
#: A conductor that is late by so many checks loses the chain to another.
GRACE_CHECKS = 2

_OUTCOMES = {
    verdicts.Standing.WORKING: 'waiting',
    verdicts.Standing.FAILING: 'failed',
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Outcome:
    #: Seconds until the next pass. None if the chain is gone.
    delay: float | None
    #: Whether no resource is waiting for the conductor.
    stable: bool = False
    #: Whether there was no pass, because another conductor has the chain.
    turned_away: bool = False


class Reconciler:
    """Works on one chain, a pass at a time.

    What it remembers between passes only paces it: a new one, as after a
    crash, comes to the same end.
    """

    def __init__(
        self,
        ctx: context.Context,
        chain_id: str,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._ctx = ctx
        self._options = ctx.conf.conductor
        self._chain_id = chain_id
        self._clock = clock
        #: Held during a pass, and after one if the database was away then.
        self._lease: db.leases.Lease | None = None
        self._alive_until = -math.inf
        self._start_afresh()

    @property
    def lease_in_use(self) -> db.leases.Lease | None:
        """The lease of a pass that is under way, and does not hang."""
        return self._lease if self._clock() < self._alive_until else None

    def run(self, stopping: threading.Event, urgent: bool = False) -> Outcome:
        """Take steps until there is nothing to do but wait.

        :param urgent: do so even if another conductor looks after the chain.
        """
        with self._ctx.database.write() as tx:
            if db.chains.find(tx, id=self._chain_id) is None:
                return Outcome(delay=None)
            if self._lease:
                db.leases.release(tx, self._lease)
            lease = self._lease = db.leases.acquire(
                tx,
                self._chain_id,
                self._options.name,
                self._options.lease_time,
                urgent=urgent,
            )
        if lease is None:
            self._start_afresh()
            delay = LEASE_RETRY if urgent else self._options.check_interval
            return Outcome(delay=delay, turned_away=True)
        try:
            return self._pass(lease, stopping)
        except context.LeaseLost:
            LOG.warning('Chain %s has been taken over', self._chain_id)
            return Outcome(delay=LEASE_RETRY)
        except errors.StaleGeneration:
            return Outcome(delay=0)
        finally:
            self._alive_until = -math.inf
            rest = (1 + GRACE_CHECKS) * self._options.check_interval
            with self._ctx.database.write() as tx:
                db.leases.release(tx, lease, back_within=rest)
            self._lease = None

    def _start_afresh(self) -> None:
        #: Where each box last answered, for as long as it is wanted.
        self.endpoints: frozenset[box_client.Endpoint] = frozenset()
        self._back_off = self._new_back_off()
        self._statuses = statuses.Statuses(self._ctx)
        self._seen = observer.Observer(self._ctx, self._chain_id, self._clock)
        self._generation = 0

    def _new_back_off(self) -> backoff.BackOff:
        return backoff.BackOff(
            self._options.max_retry_interval, self._options.max_boot_interval
        )

    def _pass(
        self, lease: db.leases.Lease, stopping: threading.Event
    ) -> Outcome:
        seen = self._seen
        seen.begin_pass()
        taken: set[steps.Step] = set()
        while True:
            self._alive_until = self._clock() + self._options.boot_timeout
            if (world := seen.look()) is None:
                return Outcome(delay=None)
            self._take_note(world)
            plan = planner.plan(world)
            now = self._clock()
            # Once each in a pass, so that slow failures cannot prolong it.
            fresh = [step for step in plan if step not in taken]
            step = next(
                (s for s in fresh if self._back_off.due(s) <= now), None
            )
            if (
                step is None
                or len(taken) >= STEPS_PER_PASS
                or stopping.is_set()
            ):
                return self._conclude(lease, world, plan)
            if seen.hearsay:
                seen.forget_platform(*seen.hearsay)
                continue
            if step.after_statuses:
                self._conclude(lease, world, plan)
            taken.add(step)
            self._take(step, actions.Job(self._ctx, lease, world, seen))

    def _take_note(self, world: World) -> None:
        if world.chain.generation != self._generation:
            # The tenant has asked for something, and expects a try at once.
            self._generation = world.chain.generation
            self._back_off = self._new_back_off()
        published = paths.endpoints(world.recorded.published)
        endpoints = set()
        for node in world.nodes:
            endpoint = published.get(node.id)
            if node.status:
                self._back_off.note_working_box(node.id)
            gone = node.absent or node.record.deleting or world.chain.deleting
            known = endpoint in self.endpoints and not gone
            if endpoint and (node.status or known):
                endpoints.add(endpoint)
        self.endpoints = frozenset(endpoints)

    def _take(self, step: steps.Step, job: actions.Job) -> None:
        kind = type(step).__name__
        name = f'{kind} for {step.subject}'
        level = logging.DEBUG if self._back_off.setback(step) else logging.INFO
        LOG.log(level, 'Chain %s: %s', self._chain_id, name)
        # Observing takes time, and a driver cannot tell who holds the lease.
        with job.write():
            setback = None
        try:
            with metrics.STEP_SECONDS.labels(kind).time():
                actions.take(step, job)
        except (context.LeaseLost, errors.StaleGeneration):
            raise
        except driver_errors.Busy as error:
            setback = verdicts.Verdict(verdicts.Standing.WORKING, str(error))
        except Exception as error:
            cause = context.explain(error)
            setback = verdicts.Verdict(verdicts.Standing.FAILING, cause)
            if setback != self._back_off.setback(step):
                LOG.warning('Chain %s: %s: %s', self._chain_id, name, cause)
        self._back_off.note(step, self._clock(), setback)
        outcome = _OUTCOMES[setback.standing] if setback else 'done'
        metrics.STEPS.labels(kind, outcome).inc()

    def _conclude(
        self, lease: db.leases.Lease, world: World, plan: list[steps.Step]
    ) -> Outcome:
        now = self._clock()
        judged = verdicts.judge(world, self._back_off.setbacks(plan))
        stable = self._statuses.record(lease, judged, now)
        delays = [self._back_off.due(step) - now for step in plan]
        if (since := self._statuses.newest_trouble) is not None:
            # The longer the wait has been, the less a late look matters.
            delays.append(max(SHORTEST_WAIT, (now - since) / 10))
        memory = 2 * self._options.max_retry_interval if delays else -math.inf
        self._back_off.forget(before=now - memory, but=plan)
        delay = min([self._options.check_interval, *delays])
        return Outcome(delay=max(delay, 0), stable=stable)
