"""Sends events to the operator's bus, as oslo.messaging notifications."""

import datetime

from oslo_config import cfg
import oslo_messaging as messaging

from storm import db
from storm import model
from storm.conductor.outlets import payloads

#: So many of one project's, and then the other projects have their turn.
BATCH = 100
#: After this, another conductor sends a batch that was not seen through.
LEASE = datetime.timedelta(seconds=60)

_PRIORITIES = {
    model.Severity.INFO: 'info',
    model.Severity.WARNING: 'warn',
    model.Severity.ERROR: 'error',
    model.Severity.CRITICAL: 'critical',
}


def from_config(conf: cfg.ConfigOpts) -> messaging.Notifier | None:
    """Give oslo's notifier, unless the operator has chosen no driver."""
    transport = messaging.get_notification_transport(conf)
    if set(conf.oslo_messaging_notifications.driver) <= {'noop'}:
        return None
    # A notifier that may give up does not say when it has.
    return messaging.Notifier(
        transport, f'storm-conductor:{conf.conductor.name}', retry=-1
    )


class Notifier:
    def __init__(
        self,
        conf: cfg.ConfigOpts,
        database: db.Database,
        bus: messaging.Notifier,
    ) -> None:
        self._min_severity = conf.notifications.min_severity
        self._database = database
        self._bus = bus

    def catch_up(self) -> None:
        """Send what is new. This waits for as long as the bus is away."""
        while True:
            with self._database.read() as tx:
                projects = db.event_streams.to_notify(tx)
            sent = [self._send_batch(project_id) for project_id in projects]
            if BATCH not in sent:
                return

    def _send_batch(self, project_id: str) -> int:
        with self._database.write() as tx:
            stream = db.event_streams.lock(tx, project_id)
            if stream.leased_until > model.now():
                return 0
            events = db.events.list(
                tx,
                project_id=project_id,
                stored_after=stream.notified_until,
                min_severity=self._min_severity,
                limit=BATCH,
            )
            if not events:
                db.event_streams.update(
                    tx, project_id, notified_until=stream.stored_until
                )
                return 0
            lease = model.now() + LEASE
            db.event_streams.update(tx, project_id, leased_until=lease)
        for event in events:
            send = getattr(self._bus, _PRIORITIES[event.severity])
            send({}, f'storm.event.{event.type}', payloads.notification(event))
        with self._database.write() as tx:
            if db.event_streams.lock(tx, project_id).leased_until == lease:
                db.event_streams.update(
                    tx,
                    project_id,
                    notified_until=events[-1].created_at,
                    leased_until=db.event_streams.START,
                )
        return len(events)
