"""A store's snapshots and volumes, drawn for a terminal as a tree."""

from collections.abc import Iterable, Iterator, Sequence
import dataclasses

import wcwidth

from storm import client
from storm import model
from storm.client import lineage
from storm.osc import display
from storm.osc import drawing


@dataclasses.dataclass(frozen=True)
class Family:
    #: The binding that has the store.
    first: client.Document
    nodes: Sequence[lineage.Node]


def read(
    storm: client.Client,
    snapshots: Sequence[client.Document],
    all_projects: bool,
) -> Iterator[Family]:
    """Fetch the whole of each store that has one of these snapshots."""
    stores = (each.get('store_binding_id') for each in snapshots)
    for store in dict.fromkeys(filter(None, stores)):
        within = {'store_binding_id': store, 'all_projects': all_projects}
        first = storm.bindings.get(store)
        volumes = [first, *storm.bindings.list(**within)]
        nodes = lineage.tree(storm.snapshots.list(**within), volumes)
        yield Family(first, list(nodes))


def draw(families: Iterable[Family], encoding: str) -> str:
    return '\n'.join(_draw(each, encoding) for each in families)


def _draw(family: Family, encoding: str) -> str:
    rows = [
        (drawing.art(branch, encoding) + model.printable(label), facts)
        for branch, label, facts in _rows(family.nodes)
    ]
    width = max(wcwidth.width(left) for left, _ in rows) + 2
    lines = [
        model.printable(f'Store of {display.bound(family.first)}'),
        *(wcwidth.ljust(left, width) + facts for left, facts in rows),
    ]
    return ''.join(line.rstrip() + '\n' for line in lines)


def _rows(nodes: Sequence[lineage.Node]) -> Iterator[tuple[str, str, str]]:
    """A last child stays in its parent's column, so a long line is narrow."""
    #: By depth: what is drawn to the left of the children of a node.
    margins: dict[int, str] = {}
    for node in nodes:
        if not node.depth:
            yield '', '', ''
        margin = margins[node.depth - 1] if node.depth else ''
        straight = node.last or not node.depth
        margins[node.depth] = margin if straight else f'{margin}│ '
        if node.kind == 'snapshot':
            branch = '● ' if straight else '├─● '
            yield margin + branch, *_snapshot(node.item)
        else:
            branch = '└─ ' if straight else '├─ '
            yield margin + branch * bool(node.depth), _volume(node.item), ''


def _snapshot(item: client.Document) -> tuple[str, str]:
    if item['incident_id']:
        cause = 'for an incident'
    else:
        cause = 'no name' if item['manual'] else 'scheduled'
    label = item['name'] or f'({cause})'
    if item['binding_id'] != item['store_binding_id']:
        label += f', of {item["volume_name"] or item["volume_id"]}'
    if item['state'] != 'ready':
        label += f', {item["state"]}'
    elif not item['clean']:
        label += ', not clean'
    return label, f'{item["created_at"][:19]}Z  {item["id"]}'


def _volume(binding: client.Document) -> str:
    kind = 'clone' if binding['store_binding_id'] else 'volume'
    return f'{kind} {binding["volume_name"] or binding["volume_id"]}'
