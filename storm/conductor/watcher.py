"""Long-polls one box, for its events and for changes in its status."""

from collections.abc import Callable, Sequence
import datetime
import logging
import threading

from oslo_db import exception as db_errors

from storm import model
from storm.conductor import context
from storm.conductor import events
from storm.rpc import box_client

LOG = logging.getLogger(__name__)

POLL_SECONDS = 20
#: Bounds the work that a box can cause by always having news.
PAUSE = 0.1
RETRY = 1.0


def expiry(ctx: context.Context) -> datetime.datetime:
    """Return the time before which events are no longer kept."""
    return model.now() - datetime.timedelta(days=ctx.conf.conductor.event_days)


class Watcher(threading.Thread):
    def __init__(
        self,
        ctx: context.Context,
        chain_id: str,
        endpoint: box_client.Endpoint,
        wake: Callable[[str], None],
    ) -> None:
        super().__init__(name=f'watch-{chain_id}', daemon=True)
        self._endpoint = endpoint
        self._ctx = ctx
        self._chain_id = chain_id
        self._wake = wake
        self._cancelled = threading.Event()
        self._status_tag: str | None = None
        self._stored: str | None = None

    def cancel(self) -> None:
        """Have the thread end when its present poll does."""
        self._cancelled.set()

    def run(self) -> None:
        while not self._cancelled.is_set():
            try:
                self._poll()
            except box_client.BoxError:
                # The reconciler finds out why, and says so in the status.
                self._note_status(None)
            except db_errors.DBConnectionError:
                LOG.debug(
                    'The box keeps its events while the database is away'
                )
            except Exception:
                LOG.exception('Cannot store events of %s', self._chain_id)
            else:
                self._cancelled.wait(PAUSE)
                continue
            self._cancelled.wait(RETRY)

    def _poll(self) -> None:
        news = self._ctx.boxes.poll(
            self._endpoint, self._status_tag, self._stored, POLL_SECONDS
        )
        if self._cancelled.is_set():
            return
        self._note_status(news.status_tag)
        # In a transaction of their own, so that they wait for no flood.
        self._store(news.ahead, ahead=True)
        self._store(news.events, ahead=False)
        self._stored = news.batch

    def _store(self, lines: Sequence[tuple[str, str]], ahead: bool) -> None:
        if not lines:
            return
        with self._ctx.database.write() as tx:
            events.record(
                tx,
                self._chain_id,
                self._endpoint.box_id,
                lines,
                keep=self._ctx.conf.conductor.max_events,
                expired=expiry(self._ctx),
                ahead=ahead,
            )

    def _note_status(self, tag: str | None) -> None:
        if tag != self._status_tag:
            self._status_tag = tag
            self._wake(self._chain_id)
