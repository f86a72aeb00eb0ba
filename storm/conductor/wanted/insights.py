"""Gives a chain one ``insight`` for each volume, however its relays divide it.

A relay adds its own, but knows only the services that it runs itself.
"""

import dataclasses

from storm.conductor.wanted import logs
from storm.conductor.world import Node
from storm.conductor.world import World
from storm.model import classes
from storm.model import pipeline
from storm.rpc import box


def supply(
    world: World, node: Node, services: pipeline.Services, stack: box.Trial
) -> box.Trial:
    """Complete the stack with which a relay serves hosts.

    :param services: the same stack, in the chain's terms.
    """
    shares = [each.share.services for each in world.line]
    place = classes.place(shares, world.types)
    if place is None or world.passthrough or node.before(logs.REVISION):
        return stack
    position, texts = world.line.index(node), list(stack.services)
    uses_them = classes.are_used(services, world.types)
    if position > place.box and uses_them:
        # A second view would see ciphertext, or undo the tenant's classes.
        texts.insert(0, str(classes.OFF))
    elif position == place.box and place.above and not uses_them:
        # A clone's relay ends above the store.
        here = place.above in services
        at = services.index(place.above) if here else len(texts)
        texts.insert(at, str(place.service))
    return dataclasses.replace(stack, services=tuple(texts))
