"""A chain's path, drawn for a terminal."""

import collections
from collections.abc import Iterator, Sequence
import dataclasses
from typing import TypeVar

import wcwidth

from storm import model
from storm.client import path
from storm.client.path import Health
from storm.osc import display

T = TypeVar('T')

WIDEST, NARROWEST = 79, 56
#: Room for a mark and the longest state.
_STATE_WIDTH = 22

_ART = '│─┌┐└┘├┬┴●✓✗…'
_ASCII = str.maketrans(_ART, '|-+++++++o+x~')
_MARKS = {
    Health.OK: '✓',
    Health.BUSY: '…',
    Health.DEGRADED: '!',
    Health.FAILED: '✗',
    Health.UNKNOWN: '?',
}
_COLOURS = {
    Health.OK: 32,
    Health.BUSY: 36,
    Health.DEGRADED: 33,
    Health.FAILED: 31,
    Health.UNKNOWN: 35,
}


class Pen:
    def __init__(
        self,
        width: int = WIDEST,
        encoding: str = 'utf-8',
        colour: bool = False,
    ) -> None:
        self.width = max(NARROWEST, min(width, WIDEST))
        self.encoding = encoding
        self.colour = colour

    def draw(self, chain: path.Path) -> str:
        lines = self._lines(chain)
        return ''.join(line.rstrip() + '\n' for line in lines)

    def _lines(self, chain: path.Path) -> Iterator[str]:
        down = self._art('  │')
        title = f'Path of chain {chain.name}, in {chain.mode} mode'
        yield from self._part('', '', title, chain)
        yield ''
        for vm in chain.vms:
            label = f'VM{_on(vm.host)} with volume {vm.name}'
            yield from self._part('  ● ', '  │ ', label, vm)
        if not chain.vms:
            yield self._art('  ● no VM is attached')
        yield down
        yield from self._gateway(chain.ingress)
        for box in chain.boxes:
            yield down
            yield from self._box(box)
        yield down
        yield from self._gateway(chain.egress)
        yield down
        clones = collections.defaultdict(list)
        for volume in chain.volumes:
            clones[volume.clone_of and volume.store_binding_id].append(volume)
        for volume, branch, trunk in _branches(clones[None], '  '):
            own = clones[volume.binding_id]
            yield from self._volume(volume, own, branch, trunk)
        if not chain.volumes:
            yield self._art('  └─ no volume yet')
        if chain.standby:
            yield from ('', 'Beside the path:')
        for box in chain.standby:
            names = ', '.join(each.name for each in box.services)
            label = f'{box.name} ({names})' if names else box.name
            yield from self._part('  ● ', '    ', label, box)

    def _gateway(self, gateway: path.Gateway) -> Iterator[str]:
        label = gateway.name + _on(gateway.host)
        return self._part('  ● ', '  │ ', label, gateway)

    def _box(self, box: path.Box) -> Iterator[str]:
        rule = '─' * (self.width - 4)
        lines = [*self._part('│ │ ', '│ │ ', box.name, box)]
        for service in box.services:
            label = f'{service.name}{_options(service)}'
            lines += self._part('│ ● ', '│ │ ', label, service)
        yield self._art(f'┌─┴{rule}┐')
        for line in lines:
            yield wcwidth.ljust(line, self.width - 1) + self._art('│')
        yield self._art(f'└─┬{rule}┘')

    def _volume(
        self,
        volume: path.Volume,
        clones: Sequence[path.Volume],
        branch: str,
        trunk: str,
    ) -> Iterator[str]:
        stores = *volume.stores, *volume.witnesses
        below: list[tuple[str, path.Part]] = [
            *map(_store, stores if len(stores) > 1 else ()),
            *((f'clone {_sized(each)}', each) for each in clones),
        ]
        label, by = f'volume {_sized(volume)}', '│ ' if below else '  '
        yield from self._part(branch, trunk, label, volume, by)
        for (label, part), twig, stem in _branches(below, trunk):
            yield from self._part(twig, stem, label, part)

    def _part(
        self,
        first: str,
        rest: str,
        label: str,
        part: path.Part,
        by: str = '  ',
    ) -> Iterator[str]:
        """Give a part's lines: its label beside its state, then its reason.

        :param first: is drawn before the first line, and ``rest`` and ``by``
            before the others.
        """
        first, rest = self._art(first), self._art(rest + by)
        column = self.width - _STATE_WIDTH - 2
        head, *tail = self._wrap(label, first, rest, column - 2)
        yield wcwidth.ljust(head, column) + self._state(part)
        yield from tail
        if part.reason:
            yield from self._wrap(part.reason, rest, rest, self.width - 2)

    def _state(self, part: path.Part) -> str:
        text = f'{self._art(_MARKS[part.health])} {self._text(part.state)}'
        if self.colour:
            return f'\x1b[{_COLOURS[part.health]}m{text}\x1b[0m'
        return text

    def _wrap(self, text: str, first: str, rest: str, width: int) -> list[str]:
        return wcwidth.wrap(
            self._text(text),
            width,
            initial_indent=first,
            subsequent_indent=rest,
            break_on_hyphens=False,
        )

    def _text(self, text: str) -> str:
        """Spell a user's words, before they are measured, as they will be."""
        data = model.printable(text).encode(self.encoding, 'backslashreplace')
        return data.decode(self.encoding)

    def _art(self, lines: str) -> str:
        return art(lines, self.encoding)


def art(lines: str, encoding: str) -> str:
    """Draw in ASCII for a reader who has no UTF-8."""
    return lines if encoding == 'utf-8' else lines.translate(_ASCII)


def _branches(items: Sequence[T], indent: str) -> Iterator[tuple[T, str, str]]:
    """Give each item of a tree, with its branch and what goes on beneath."""
    for number, item in enumerate(items, 1):
        if number < len(items):
            yield item, f'{indent}├─ ', f'{indent}│  '
        else:
            yield item, f'{indent}└─ ', f'{indent}   '


def _sized(volume: path.Volume) -> str:
    size = f', {display.size(volume.size)}' if volume.size else ''
    return volume.name + size


def _store(store: path.Store) -> tuple[str, path.Store]:
    kind = 'partial copy' if store.partial else store.role
    if store.percent is not None:
        state = f'{store.state} {store.percent}%'
        store = dataclasses.replace(store, state=state)
    return f'{kind} {store.name}{_on(store.backend)}', store


def _on(place: str | None) -> str:
    return f' on {place}' if place else ''


def _options(service: path.Service) -> str:
    document = {'name': service.name, 'options': service.options}
    options = model.Service.from_dict(display.abridged(document)).options
    pairs = ', '.join(f'{key}={value}' for key, value in options)
    return f' ({pairs})' if pairs else ''
