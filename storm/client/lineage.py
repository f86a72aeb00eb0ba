"""Which snapshots and volumes descend from which, as trees."""

import collections
from collections.abc import Iterator, Sequence
import dataclasses

from storm.client.transport import Document


@dataclasses.dataclass(frozen=True)
class Node:
    #: ``snapshot``, or ``volume`` for a binding.
    kind: str
    item: Document
    #: 0 for a root.
    depth: int
    #: No later one has the same parent.
    last: bool


def store_of(binding: Document) -> str:
    """Give the id of the binding that has this one's store."""
    return str(binding.get('store_binding_id') or binding['id'])


def tree(
    snapshots: Sequence[Document], bindings: Sequence[Document] = ()
) -> Iterator[Node]:
    """Give each after its parent: the volumes, then the snapshots, by age.

    The line that leads to the store's first volume comes last, as the trunk.
    One whose parent is not among the snapshots is a root.
    """
    trunk = _trunk(snapshots, bindings)
    known = {each['id'] for each in snapshots}
    children = collections.defaultdict(list)
    for kind, field, items in (
        ('volume', 'parent_snapshot_id', bindings),
        ('snapshot', 'parent_id', snapshots),
    ):
        for item in sorted(items, key=lambda item: item['created_at']):
            parent = item.get(field)
            children[parent if parent in known else None].append((kind, item))

    def below(parent: str | None, depth: int) -> list[Node]:
        siblings = children.pop(parent, [])
        siblings.sort(key=lambda child: child[1]['id'] in trunk)
        last_first = reversed(siblings)
        return [
            Node(kind, item, depth, last=not number)
            for number, (kind, item) in enumerate(last_first)
        ]

    # A line of snapshots may be deeper than Python recurses. Rows that were
    # listed while they changed may form a ring, which has no root.
    while children:
        stack = below(None if None in children else next(iter(children)), 0)
        while stack:
            yield (node := stack.pop())
            stack += below(node.item['id'], node.depth + 1)


def _trunk(
    snapshots: Sequence[Document], bindings: Sequence[Document]
) -> set[str]:
    """Give the ids of the first volume, and of all that it descends from."""
    parents = {each['id']: each.get('parent_id') for each in snapshots}
    trunk = set()
    for first in bindings:
        if not first.get('store_binding_id'):
            trunk.add(first['id'])
            above = first.get('parent_snapshot_id')
            while above in parents and above not in trunk:
                trunk.add(above)
                above = parents[above]
    return trunk
