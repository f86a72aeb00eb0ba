"""Joins in SQLite, after a secondary index has been built in a lower class.

SQLite keeps its own indexes in their table's file. So this one is a table of
keys and row numbers in a file of its own, which a path can give a class.
"""

import contextlib
import functools
import pathlib
import random
import sqlite3
import tempfile

from benchmarks import policies
from benchmarks import results
import harness
from harness import emulated

_ORDERS, _RETURNS = 100_000, 3_000
#: The tables take four fifths of it, and so would the index.
_CACHE = 40 * harness.MIB
_INSIGHT = 'insight,class=4:/tables.db,class=0:/index.db'

_BUILD = """\
attach '{directory}/index.db' as second;
create table second.by_note (note, id, primary key (note, id)) without rowid;
insert into second.by_note select note, id from orders order by note, id;
"""
_JOINS = {
    # Orders at random, each by its key.
    'by key': 'select count(*), sum(price) from returns not indexed '
    'cross join orders on orders.id = returns.order_id',
    # Every order in turn.
    'by a scan': 'select count(*), sum(price) from orders '
    'cross join returns on returns.order_id = orders.id',
    # It reads what was put in the lower class.
    'by the index': 'select count(*), sum(id) from returns '
    'cross join by_note using (note)',
}
JOBS = list(_JOINS)


def _make_tables(directory: pathlib.Path) -> dict[str, str]:
    """Give what each join is to print."""
    chance = random.Random(1)
    orders = [
        (number, chance.randrange(10_000), chance.randbytes(150).hex())
        for number in range(_ORDERS)
    ]
    with contextlib.closing(sqlite3.connect(directory / 'tables.db')) as db:
        db.executescript(
            'create table orders (id integer primary key, price, note);'
            'create table returns (order_id integer unique, note);'
        )
        db.executemany('insert into orders values (?, ?, ?)', orders)
        db.executemany(
            'insert into returns values (?, ?)',
            [(key, note) for key, _, note in chance.sample(orders, _RETURNS)],
        )
        db.executescript(_BUILD.format(directory=directory))
        return {
            name: '|'.join(map(str, db.execute(join).fetchone()))
            for name, join in _JOINS.items()
        }


def _run(join: str, answer: str, volume: policies.Volume) -> policies.Figures:
    volume.guest.run(
        'cp tables.db /mnt; sync; echo 3 >/proc/sys/vm/drop_caches; '
        'sqlite3 -bail /mnt/tables.db <build.sql'
    )
    printed, figures = volume.time(
        f'sqlite3 /mnt/tables.db "attach \'/mnt/index.db\' as second; {join}"',
        warm_up='sqlite3 :memory: "select 1"',
    )
    if printed != answer:
        raise harness.CommandFailed(f'{join} gave {printed}, not {answer}')
    return figures


def measure(rounds: int) -> dict[str, list[float]]:
    emulated.prepare()
    with tempfile.TemporaryDirectory(prefix='bench-') as name:
        directory = pathlib.Path(name)
        jobs = {
            job: functools.partial(_run, _JOINS[job], answer)
            for job, answer in _make_tables(directory).items()
        }
        files: dict[str, str | pathlib.Path] = {
            'tables.db': directory / 'tables.db',
            'build.sql': _BUILD.format(directory='/mnt'),
        }
        with harness.private_network(), policies.boot(files) as guest:
            found = policies.compare(guest, rounds, jobs, _CACHE, _INSIGHT)
        for file in directory.iterdir():
            found[f'{file.stem}_mib'] = [file.stat().st_size / harness.MIB]
    return found


def table(found: results.Results) -> str:
    [tables], [index] = found.extras['tables_mib'], found.extras['index_mib']
    return (
        f'The tables have {tables:.0f} MiB, the index {index:.0f} MiB and the '
        f'cache {_CACHE // harness.MIB} MiB.\n\n'
    ) + policies.table(found, JOBS, '2.3 to 8.8')
