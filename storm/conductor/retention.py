"""Which of a volume's snapshots may go. Pure functions.

Each takes the snapshots of one binding, oldest first. Age alone never removes
one: only a later clean snapshot does.
"""

from collections.abc import Sequence
import datetime

from storm import model
from storm.model import SnapshotState
from storm.model.incident import clean_before

#: Damage comes under suspicion a little after it is done. So a snapshot
#: replaces an older one only once it has stayed clean for this long.
PROBATION = datetime.timedelta(minutes=1)
#: A slow attack can be traced back to a suspicion that has long lapsed. So for
#: at least this long, a snapshot from before each suspicion stays.
MEMORY = datetime.timedelta(days=3)
#: Of those that may hold damage: for incidents that stand, and for others.
MOST_TAINTED = 3


def to_guard(
    snapshots: Sequence[model.Snapshot],
    suspected: datetime.datetime,
    now: datetime.datetime,
) -> model.Snapshot | None:
    """Choose the snapshot to keep because of a suspicion, if one is needed.

    One stands for all the suspicions of a MEMORY, and stays for another.
    """
    clean = clean_before(snapshots, suspected)
    guarded = any(_guarded(each, now - MEMORY) for each in clean)
    return None if guarded else next(iter(clean), None)


def surplus(
    snapshots: Sequence[model.Snapshot], keep: int, now: datetime.datetime
) -> list[model.Snapshot]:
    """List those that later ones replace. Ask only while all is well."""
    proven = clean_before(snapshots, now - PROBATION)
    # Whoever scrambles the whole device leaves no file to be suspected. So one
    # that the monitor saw less of never replaces the last that it saw well.
    best_seen = min(proven, key=lambda s: s.coverage.blindness, default=None)
    replaced = [
        each
        for each in proven[keep:]
        if each is not best_seen and not _guarded(each, now - 2 * MEMORY)
    ]
    tainted = _tainted(snapshots)
    return replaced + [
        each
        for age, each in enumerate(reversed(tainted))
        if age >= MOST_TAINTED
        or (proven and each.created_at < proven[0].created_at)
    ]


def litter(
    snapshots: Sequence[model.Snapshot], standing: Sequence[model.Incident]
) -> list[model.Snapshot]:
    """List those that may go even during an attack."""
    ended = SnapshotState.READY, SnapshotState.FAILED
    attempts = [each for each in snapshots if each.state in ended]
    failed = [s for s in attempts[:-1] if s.state is SnapshotState.FAILED]
    spared = {None, *(incident.id for incident in standing)}
    dismissed = [s for s in _tainted(snapshots) if s.incident_id not in spared]
    return failed + dismissed[:-MOST_TAINTED]


def _tainted(snapshots: Sequence[model.Snapshot]) -> list[model.Snapshot]:
    ready = (s for s in snapshots if s.state is SnapshotState.READY)
    return [each for each in ready if each.tainted]


def _guarded(snapshot: model.Snapshot, since: datetime.datetime) -> bool:
    return snapshot.suspected_at is not None and snapshot.suspected_at > since
