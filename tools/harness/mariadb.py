"""A private MariaDB, and sysbench's read-write load on it."""

from collections.abc import Iterator
import contextlib
import pathlib
import re
import tempfile
from typing import Any, Self

import pymysql

from harness import disk
from harness import process
from harness import wait

_DATABASE = 'sbtest'  # sysbench's default.
_LONGEST_LOAD = 3600


class MariaDB:
    """A server with no network, whose files are in the directory *data*.

    Every commit is durable, and no page comes from the host's cache. Leaving
    the ``with`` block is a crash; call stop() first for a clean end.

    :param pool: the size of InnoDB's buffer pool.
    """

    def __init__(self, data: pathlib.Path, pool: str) -> None:
        data.mkdir(exist_ok=True)
        # A socket's path must be short, which *data* need not be.
        self._scratch = tempfile.TemporaryDirectory(prefix='mariadb-')
        self.directory = pathlib.Path(self._scratch.name)
        self.socket = self.directory / 'socket'
        self.process = process.Process(
            [
                *('mariadbd', '--no-defaults', '--user=root'),
                *('--skip-networking', '--skip-grant-tables'),
                f'--datadir={data}',
                f'--socket={self.socket}',
                f'--innodb-buffer-pool-size={pool}',
                f'--innodb-log-file-size={pool}',
                '--innodb-flush-method=O_DIRECT',
                '--innodb-flush-log-at-trx-commit=1',
                '--innodb-buffer-pool-load-at-startup=0',
            ],
            self.directory / 'log',
        )
        self.process.wait_until(self._answers, 'MariaDB answers')

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self._scratch.cleanup()

    def stop(self) -> None:
        if (status := self.process.stop(5 * wait.PATIENCE)) != 0:
            raise process.CommandFailed(
                f'MariaDB ended with status {status}:\n{self.process.output}'
            )

    def query(self, statement: str) -> list[tuple[Any, ...]]:
        with (
            pymysql.connect(user='root', unix_socket=str(self.socket)) as link,
            link.cursor() as cursor,
        ):
            cursor.execute(statement)
            return list(cursor.fetchall())

    def fill(self, tables: int, rows: int) -> None:
        """Make the tables of the load, with so many *rows* in each."""
        self.query(f'CREATE DATABASE {_DATABASE}')
        process.run(
            *_sysbench(self, tables, rows),
            *('--threads=2', 'prepare'),
            timeout=10 * wait.PATIENCE,
        )

    def tables(self) -> list[str]:
        names = self.query(f'SHOW TABLES FROM {_DATABASE}')
        return [f'{_DATABASE}.{name}' for (name,) in names]

    def check(self) -> dict[str, int]:
        """Return each table's checksum. Damage raises CommandFailed."""
        tables = ', '.join(self.tables())
        findings = self.query(f'CHECK TABLE {tables}')
        if {row[2:] for row in findings} != {('status', 'OK')}:
            raise process.CommandFailed(f'CHECK TABLE found: {findings}')
        return dict(self.query(f'CHECKSUM TABLE {tables}'))

    def _answers(self) -> bool:
        try:
            return bool(self.socket.exists() and self.query('SELECT 1'))
        except pymysql.OperationalError:
            return False


@contextlib.contextmanager
def database_on(
    url: str, directory: pathlib.Path, pool: str
) -> Iterator[MariaDB]:
    """Run MariaDB in /data of the ext4 at *url*, and end both cleanly."""
    with disk.Disk(url, directory, queued=True) as volume:
        with MariaDB(volume.mount() / 'data', pool) as server:
            try:
                yield server
                server.stop()
            except BaseException:
                volume.cut_power()  # While it waits for I/O, it cannot die.
                raise
        volume.unmount()


def _sysbench(server: MariaDB, tables: int, rows: int) -> list[str]:
    return [
        *('sysbench', 'oltp_read_write', '--mysql-user=root'),
        f'--mysql-socket={server.socket}',
        f'--tables={tables}',
        f'--table-size={rows}',
        # The default would send three accesses in four to 1% of the rows.
        '--rand-type=uniform',
    ]


class Sysbench:
    """``oltp_read_write`` in the background, until the block ends.

    Any error but a deadlock or a lock's time-out ends it, and a wait for it
    then raises CommandFailed.
    """

    def __init__(self, server: MariaDB, rows: int, threads: int) -> None:
        self.process = process.Process(
            [
                *_sysbench(server, len(server.tables()), rows),
                f'--threads={threads}',
                f'--time={_LONGEST_LOAD}',
                *('--report-interval=1', 'run'),
            ],
            server.directory / 'sysbench.log',
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()

    def rates(self) -> list[float]:
        """The transactions that were committed in each second so far."""
        found = re.findall(r' tps: ([\d.]+) ', self.process.output)
        return [float(rate) for rate in found]

    def wait_for_second(self, second: int) -> None:
        """Wait until it has run for this long in all."""
        while (seen := len(self.rates())) < second:
            self.process.wait_until(
                lambda: len(self.rates()) > seen, 'sysbench reports'
            )

    def wait_for_commits(self, count: int) -> None:
        """Wait for *count* commits in seconds that are yet to begin."""
        start = len(self.rates()) + 1
        self.process.wait_until(
            lambda: sum(self.rates()[start:]) >= count, 'transactions commit'
        )
