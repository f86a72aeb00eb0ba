#include "journal.h"

#define MAX_RECORD_SIZE (512 * KIB)

uint64_t journal_new_id(struct journal *journal)
{
    uint64_t id = 0;

    for (unsigned bits = 0; bits < 64; bits += 16)
        id = id << 16 | pool_random(journal->pool, 1u << 16);
    return id;
}

/* A record does not wrap, so it may skip as much as it takes. At a quarter, any
 * ring that is not pressed has room. */
uint32_t journal_record_limit(const struct journal *journal)
{
    uint32_t quarter = pool_shape(journal->pool)->ring_size / 4;

    return MIN(quarter - quarter % (4 * KIB), MAX_RECORD_SIZE);
}

bool journal_is_pressed(const struct journal *journal)
{
    const struct pool_shape *shape = pool_shape(journal->pool);

    for (unsigned slot = 0; slot < shape->slots; slot++)
        if (journal->issued.positions[slot] - journal->covered.positions[slot] >
            shape->ring_size / 2)
            return true;
    return false;
}

static uint64_t next_start(const struct journal *journal, unsigned slot,
                           uint32_t length)
{
    const struct pool_shape *shape = pool_shape(journal->pool);
    uint64_t start =
        roundup(journal->issued.positions[slot], shape->sector_size);

    if (start % shape->ring_size + length > shape->ring_size)
        return roundup(start, shape->ring_size);
    return start;
}

bool journal_find_seat(struct journal *journal, struct journal_seat *seat)
{
    const struct pool_shape *shape = pool_shape(journal->pool);
    uint32_t limit = journal_record_limit(journal);
    uint8_t slots[POOL_MAX_MEMBERS];
    unsigned count = pool_deal_rings(journal->pool, slots);

    seat->count = 0;
    for (unsigned i = 0; i < count && seat->count <= shape->parity; i++)
        if (next_start(journal, slots[i], limit) + limit <=
            journal->covered.positions[slots[i]] + shape->ring_size)
            seat->places[seat->count++].slot = slots[i];
    return seat->count > shape->parity;
}

void journal_append(struct journal *journal, struct journal_seat *seat,
                    const struct entry *entries, size_t count,
                    pool_done_fn *done, void *context)
{
    const struct pool_shape *shape = pool_shape(journal->pool);
    struct record record = {
        .journal = journal->id,
        .sequence = ++journal->issued.sequence,
        .flushed = journal->flushed,
        .entry_count = count,
    };

    for (size_t i = 0; i < count; i++)
        record.payload_count += entries[i].payload != NULL;

    uint32_t length =
        roundup(record_size(&record, shape->block_size), shape->sector_size);
    for (unsigned i = 0; i < seat->count; i++) {
        unsigned slot = seat->places[i].slot;
        uint64_t start = next_start(journal, slot, length);

        seat->places[i].offset = start % shape->ring_size;
        seat->ends[i] = journal->issued.positions[slot] = start + length;
    }

    uint8_t *bytes = storm_allocate(length);
    record_encode(bytes, length, &record, entries, shape->block_size);
    pool_write_rings(journal->pool, seat->places, seat->count, bytes, length, 0,
                     done, context);
    free(bytes);
}

void journal_apply(struct journal *journal, const struct journal_seat *seat)
{
    journal->applied.sequence++;
    for (unsigned i = 0; i < seat->count; i++)
        journal->applied.positions[seat->places[i].slot] = seat->ends[i];
}
