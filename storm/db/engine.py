"""Connections and transactions."""

from collections.abc import Iterator
import contextlib
from typing import Any, Self
from urllib import parse

from oslo_config import cfg
from oslo_db.sqlalchemy import enginefacade
import sqlalchemy as sa

Transaction = sa.Connection

#: Seconds. Longer than MariaDB lets a statement wait for a lock.
TIMEOUT = 60


class Database:
    """One database, safe to share between threads.

    A transaction commits when its block ends and rolls back if it raises.
    Do not nest them, and call no driver inside one. A writer that decides
    on what it reads locks the chain first, with ``chains.lock``; and before
    that the project, if it decides on quotas, settings or kept keys.
    """

    def __init__(
        self, url: str, *, timeout: int | None = TIMEOUT, **options: Any
    ) -> None:
        """``timeout`` is for a silent server, if the URL sets none."""
        if timeout:
            url = _with_timeout(url, timeout, options)
        facade = enginefacade.transaction_context()
        facade.configure(connection=url, sqlite_fk=True, **options)
        engine: sa.Engine = facade.writer.get_engine()
        # An error would quote the row, CHAP secrets and all, in the log.
        engine.hide_parameters = True
        self._engine = engine
        self._held = contextlib.ExitStack()
        if engine.dialect.name == 'sqlite':
            _share_sqlite(engine)
            # SQLite deletes its -wal and -shm files with the last connection,
            # and on a full disk not even a reader could make them again.
            held = self._held.enter_context(engine.connect())
            sa.inspect(held).get_table_names()
            held.rollback()
            self._writer = engine.execution_options(storm_writer=True)
        else:
            # What a writer reads after it has waited for a lock must include
            # the work of the transaction it waited for.
            self._writer = engine.execution_options(
                isolation_level='READ COMMITTED'
            )

    @classmethod
    def from_conf(
        cls, conf: cfg.ConfigOpts, timeout: int | None = TIMEOUT
    ) -> Self:
        group = conf.database
        if not group.connection:
            raise cfg.RequiredOptError('connection', cfg.OptGroup('database'))
        options = {key: group[key] for key in _OPTIONS}
        return cls(group.connection, timeout=timeout, **options)

    @contextlib.contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._engine.begin() as tx:
            yield tx

    @contextlib.contextmanager
    def write(self) -> Iterator[Transaction]:
        with self._writer.begin() as tx:
            yield tx

    @contextlib.contextmanager
    def rehearse(self) -> Iterator[Transaction]:
        """Like ``write``, but always roll back."""
        with self._writer.connect() as tx:
            tx.begin()
            yield tx

    def close(self) -> None:
        self._held.close()
        self._engine.dispose()


_OPTIONS = (
    'connection_parameters',
    'connection_recycle_time',
    'max_overflow',
    'max_pool_size',
    'max_retries',
    'mysql_sql_mode',
    'mysql_wsrep_sync_wait',
    'pool_timeout',
    'retry_interval',
)


def _with_timeout(text: str, seconds: int, options: dict[str, Any]) -> str:
    """Keep a server that hangs from holding a thread for ever."""
    url = sa.make_url(text)
    if url.get_backend_name() == 'sqlite':
        return text
    given = {*url.query, *parse.parse_qs(options.get('connection_parameters'))}
    missing = {'read_timeout', 'write_timeout'} - given
    url = url.update_query_dict(dict.fromkeys(missing, str(seconds)))
    return url.render_as_string(hide_password=False)


def _share_sqlite(engine: sa.Engine) -> None:
    """Let readers run beside a writer, and make writers take turns."""

    @sa.event.listens_for(engine, 'connect')
    def configure(connection: Any, record: Any) -> None:
        connection.execute(f'PRAGMA busy_timeout={TIMEOUT * 1000}')
        connection.execute('PRAGMA journal_mode=WAL')
        connection.execute('PRAGMA synchronous=FULL')

    # SQLite fails, without waiting, a transaction that reads and then finds
    # another writer ahead of it. So a writer takes the lock as it begins.
    @sa.event.listens_for(
        engine, 'before_cursor_execute', retval=True, named=True
    )
    def begin_immediately(
        conn: sa.Connection, statement: str, parameters: Any, **_: Any
    ) -> tuple[str, Any]:
        writer = conn.get_execution_options().get('storm_writer')
        if writer and statement == 'BEGIN':
            statement = 'BEGIN IMMEDIATE'
        return statement, parameters

    # Drop the connection that oslo.db opened before these listeners existed.
    engine.dispose()
