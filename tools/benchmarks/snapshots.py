"""The latency of reads after many snapshots, beside a qcow2 backing chain.

Every path is filled, and then takes the same writes. They differ only in how
many snapshots come between those.
"""

from collections.abc import Iterator
import contextlib
import os
import random

from matplotlib import figure

from benchmarks import dispersal
from benchmarks import measure
from benchmarks import paths
from benchmarks import report
from benchmarks import results
from benchmarks import targets
import harness

_COUNTS = (0, *targets.SNAPSHOT_COUNTS)
_SPAN = dispersal.SPAN
_MEMBERS = 4
#: qcow2's cluster, so that no write has to copy anything.
_WRITE_SIZE = 64 << 10
_WRITES = 1600


def _writes_after_each(count: int) -> list[list[tuple[int, int]]]:
    draw = random.Random(0)
    writes = [
        (draw.randrange(0, _SPAN, _WRITE_SIZE), _WRITE_SIZE)
        for _ in range(_WRITES)
    ]
    step = _WRITES // max(count, 1)
    return [writes[at : at + step] for at in range(0, _WRITES, step)]


def _store(bed: paths.Testbed, count: int) -> measure.Path:
    members = [
        bed.tgtd.add_target(f'store{count}-{number}', _SPAN)
        for number in range(_MEMBERS)
    ]
    relay = dispersal.serve(bed, members, f'size={_SPAN}')
    dispersal.write(relay.url, dispersal.whole(_SPAN), 'raw')
    for number, writes in enumerate(_writes_after_each(count)):
        if count:
            dispersal.command(relay, f'snapshot {number}')
        dispersal.write(relay.url, writes, 'raw')
    return bed.path(relay.url, relay.process)


def _layers(bed: paths.Testbed, count: int) -> list[harness.Target]:
    """Make a backing chain, and a LUN of each layer. The base comes first."""
    files = [bed.directory / f'qcow{count}-{n}.img' for n in range(count + 1)]
    create = 'qemu-img', 'create', '-f', 'qcow2'
    harness.run(*create, files[0], _SPAN)
    dispersal.write(str(files[0]), dispersal.whole(_SPAN), 'qcow2')
    for number, writes in enumerate(_writes_after_each(count), bool(count)):
        if count:
            backing = '-u', '-F', 'qcow2', '-b', files[number - 1]
            harness.run(*create, *backing, files[number], _SPAN)
        dispersal.write(str(files[number]), writes, 'qcow2')
    # The top layer takes the writes that check a path, and a LUN cannot grow.
    os.truncate(files[-1], 2 * _SPAN)
    return [bed.tgtd.add_target(file.stem, size=None) for file in files]


def _chain(bed: paths.Testbed, count: int) -> measure.Path:
    nodes = []
    for number, layer in enumerate(_layers(bed, count)):
        portal = bed.backend(layer).split('/')[2]
        nodes.append(
            f'--blockdev=qcow2,node-name=layer{number},file.driver=iscsi,'
            f'file.transport=tcp,file.portal={portal},file.lun=1,'
            f'file.target={layer.iqn},cache.direct=on'
            + (f',backing=layer{number - 1}' if number else '')
        )
    port = 10809 + count
    with bed.middle.entered():
        daemon = bed.serve(
            port,
            'qemu-storage-daemon',
            *nodes,
            f'--nbd-server=addr.type=inet,addr.host={bed.front},addr.port={port}',
            f'--export=nbd,id=top,name=top,node-name=layer{count},writable=on',
        )
    return bed.path(f'nbd://{bed.front}:{port}/top', daemon)


_KINDS = {'store': _store, 'qcow2': _chain}


@contextlib.contextmanager
def build() -> Iterator[measure.Bed]:
    with contextlib.ExitStack() as stack:
        bed = paths.Testbed(stack, {})
        stack.enter_context(bed.initiator.entered())
        built = {
            f'{kind}-{count}': make(bed, count)
            for kind, make in _KINDS.items()
            for count in _COUNTS
        }
        yield measure.Bed(built, _SPAN)


def _slowdowns(found: results.Results, path: str, load: str) -> list[float]:
    """With one command in flight, the mean latency is the inverse of IOPS."""
    return found.ratios(path.partition('-')[0] + '-0', path, load)


def table(found: results.Results) -> str:
    return report.table(
        'Latency, to that with no snapshot: median (range)',
        [path for path in found.paths if not path.endswith('-0')],
        found.loads,
        lambda path, load: report.spread(_slowdowns(found, path, load)),
    )


def plot(found: results.Results) -> figure.Figure:
    page = figure.Figure(figsize=(8, 3.5), layout='constrained')
    panels = page.subplots(1, len(found.loads), sharey=True, squeeze=False)[0]
    labels = [str(count) for count in _COUNTS]
    for panel, load in zip(panels, found.loads, strict=True):
        for kind, name, colour in (
            ('store', 'disperse', 'tab:blue'),
            ('qcow2', 'qcow2 backing chain', 'tab:orange'),
        ):
            medians = []
            for label in labels:
                path = f'{kind}-{label}'
                rounds = _slowdowns(found, path, load)
                panel.plot([label] * len(rounds), rounds, '.', c=colour, ms=3)
                medians.append(found.share(f'{kind}-0', path, load))
            panel.plot(labels, medians, 'o-', color=colour, label=name)
        size = load.partition(':')[0].upper()
        panel.set(title=f'Random reads of {size}', xlabel='snapshots')
    panels[0].set(ylabel='Latency, to that with none', ylim=(0, None))
    panels[0].legend()
    return page
