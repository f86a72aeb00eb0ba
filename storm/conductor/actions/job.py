"""What a step has to work with."""

from collections.abc import Iterator
import contextlib
import functools

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor import observer
from storm.conductor import steps
from storm.conductor import sweeper
from storm.conductor.wanted import paths
from storm.conductor.world import World
from storm.rpc import box_client


class Job:
    """Serves one step, taken on the strength of one look at the world.

    A write to a binding or a conversion names the generation that was seen,
    and so fails if the tenant has meanwhile asked for something else.
    """

    def __init__(
        self,
        ctx: context.Context,
        lease: db.leases.Lease,
        world: World,
        seen: observer.Observer,
    ) -> None:
        self.ctx = ctx
        self.drivers = ctx.drivers
        self.world = world
        self.chain = world.chain
        self.seen = seen
        self._lease = lease

    def endpoint(self, box_id: str) -> box_client.Endpoint:
        return paths.endpoints(self.world.recorded.published)[box_id]

    def binding(self, binding_id: str) -> model.Binding:
        bindings = self.world.recorded.bindings
        return next(each for each in bindings if each.id == binding_id)

    def conversion(self, conversion_id: str) -> model.Conversion:
        conversions = self.world.recorded.conversions
        return next(each for each in conversions if each.id == conversion_id)

    def member(self, member_id: str) -> model.Member:
        members = self.world.recorded.members
        return next(each for each in members if each.id == member_id)

    def replicas(self, binding_id: str) -> model.ReplicaSet:
        return self.world.recorded.replica_sets[binding_id]

    def must_release(self, owner: model.Binding | model.Conversion) -> bool:
        """Tell whether to end a claim now, or to leave it to the sweeper."""
        with self.ctx.database.read() as tx:
            return not sweeper.is_marked(tx, owner)

    def receipt(self, binding: model.Binding) -> model.Receipt | None:
        text = self.drivers.volume.find_receipt(binding.volume_id)
        return model.Receipt.parse(text)

    def leave_receipt(self, binding: model.Binding, rolled_back: bool) -> None:
        """Note on a volume that its latest order is over."""
        new, old = binding.receipt(rolled_back), self.receipt(binding)
        if old is None or old.ordered_at <= new.ordered_at:
            self.drivers.volume.note_receipt(binding.volume_id, str(new))

    def write(self) -> contextlib.AbstractContextManager[db.Transaction]:
        return self.ctx.write(self._lease)

    @contextlib.contextmanager
    def amend(self, binding: model.Binding) -> Iterator[db.Transaction]:
        """Write a binding's parts, unless the tenant has given an order."""
        with self.write() as tx:
            context.update(tx, binding)
            yield tx

    def update(self, seen: model.Resource, **changes: object) -> None:
        with self.write() as tx:
            context.update(tx, seen, **changes)


@functools.singledispatch
def take(step: steps.Step, job: Job) -> None:
    raise NotImplementedError(step)
