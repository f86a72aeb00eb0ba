"""Passes stored events on, as webhooks and as notifications.

Both read the database on threads of their own, and nothing waits for those.
So a receiver or a bus that hangs holds up only what is meant for it.
"""

import threading

from oslo_config import cfg

from storm import db
from storm.common import loops
from storm.conductor.outlets import courier
from storm.conductor.outlets import notifier

#: Seconds between looks for something to send.
INTERVAL = 0.25


def start(
    conf: cfg.ConfigOpts, database: db.Database, stopping: threading.Event
) -> None:
    """Work until ``stopping`` is set. What is cut short is sent again."""
    steps = {
        'deliver webhooks': courier.Courier(conf, database, stopping).dispatch
    }
    if bus := notifier.from_config(conf):
        steps['notify'] = notifier.Notifier(conf, database, bus).catch_up
    for purpose, step in steps.items():
        threading.Thread(
            target=loops.repeat,
            args=(step, purpose, INTERVAL, stopping),
            name=purpose,
            daemon=True,
        ).start()
