"""What 1 to 25 of 100 members reveal of a real file tree.

The relay's answer is checked by a search of the members' own files. HVSTO's
figures are from Dong et al., "Efficient Privacy Preserving Hybrid Storage in
Cloud Data Center".
"""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
import contextlib
import hashlib
import pathlib
import random
import shutil
from typing import Any

from matplotlib import figure

from benchmarks import dispersal
from benchmarks import paths
from benchmarks import report
from benchmarks import results
import harness

_MEMBERS = 100
_CAPTURED = range(1, 26)
_SAMPLED = (1, 5, 10, 15, 20, 25)
_CAPTURES = 100
_BLOCK = 4096
_MOST_BYTES = 2 << 30
#: Percent, by the nodes captured, for its own files in blocks of 4 KiB.
_PUBLISHED = {1: 0.0033, 25: 0.11}


def _digests(path: pathlib.Path) -> Iterator[bytes]:
    with path.open('rb') as file:
        while block := file.read(_BLOCK):
            yield hashlib.sha256(block.ljust(_BLOCK, b'\0')).digest()


def _choose_files(tree: pathlib.Path) -> dict[pathlib.Path, list[bytes]]:
    """A search can place a block only if no other block is like it."""
    chosen, room = {}, _MOST_BYTES
    seen = {hashlib.sha256(bytes(_BLOCK)).digest()}
    for path in sorted(tree.rglob('*')):
        if path.is_symlink() or not path.is_file():
            continue
        if not 0 < path.stat().st_size <= room:
            continue
        blocks = list(_digests(path))
        if len(set(blocks)) == len(blocks) and seen.isdisjoint(blocks):
            seen.update(blocks)
            chosen[path] = blocks
            room -= len(blocks) * _BLOCK
    if not chosen:
        raise harness.CommandFailed(f'{tree} has no files')
    return chosen


def _make_image(
    image: pathlib.Path,
    tree: pathlib.Path,
    files: Mapping[pathlib.Path, Sequence[bytes]],
) -> int:
    root = image.with_name('root')
    for path in files:
        copy = root / path.relative_to(tree)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    inodes = sum(1 for _ in root.rglob('*')) + 1000
    blocks = (sum(map(len, files.values())) + inodes) * 5 // 4 + 8192
    harness.run(
        *('mke2fs', '-qF', '-text4', f'-b{_BLOCK}', f'-N{inodes}'),
        *('-d', root, image, blocks),
        timeout=600,
    )
    shutil.rmtree(root)
    return blocks * _BLOCK


def _ask(relay: harness.Relay) -> dict[str, Any]:
    line = 'leakage bench'
    harness.wait_for(
        lambda: dispersal.command(relay, line)['state'] == 'done', 'leakage'
    )
    return dispersal.command(relay, line)


def _search(
    members: Iterable[harness.Target],
    files: Mapping[pathlib.Path, Sequence[bytes]],
) -> list[tuple[int, int]]:
    """Return each file's size, and a bit for each member with some of it."""
    holders = {
        digest: 1 << number
        for number, member in enumerate(members)
        for digest in _digests(member.path)
    }
    return [
        (path.stat().st_size, sum({holders[block] for block in blocks}))
        for path, blocks in files.items()
    ]


def _capture(found: Sequence[tuple[int, int]], count: int) -> float:
    """The percentage of bytes in whole files, as the mean of some captures."""
    draw, leaked = random.Random(count), 0
    exposed = [(size, on) for size, on in found if on.bit_count() <= count]
    for _ in range(_CAPTURES):
        safe = ~sum(1 << n for n in draw.sample(range(_MEMBERS), count))
        leaked += sum(size for size, on in exposed if not on & safe)
    return 100 * leaked / _CAPTURES / sum(size for size, _ in found)


def measure(tree: pathlib.Path) -> dict[str, list[float]]:
    files = _choose_files(tree)
    with contextlib.ExitStack() as stack:
        bed = paths.Testbed(stack, {})
        stack.enter_context(bed.initiator.entered())
        image = bed.directory / 'image'
        size = _make_image(image, tree, files)
        each = (size // _MEMBERS // harness.MIB + 5) * harness.MIB
        members = [bed.tgtd.add_target(f'm{n}', each) for n in range(_MEMBERS)]
        relay = dispersal.serve(bed, members, f'size={size}')
        harness.run(
            *('qemu-img', 'convert', '-n', '-f', 'raw', '-O', 'raw'),
            *('--target-is-zero', image, relay.url),
            timeout=600,
        )
        told = _ask(relay)
        found = _search(members, files)

    spread = collections.Counter(on.bit_count() for _, on in found)
    spread.subtract({row['members']: row['files'] for row in told['spread']})
    rows = told['leakage'][: len(_CAPTURED)]
    return {
        'file_count': [told['files']],
        'mib': [told['bytes'] / harness.MIB],
        'files_that_differ': [sum(map(abs, spread.values()))],
        'searched_bytes': [_capture(found, count) for count in _SAMPLED],
        **{
            name: [row[f'{name}_ppb'] / 1e7 for row in rows]
            for name in ('bytes', 'model_bytes', 'files', 'model_files')
        },
    }


def _series(found: results.Results) -> dict[str, dict[int, float]]:
    def of(name: str, counts: Iterable[int] = _CAPTURED) -> dict[int, float]:
        return dict(zip(counts, found.extras[name], strict=True))

    return {
        'Bytes, by placement': of('bytes'),
        'Bytes, by the model': of('model_bytes'),
        'Bytes, found in the members': of('searched_bytes', _SAMPLED),
        'Files, by placement': of('files'),
        'Files, by the model': of('model_files'),
        "HVSTO's percentages": _PUBLISHED,
        "HVSTO's byte counts": {n: p / 10 for n, p in _PUBLISHED.items()},
    }


def table(found: results.Results) -> str:
    series = _series(found)
    [count], [mib] = found.extras['file_count'], found.extras['mib']

    def cell(row: str, column: str) -> str:
        value = series[row].get(int(column))
        return '' if value is None else f'{value:.3g}'

    return report.table(
        f'Percent in whole files, of {count:,.0f} with {mib:,.0f} MiB',
        list(series),
        [str(captured) for captured in _SAMPLED],
        cell,
    )


def plot(found: results.Results) -> figure.Figure:
    page = figure.Figure(figsize=(8, 4), layout='constrained')
    panel = page.subplots()
    styles = 'C0.', 'C0-', 'kx', 'C7.', 'C7-', 'C1s', 'C1v'
    for (name, line), style in zip(
        _series(found).items(), styles, strict=True
    ):
        panel.semilogy(list(line), list(line.values()), style, label=name)
    panel.set_xlabel(f'Members captured, of {_MEMBERS}')
    panel.set_ylabel('Percent that leaks in whole files')
    panel.grid(color='gainsboro')
    panel.legend(loc='center left', bbox_to_anchor=(1, 0.5))
    return page
