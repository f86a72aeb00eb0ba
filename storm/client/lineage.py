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

    One whose parent is not among the snapshots is a root.
    """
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
        last_first = reversed(children.pop(parent, []))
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
