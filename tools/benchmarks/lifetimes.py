"""How long insight says that data lived, which was deleted after 30 s."""

from collections.abc import Iterator
import itertools
import pathlib
import tempfile
import time
from typing import Any

from matplotlib import figure

from benchmarks import insights
from benchmarks import policies
from benchmarks import report
from benchmarks import results
from benchmarks import targets
import harness
from harness import emulated
from storm import client
from storm.client import insight
from storm.osc import plots

_FILES, _FILE_MIB, _SECONDS = 10, 8, 30
_BYTES = _FILES * _FILE_MIB * harness.MIB
#: The spans of age on both sides of it.
_ABOUT = 25, 35
_SOURCES = 'view', 'tap'
_CASES = [', '.join(c) for c in itertools.product(_SOURCES, insights.DISKS)]
_FIELDS = 'from_seconds', 'to_seconds', *insight.CAUSES


def _run(volume: policies.Volume, source: str) -> list[dict[str, Any]]:
    def status() -> dict[str, Any]:
        return dict(volume.relay.control('status')['insight'])

    if source == 'tap':
        insights.wait_for_tap(volume.guest, volume.relay)
    volume.disk.delayed = volume.is_delayed
    volume.guest.run('cp -r /run/files /mnt; sync')
    time.sleep(_SECONDS)
    volume.guest.run('rm -r /mnt/files; sync')
    harness.wait_for(lambda: not status()['live_bytes'], 'all has ended')
    return [
        span
        | {
            f'{end}_seconds': span[f'{end}_ms'] / 1000
            for end in ('from', 'to')
        }
        for span in status()['lifetimes']
    ]


def measure() -> dict[str, list[float]]:
    emulated.prepare()
    found = {}
    with (
        tempfile.TemporaryDirectory(prefix='bench-') as name,
        harness.private_network(),
        emulated.Guest(tap=f'socket={name}/tap,path=/mnt') as guest,
    ):
        guest.run(
            f'mkdir /run/files; for n in $(seq {_FILES}); do '
            f'head -c {_FILE_MIB}M /dev/urandom >/run/files/$n; done'
        )
        services = {'view': 'insight', 'tap': f'insight,tap={name}/tap'}
        for case in _CASES:
            source, disk = case.split(', ')
            with policies.mounted(
                guest,
                pathlib.Path(name),
                insights.DISKS[disk],
                services[source],
            ) as volume:
                spans = _run(volume, source)
            for field in _FIELDS:
                found[f'{case}: {field}'] = [span[field] for span in spans]
    return found


def _spans(found: results.Results, case: str) -> list[client.Document]:
    columns = (found.extras[f'{case}: {field}'] for field in _FIELDS)
    return [
        dict(zip(_FIELDS, row, strict=True))
        for row in zip(*columns, strict=True)
    ]


def table(found: results.Results) -> str:
    rows = {
        f'{case}: {insight.ages(span)}': span
        for case in _CASES
        for span in _spans(found, case)
    }
    return report.table(
        f'MiB that ended, of {_BYTES // harness.MIB}',
        list(rows),
        insight.CAUSES,
        lambda row, cause: f'{rows[row][cause] / harness.MIB:.1f}',
    )


def plot(found: results.Results) -> figure.Figure:
    page = figure.Figure(figsize=(11, 5.5), layout='constrained')
    for panel, case in zip(page.subplots(2, 2).flat, _CASES, strict=True):
        plots.insight.lifetimes(panel, _spans(found, case))
        panel.set_title(f'By the {case}', size=10)
    page.suptitle(
        f'{_BYTES // harness.MIB} MiB written, and deleted after {_SECONDS} s'
    )
    return page


def checks(found: results.Results) -> Iterator[targets.Check]:
    least, most = _ABOUT
    for case in _CASES:
        share = sum(
            span['deleted'] / _BYTES
            for span in _spans(found, case)
            if least <= span['from_seconds'] and span['to_seconds'] <= most
        )
        yield targets.Check(
            f'share deleted after {least} to {most} s, by the {case}: about 1',
            share,
            abs(share - 1) <= 0.05,
        )
