"""How many of a mail server's data writes are taken for metadata.

The truth is in the blocks themselves; see harness.referee. Sky's figures are
from Arulraj et al., "Improving Virtualized Storage Performance with Sky".
"""

import collections
from collections.abc import Iterator, Sequence
import itertools
import pathlib
import tempfile

from benchmarks import report
from benchmarks import results
from benchmarks import targets
import harness
from harness import emulated
from harness import referee

#: Files and processes as in Filebench's varmail, which runs for a minute.
MAIL = '/job/mail /mnt 1000 16 {rounds}'
_ROUNDS = 20
_SMALL_FILE = 4

_MKFS = {
    'ext4': 'mkfs.ext4 -qF -E lazy_itable_init=0,lazy_journal_init=0',
    'XFS': 'mkfs.xfs -qf',
    'Btrfs': 'mkfs.btrfs -qf',
}
_JUDGED = [('ext4', 'view'), ('ext4', 'tap'), ('XFS', 'tap')]
_CASES = [*_JUDGED, ('Btrfs', 'tap')]
_DISKS = {'simulated disk': True, 'undelayed': False}
_COLUMNS = {
    'data': 'data blocks',
    'missed': 'taken for metadata',
    'unsized': 'never in class 4',
    'others': 'other blocks',
    'mistaken': 'taken for data',
}


def _row(filesystem: str, source: str, disk: str) -> str:
    return f'{filesystem} by the {source}, {disk}'


def judge(passages: Sequence[referee.Passage]) -> dict[str, int]:
    """A block is judged as it passes, whatever is said of it later."""
    writes = [passage for passage in passages if passage.op == 'write']
    data = [write.classes for write in writes if write.label]
    others = [write.classes for write in writes if not write.label]
    return {
        'data': len(data),
        'missed': sum(classes[0] == referee.METADATA for classes in data),
        'unsized': sum(_SMALL_FILE not in classes for classes in data),
        'others': len(others),
        'mistaken': sum(classes[0] != referee.METADATA for classes in others),
    }


def _serve_mail(
    guest: emulated.Guest,
    directory: pathlib.Path,
    case: tuple[str, str],
    delayed: bool,
) -> dict[str, int]:
    filesystem, source = case
    judging = referee.Referee(directory)
    insight = f'insight,tap={directory}/tap' if source == 'tap' else 'insight'
    with (
        tempfile.TemporaryDirectory(dir=directory) as images,
        harness.SpinningDisks(pathlib.Path(images)) as disks,
    ):
        disk = disks.add_disk('mail', 1024 * harness.MIB, delayed=False)
        with guest.disk(disk.url) as device:
            guest.run(f'{_MKFS[filesystem]} {device}')
        with (
            harness.Relay(
                disk.url, directory, '--service', insight, *judging.service
            ) as relay,
            guest.disk(relay.url) as device,
        ):
            guest.run(f'mount -t {filesystem.lower()} {device} /mnt')
            ready = 'tap_connected' if source == 'tap' else 'settled'

            def is_ready() -> bool:
                guest.run(':')  # The tap works only while the guest does.
                return bool(relay.control('status')['insight'][ready])

            harness.wait_for(is_ready, f'the {source} is ready')
            disk.delayed = delayed
            guest.run(f'{MAIL.format(rounds=_ROUNDS)}; umount /mnt')
    return judge(judging.passages())


def measure(rounds: int) -> dict[str, list[float]]:
    emulated.prepare()
    found: dict[str, list[float]] = collections.defaultdict(list)
    with (
        tempfile.TemporaryDirectory(prefix='bench-') as scratch,
        harness.private_network(),
        emulated.Guest(
            referee.programs(), f'socket={scratch}/tap,volume=/mnt'
        ) as guest,
    ):
        for _, case, disk in itertools.product(range(rounds), _CASES, _DISKS):
            counts = _serve_mail(
                guest, pathlib.Path(scratch), case, _DISKS[disk]
            )
            for name, count in counts.items():
                found[f'{_row(*case, disk)}: {_COLUMNS[name]}'].append(count)
    return found


def _total(found: results.Results, row: str, column: str) -> float:
    return sum(found.extras[f'{row}: {column}'])


def table(found: results.Results) -> str:
    def cell(row: str, column: str) -> str:
        count = _total(found, row, column)
        if column in (_COLUMNS['data'], _COLUMNS['others']):
            return f'{count:,.0f}'
        whole = 'others' if column == _COLUMNS['mistaken'] else 'data'
        share = count / _total(found, row, _COLUMNS[whole])
        return f'{count:,.0f} ({share:.2%})'

    return report.table(
        'Blocks that a mail server wrote',
        [_row(*case, disk) for case in _CASES for disk in _DISKS],
        list(_COLUMNS.values()),
        cell,
    )


def checks(found: results.Results) -> Iterator[targets.Check]:
    for case, disk in itertools.product(_JUDGED, _DISKS):
        row = _row(*case, disk)
        missed, data = (
            _total(found, row, _COLUMNS[name]) for name in ('missed', 'data')
        )
        yield targets.Check(
            f'{row}: percent of data writes misclassified = 0',
            100 * missed / data,
            missed == 0,
        )
