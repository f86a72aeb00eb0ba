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
from storm.conductor import observer
from storm.conductor import planner
from storm.conductor import statuses
from storm.conductor import steps
from storm.conductor import verdicts
from storm.conductor import wanted
from storm.conductor.world import World
from storm.model import errors
from storm.rpc import box_client

LOG = logging.getLogger(__name__)

#: After this many steps a chain gives its worker to the next in line.
STEPS_PER_PASS = 50
SHORTEST_WAIT = 0.1
#: How soon to try again for a chain that another conductor is at work on.
LEASE_RETRY = 0.5


@dataclasses.dataclass(frozen=True, kw_only=True)
class Outcome:
    #: Seconds until the next pass. None if the chain is gone.
    delay: float | None
    #: Whether every resource is ACTIVE or in ERROR.
    stable: bool = False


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
        #: Where the box last answered, for as long as it is wanted.
        self.endpoint: box_client.Endpoint | None = None
        self._ctx = ctx
        self._options = ctx.conf.conductor
        self._chain_id = chain_id
        self._clock = clock
        self._back_off = backoff.BackOff(self._options.max_retry_interval)
        self._statuses = statuses.Statuses(ctx)
        self._silence = observer.Silence(clock)
        self._generation = 0

    def run(self, stopping: threading.Event) -> Outcome:
        """Take steps until there is nothing to do but wait."""
        with self._ctx.database.write() as tx:
            if db.chains.find(tx, id=self._chain_id) is None:
                return Outcome(delay=None)
            lease = db.leases.acquire(
                tx,
                self._chain_id,
                self._options.name,
                self._options.lease_time,
            )
        if lease is None:
            return Outcome(delay=LEASE_RETRY)
        try:
            return self._pass(lease, stopping)
        except context.LeaseLost:
            LOG.warning('Chain %s has been taken over', self._chain_id)
            return Outcome(delay=LEASE_RETRY)
        except errors.StaleGeneration:
            return Outcome(delay=0)
        finally:
            with self._ctx.database.write() as tx:
                db.leases.release(tx, lease)

    def _pass(
        self, lease: db.leases.Lease, stopping: threading.Event
    ) -> Outcome:
        seen = observer.Observer(self._ctx, self._chain_id, self._silence)
        taken: set[steps.Step] = set()
        while world := seen.look():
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
            if isinstance(step, steps.DiscardBox):
                # Why the server failed is about to be deleted with it.
                self._conclude(lease, world, plan)
            taken.add(step)
            self._take(
                step, lease, actions.Actions(self._ctx, lease, world, seen)
            )
        return Outcome(delay=None)

    def _take_note(self, world: World) -> None:
        if world.chain.generation != self._generation:
            # The tenant has asked for something, and expects a try at once.
            self._generation = world.chain.generation
            self._back_off.forget(before=math.inf)
        if world.status or world.chain.deleting or world.box_absent:
            published = world.recorded.published if world.status else None
            self.endpoint = wanted.endpoint(published)

    def _take(
        self, step: steps.Step, lease: db.leases.Lease, doer: actions.Actions
    ) -> None:
        name = f'{type(step).__name__} for {step.subject}'
        LOG.debug('Chain %s: %s', self._chain_id, name)
        # Observing takes time, and a driver cannot tell who holds the lease.
        with self._ctx.write(lease):
            failure = None
        try:
            doer.take(step)
        except (context.LeaseLost, errors.StaleGeneration):
            raise
        except Exception as error:
            failure = context.explain(error)
            if failure != self._back_off.failure(step):
                LOG.warning('Chain %s: %s: %s', self._chain_id, name, failure)
        self._back_off.note(step, self._clock(), failure)

    def _conclude(
        self, lease: db.leases.Lease, world: World, plan: list[steps.Step]
    ) -> Outcome:
        now = self._clock()
        judged = verdicts.judge(world, self._back_off.failures(plan))
        stable = self._statuses.record(lease, judged, now)
        delays = [self._back_off.due(step) - now for step in plan]
        if (since := self._statuses.newest_trouble) is not None:
            # The longer the wait has been, the less a late look matters.
            delays.append(max(SHORTEST_WAIT, (now - since) / 10))
        memory = 2 * self._options.max_retry_interval if delays else -math.inf
        self._back_off.forget(before=now - memory, but=plan)
        delay = min([self._options.check_interval, *delays])
        return Outcome(delay=max(delay, 0), stable=stable)
