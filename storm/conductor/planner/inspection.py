"""A chain that was made only to ask a plugin for its declaration."""

from collections.abc import Iterator

from storm import model
from storm.conductor import steps
from storm.conductor.world import World


def plan(world: World) -> Iterator[steps.Step]:
    chain, plugin = world.chain, world.recorded.plugin
    if plugin is None or not world.line:
        return
    (node,) = world.line
    if answer := node.status and node.status.description(plugin.path):
        yield steps.EndInspection(chain.id, answer.error)
    elif chain.provisioning_status is model.ProvisioningStatus.ERROR:
        cause = f'cannot inspect the plugin: {chain.status_reason}'
        yield steps.EndInspection(chain.id, cause)
