"""Delivers each webhook's events: in order, and at least once.

A delivery is stored before it is sent, and stays until the receiver has taken
it. So a repeat is the same delivery with the same id, whichever conductor
makes it, and retention cannot take its events away.
"""

import contextlib
import datetime
import json
import logging
import threading

from oslo_config import cfg
from oslo_db import exception as db_errors

from storm import db
from storm import model
from storm.conductor.outlets import payloads
from storm.conductor.outlets import posting
from storm.model import errors

LOG = logging.getLogger(__name__)

MAX_EVENTS = 500
#: Of JSON. The event that passes this is a delivery's last.
MAX_BYTES = 256 << 10
FIRST_RETRY = 1.0
#: Seconds by which a lease outlasts the longest post.
LEASE_MARGIN = 15.0


class Courier:
    def __init__(
        self,
        conf: cfg.ConfigOpts,
        database: db.Database,
        stopping: threading.Event,
    ) -> None:
        self._conf = conf
        self._database = database
        self._stopping = stopping
        self._threads: dict[str, threading.Thread] = {}

    def dispatch(self) -> None:
        """Give each due webhook a thread, so that none waits for another."""
        threads = {key: t for key, t in self._threads.items() if t.is_alive()}
        self._threads = threads
        with self._database.read() as tx:
            due = db.webhooks.due(tx)
        for webhook_id in set(due) - threads.keys():
            threads[webhook_id] = threading.Thread(
                target=self._work,
                args=[webhook_id],
                name=f'webhook-{webhook_id}',
                daemon=True,
            )
            threads[webhook_id].start()

    def deliver(self, webhook_id: str) -> bool:
        """Make one attempt if one is due, and tell whether it succeeded."""
        webhook = self._lease(webhook_id)
        if webhook is None or webhook.pending is None:
            return False
        try:
            posting.post(self._conf, webhook, webhook.pending)
        except posting.Undelivered as error:
            self._note_failure(webhook, str(error))
            return False
        self._release(
            webhook,
            pending=None,
            failures=0,
            status_reason=None,
            next_attempt_at=None,
            delivered_at=model.now(),
        )
        return True

    def _work(self, webhook_id: str) -> None:
        try:
            # The tenant may delete it at any time.
            with contextlib.suppress(errors.NotFound):
                while not self._stopping.is_set() and self.deliver(webhook_id):
                    pass
        except db_errors.DBConnectionError:
            LOG.debug('Webhook %s: the database is away', webhook_id)
        except Exception:
            LOG.exception('Cannot work on webhook %s', webhook_id)
            self._stopping.wait(self._conf.webhooks.max_retry_interval)

    def _lease(self, webhook_id: str) -> model.Webhook | None:
        """Take a webhook that has a delivery to make now."""
        with self._database.write() as tx:
            webhook = db.webhooks.lock(tx, webhook_id)
            waits = webhook.leased_until, webhook.next_attempt_at
            if any(time and time > model.now() for time in waits):
                return None
            if not (webhook.pending or _compose(tx, webhook)):
                return None
            until = _in(posting.longest(self._conf) + LEASE_MARGIN)
            return db.webhooks.update(tx, webhook_id, leased_until=until)

    def _note_failure(self, webhook: model.Webhook, reason: str) -> None:
        if reason != webhook.status_reason:
            LOG.info('Webhook %s is failing: %s', webhook.id, reason)
        pause = min(
            FIRST_RETRY * 2 ** min(webhook.failures, 32),
            self._conf.webhooks.max_retry_interval,
        )
        self._release(
            webhook,
            failures=webhook.failures + 1,
            status_reason=reason,
            next_attempt_at=_in(pause),
        )

    def _release(self, leased: model.Webhook, **outcome: object) -> None:
        with self._database.write() as tx:
            webhook = db.webhooks.lock(tx, leased.id)
            if webhook.leased_until != leased.leased_until:
                return
            if (webhook.url, webhook.secret) != (leased.url, leased.secret):
                # The tenant may have mended the cause meanwhile.
                outcome['next_attempt_at'] = None
            db.webhooks.update(tx, leased.id, leased_until=None, **outcome)


def _compose(tx: db.Transaction, webhook: model.Webhook) -> bool:
    """Take a locked webhook's next events, and tell if there is a delivery."""
    until = db.event_streams.get(tx, webhook.project_id).stored_until
    found = db.events.list(
        tx,
        project_id=webhook.project_id,
        stored_after=webhook.taken_until,
        stored_until=until,
        limit=MAX_EVENTS,
        newest_first=False,
        after=None,
        **webhook.filters,
    )
    taken, size = [], 0
    for event in found:
        taken.append(payloads.event(event))
        size += len(json.dumps(taken[-1]))
        if size >= MAX_BYTES or len(taken) == MAX_EVENTS:
            until = event.created_at
            break
    news = bool(taken or webhook.missed)
    db.webhooks.update(
        tx,
        webhook.id,
        taken_until=until,
        missed=0,
        pending=payloads.delivery(webhook, taken) if news else None,
    )
    return news


def _in(seconds: float) -> datetime.datetime:
    return model.now() + datetime.timedelta(seconds=seconds)
