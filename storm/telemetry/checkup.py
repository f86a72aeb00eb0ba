"""Asks every part of StorM at once, and waits only so long for them."""

from collections.abc import Callable
from concurrent import futures
import dataclasses
import functools
import threading
import time
from typing import Any, Generic, TypeVar

from oslo_config import cfg
import oslo_messaging as messaging

from storm import db
from storm.rpc import conductor
from storm.rpc import steering

T = TypeVar('T')


@dataclasses.dataclass(frozen=True, kw_only=True)
class Findings(Generic[T]):
    #: Each is None if that part has answered.
    database_fault: str | None
    conductor_fault: str | None
    #: Those that the configuration or the database names.
    gateways: list[steering.Gateway]
    #: These two are empty unless the database has answered.
    chains_by_host: dict[str, int]
    reading: T | None


def opener(conf: cfg.ConfigOpts) -> Callable[[], db.Database]:
    """Give a way to the configured database that does not wait for it."""
    conf.set_override('max_retries', 0, 'database')
    return functools.partial(db.Database.from_conf, conf)


class Checkup(Generic[T]):
    """``read`` is whatever else the caller wants of the database."""

    def __init__(
        self,
        conf: cfg.ConfigOpts,
        transport: messaging.Transport,
        open_database: Callable[[], db.Database],
        read: Callable[[db.Transaction], T],
    ) -> None:
        self._hosts: list[str] = conf.conductor.gateway_hosts
        self._timeout: float = conf.metrics.timeout
        self._conductor = conductor.ConductorClient(transport)
        self._gateways = steering.SteeringClient(transport)
        # Opened late, since the database may be what is down.
        self._open_database = functools.cache(open_database)
        self._read = read
        self._lock = threading.Lock()
        self._calls: dict[object, futures.Future[Any]] = {}

    def take(self) -> Findings[T]:
        deadline = time.monotonic() + self._timeout

        def wait(call: futures.Future[Any]) -> str | None:
            """Say what went wrong with a call, if anything."""
            try:
                error = call.exception(max(deadline - time.monotonic(), 0))
            except TimeoutError:
                return f'no answer in {self._timeout:g} s'
            if error is None:
                return None
            return (str(error) or repr(error)).splitlines()[0]

        query = self._begin(self._query)
        ping = self._begin(self._conductor.ping)
        inquire = functools.partial(self._begin, self._gateways.inquire)
        inquiries = {host: inquire(host) for host in self._hosts}
        database_fault = wait(query)
        by_host, reading = ({}, None) if database_fault else query.result()
        inquiries |= {h: inquire(h) for h in by_host if h not in inquiries}
        return Findings(
            database_fault=database_fault,
            conductor_fault=wait(ping),
            gateways=[
                steering.Gateway(host=host, silence=fault)
                if (fault := wait(call))
                else call.result()
                for host, call in sorted(inquiries.items())
            ],
            chains_by_host=by_host,
            reading=reading,
        )

    def _query(self) -> tuple[dict[str, int], T]:
        database = self._open_database()
        db.schema.check(database)
        with database.read() as tx:
            return db.tallies.gateway_hosts(tx), self._read(tx)

    def _begin(
        self, function: Callable[..., Any], *arguments: str
    ) -> futures.Future[Any]:
        """Begin a call, or join the same one if that is under way.

        So a part that hangs holds one thread, however often it is asked
        about. An executor would also keep the process from ending.
        """
        call: futures.Future[Any] = futures.Future()

        def run() -> None:
            try:
                call.set_result(function(*arguments))
            except Exception as error:
                call.set_exception(error)

        with self._lock:
            earlier = self._calls.get((function, arguments))
            if earlier and not earlier.done():
                return earlier
            self._calls[function, arguments] = call
        threading.Thread(target=run, daemon=True).start()
        return call
