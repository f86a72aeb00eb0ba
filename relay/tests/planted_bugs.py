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

STORE_CLASSIC = [
    Bug(
        'a-mark-forgets-snapshots',
        'upkeep/collect.c',
        'catalogue_size(&mark->catalogue)',
        'HIDDEN_VOLUME + 1',
        'serve',
    ),
    Bug(
        'replay-believes-torn-writes',
        'journal/replay.c',
        'entry->is_void = true;',
        '',
        'serve',
    ),
]

STORE_SUBTLE = [
    Bug(
        'fua-is-not-flushed',
        'io/batch.c',
        'request->io->flags & STORM_FUA',
        'false',
    ),
    Bug(
        'one-copy-of-the-journal',
        'store/journal/journal.c',
        'seat->places, seat->count,',
        'seat->places, 1,',
    ),
    Bug(
        'a-lost-cache-is-not-made-good',
        'pool/backlog.c',
        '        if (piece->length)\n            set_state(piece, HELD);',
        ';',
        'serve',
    ),
    Bug(
        'part-writes-exclude-nothing',
        'io/writes.c',
        '.is_shared = ',
        '.is_shared = true || ',
    ),
    Bug(
        'a-flush-does-nothing',
        'pool/backlog.c',
        'seat_is_live(seat) ? seat->unflushed',
        'seat_is_live(seat) ? false',
        'serve',
    ),
    Bug(
        'a-sweep-frees-new-blocks',
        'space/space.c',
        'if (space->is_marking)',
        'if (false)',
        'serve',
    ),
    Bug(
        'a-mark-forgets-the-log',
        'upkeep/collect.c',
        'space_keep(&store->space, entry->pointer.address);',
        '',
        'serve',
    ),
    Bug(
        'a-sweep-overtakes-reads',
        'upkeep/collect.c',
        'while (store->readers[store->epoch ^ 1])',
        'while (false)',
        'check',
    ),
    Bug(
        'replay-overwrites-the-journals-rows',
        'journal/replay.c',
        'space_keep(&store->space, entry->pointer.address);',
        ';',
        'serve',
    ),
    Bug(
        'an-opener-waits-for-no-lease',
        'pool/takeover.c',
        'storm_now() + LEASE_MS + LEASE_MARGIN_MS',
        'storm_now()',
        'fence',
    ),
    Bug(
        'a-rebuild-moves-nothing',
        'upkeep/collect.c',
        '!pool_must_move(store->pool, address)',
        'true',
        'serve',
    ),
    Bug(
        'a-place-is-shared-while-it-is-written',
        'io/admission.c',
        '!cells_has(&space->writing, store->shape, address)',
        'true',
        'serve',
    ),
]

#: Schedules seldom come to these, so unit/store_hazards.c must catch them.
STORE_RARE = [
    Bug(
        'unread-superblocks-count-as-old',
        'pool/roster.c',
        '!survey->has_bad_sector',
        'true',
    ),
    Bug(
        'writes-pass-a-rollback',
        'store/orders.c',
        '.length = MAX_BLOCKS,',
        '.length = 1,',
    ),
    Bug(
        'the-better-superblock-goes-first',
        'pool/survey.c',
        'survey->worse_copy = !copy;',
        'survey->worse_copy = copy;',
    ),
    Bug(
        'a-sweep-frees-a-block-that-was-just-shared',
        'io/batch.c',
        'space_keep(&store->space, piece->pointer.address);',
        '',
    ),
    Bug(
        'records-of-an-earlier-run-count',
        'upkeep/checkpoint.c',
        'journal_new_id(journal)',
        '1',
    ),
    Bug(
        'an-erase-forgets-replayed-rows',
        'journal/replay.c',
        'pool_note_written(store->pool, store->space.frontier);',
        '',
    ),
]

CACHE = [
    Bug(
        'a-fill-outlives-a-write',
        'cache/blocks/blocks.c',
        '} else if (fill) {',
        '} else if (false) {',
    ),
    Bug(
        'a-read-during-a-write-is-kept',
        'cache/blocks/lookup.c',
        '(meets_change && ',
        '(false && ',
    ),
    Bug(
        'overlapping-writes-are-kept',
        'cache/blocks/blocks.c',
        'return !change->is_overlapped && ',
        'return ',
        'stale',
    ),
    Bug(
        'losses-are-ignored',
        'cache/blocks/blocks.c',
        'if (blocks->is_by_place || blocks->losses ==',
        'if (true || blocks->losses ==',
        'stale',
    ),
    Bug(
        'the-file-is-trusted',
        'cache/blocks/lookup.c',
        'blocks->checksum(data, blocks->block_size) == entry->checksum',
        'true',
    ),
    Bug(
        'a-drain-is-not-durable',
        'cache/log/batch.c',
        'io->flags = STORM_FUA;',
        ';',
        'durable',
    ),
    Bug(
        'a-drain-retires-later-writes',
        'cache/log/extents.c',
        'if (extent->position < position)',
        '',
    ),
    Bug(
        'a-replaced-relay-drains',
        'cache/log/ring.c',
        'log->is_lost = true;',
        ';',
        'fence',
    ),
]
