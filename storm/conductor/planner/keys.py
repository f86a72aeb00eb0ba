"""A served volume's header backup, and the rotation of its passphrase.

The box adds the new key and proves it. The database then swaps the two, and
only after that does the box remove the old one. So ``key_ref`` opens the
volume at every instant. Each stage waits for the backup, so it opens that too.
"""

from collections.abc import Iterator

from storm import model
from storm.conductor import steps
from storm.conductor.wanted import orders
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.rpc import box


def plan(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    if tasks.task(world, binding) is not box.Task.SERVE:
        return
    keeper = tasks.keeper(world)
    outcome = orders.outcome_in(world, keeper, binding)
    if outcome is None or outcome.state is not box.State.SERVING:
        return
    digest, other = outcome.header_digest, binding.other_key_ref
    settled = outcome.keys_settled or outcome.key_error or outcome.lacks_key
    if other and not (settled or keeper.before(2)):
        # The relay is at work on the header, and would refuse a backup.
        return
    if digest and digest != world.recorded.headers.get(binding.id):
        yield steps.BackUpHeader(binding.id, digest)
    elif other and outcome.keys_settled and not keeper.before(2):
        if binding.rotation is model.Rotation.ADDING:
            yield steps.SwapKeys(binding.id, other)
        else:
            yield steps.RetireKey(binding.id, other)
