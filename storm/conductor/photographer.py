"""Shares out the work on snapshots, among conductors and among threads.

A snapshot can take minutes, and outlives its chain. So this is done apart from
the reconcilers, and under a claim on the snapshot instead of a chain's lease.
"""

import collections
import dataclasses
import datetime
import logging
import threading
import time

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor import exposure

LOG = logging.getLogger(__name__)

#: Seconds between two looks for work.
INTERVAL = 0.5
#: Of each kind of work, so that slow copies hold up no other kind.
THREADS = 4
#: The most snapshots that one look considers.
BATCH = 1000
#: How long a conductor that stops waits for the calls in hand.
FAREWELL = 5.0

_Kind = tuple[model.SnapshotState, bool]


@dataclasses.dataclass
class _Claim:
    kind: _Kind
    thread: threading.Thread
    until: datetime.datetime


class Photographer:
    """Only one thread may call it."""

    def __init__(self, ctx: context.Context) -> None:
        self._ctx = ctx
        self._term = datetime.timedelta(seconds=ctx.conf.conductor.lease_time)
        self._claims: dict[str, _Claim] = {}

    def look(self) -> None:
        """Keep the claims of the work in hand, and begin what is due."""
        self._claims = {
            snapshot_id: claim
            for snapshot_id, claim in self._claims.items()
            if claim.thread.is_alive()
        }
        for snapshot_id, claim in self._claims.items():
            if claim.until - model.now() < self._term / 2:
                renewed = self._claim(snapshot_id, claim.until)
                claim.until = renewed or claim.until
        with self._ctx.database.read() as tx:
            due = db.snapshots.due(tx, model.now(), BATCH)
        busy = collections.Counter(c.kind for c in self._claims.values())
        for snapshot in due:
            kind = snapshot.state, snapshot.incident_id is not None
            if snapshot.id not in self._claims and busy[kind] < THREADS:
                busy[kind] += self._begin(snapshot, kind)

    def finish(self, seconds: float = FAREWELL) -> None:
        """Wait for the work in hand. What is cut short is done again."""
        deadline = time.monotonic() + seconds
        for claim in self._claims.values():
            claim.thread.join(max(0.0, deadline - time.monotonic()))

    def _begin(self, snapshot: model.Snapshot, kind: _Kind) -> bool:
        until = self._claim(snapshot.id, snapshot.due_at)
        if until:
            thread = threading.Thread(
                target=self._work,
                args=(snapshot,),
                name=f'snapshot-{snapshot.id}',
                daemon=True,
            )
            thread.start()
            self._claims[snapshot.id] = _Claim(kind, thread, until)
        return until is not None

    def _claim(
        self, snapshot_id: str, due_at: datetime.datetime
    ) -> datetime.datetime | None:
        """Move a snapshot's time on, unless somebody else has moved it."""
        until = model.now() + self._term
        with self._ctx.database.write() as tx:
            won = db.snapshots.update(
                tx, snapshot_id, {'due_at': due_at}, due_at=until
            )
        return until if won else None

    def _work(self, snapshot: model.Snapshot) -> None:
        try:
            exposure.advance(self._ctx, snapshot)
        except Exception as error:
            cause = context.explain(error)
            LOG.warning('Cannot record snapshot %s: %s', snapshot.id, cause)
