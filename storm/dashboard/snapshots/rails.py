"""A tree of versions, laid out in lanes as a history of commits is.

Most snapshots have one child, so a step to the right for each would soon run
off the page. Here a snapshot that is a last child stays in its parent's lane.
"""

from collections.abc import Iterator, Sequence
import dataclasses

from storm.client import lineage


@dataclasses.dataclass(frozen=True)
class Rails:
    lane: int
    #: How many lanes, from the first, go on past its row.
    passing: int
    #: Its parent is ``above`` it in its lane, or is in the lane on its
    #: ``left``. None for a root.
    parent: str | None
    has_children: bool


def of(nodes: Sequence[lineage.Node]) -> Iterator[Rails]:
    #: The lane of each ancestor of the node at hand.
    lanes: list[int] = []
    next_depths = [*(node.depth for node in nodes[1:]), 0]
    for node, next_depth in zip(nodes, next_depths, strict=False):
        del lanes[node.depth :]
        if not lanes:
            lane, parent = 0, None
        elif node.last and node.kind == 'snapshot':
            lane, parent = lanes[-1], 'above'
        else:
            lane, parent = lanes[-1] + 1, 'left'
        passing = lanes[-1] if lanes and node.last else lane
        lanes.append(lane)
        yield Rails(lane, passing, parent, next_depth > node.depth)
