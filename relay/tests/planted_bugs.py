"""Bugs that the simulation must catch, each a change to a copy of one file."""

from typing import NamedTuple


class Bug(NamedTuple):
    name: str
    file: str  #: The end of its path.
    right: str
    wrong: str
    #: The check that must catch it, whichever others do.
    promise: str = 'read'


CLASSIC = [
    Bug(
        'answer-before-a-drop-is-durable',
        'replicate/writes.c',
        '|| !volume_drops_are_durable(request->volume)',
        '',
    ),
    Bug(
        'no-reconciling-after-a-crash',
        'replicate/ledger.c',
        'refine(record, &record->intent, &volume->unreconciled);',
        '',
    ),
    Bug(
        'rebuild-ignores-writes',
        'replicate/mend.c',
        'struct mend {',
        '#define range_acquire(lock, claim) locked(claim)\n'
        '#define range_release(lock, claim)\n'
        'struct mend {',
    ),
]

SUBTLE = [
    Bug(
        'open-with-one-witness',
        'records/voters.c',
        '2 * in_common(voters, present) > voters->count',
        'in_common(voters, present) > 0',
    ),
    Bug(
        'dropped-copy-keeps-its-cache',
        'replicate/copies.c',
        'unflushed_add_to(&volume->written, &copy->missed);',
        '',
    ),
    Bug(
        'in-sync-before-a-flush',
        'replicate/writes.c',
        'copy->awaited_flush = copy->volume->flushes.begun + 1;',
        ';',
        'durable',
    ),
    Bug(
        'reads-from-a-copy-that-failed-a-flush',
        'replicate/copies.c',
        '} else if (copy->state == COPY_TRUSTED) {',
        '} else if (false) {',
    ),
    Bug(
        'rebuild-believes-a-failed-cache',
        'replicate/copies.c',
        '    note_unsound(copy);',
        '',
        'durable',
    ),
    Bug(
        'fua-outlives-a-failed-flush',
        'initiator/leg.c',
        'request->leg->cache_losses++;',
        ';',
    ),
]
