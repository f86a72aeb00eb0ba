#include "state.h"

/* A write of 128 KiB is sure to have one. Smaller ones follow on from that. */
#define BLOCKS_PER_LANDMARK 32

void index_note_read(struct index *index, uint64_t position, uint64_t count)
{
    struct trail *trail = &index->trail;

    if (!trail->landmarks.capacity)
        return;
    for (uint64_t at = 0; at < count; at += BLOCKS_PER_LANDMARK) {
        struct pointer pointer = store_peek(index->store, position + at);

        if (!pointer.address)
            continue;
        recent_put(
            &trail->landmarks,
            (struct hint){index_key(index, pointer.checksum), position + at});
        trail->is_trodden = true;
    }
}

/* The address of the piece's source, were it so far away, or 0. */
static uint64_t source_at(const struct index *index,
                          const struct store_piece *piece, uint64_t shift)
{
    if (!shift || !piece->data)
        return 0;

    struct pointer pointer = store_peek(index->store, piece->block + shift);
    return pointer.checksum == piece->pointer.checksum ? pointer.address : 0;
}

/* Returns the shift that leads to the piece's source, or 0. */
static uint64_t find_landmark(const struct index *index,
                              const struct store_piece *piece)
{
    uint64_t position = recent_find(&index->trail.landmarks,
                                    index_key(index, piece->pointer.checksum));

    return position && source_at(index, piece, position - piece->block)
               ? position - piece->block
               : 0;
}

/* Fills in the blocks before one that was found, as far as they match. */
static void trace_back(const struct index *index,
                       const struct store_piece *pieces, size_t end,
                       uint64_t *sources)
{
    for (size_t i = end; i-- > 0 && !sources[i];) {
        sources[i] = source_at(index, &pieces[i], index->trail.shift);
        if (!sources[i] && pieces[i].data)
            break;
    }
}

uint64_t *index_retrace(struct index *index, const struct store_write *write)
{
    struct trail *trail = &index->trail;
    uint64_t *sources = NULL;

    for (size_t i = 0; trail->is_trodden && i < write->count; i++) {
        const struct store_piece *piece = &write->pieces[i];
        uint64_t source = source_at(index, piece, trail->shift);
        uint64_t shift = source ? 0 : find_landmark(index, piece);

        if (!source && !shift)
            continue;
        sources = sources ?: zeroed(write->count * sizeof *sources);
        if (shift) {
            trail->shift = shift;
            trace_back(index, write->pieces, i + 1, sources);
        } else {
            sources[i] = source;
        }
    }
    if (!sources)
        trail->shift = 0;
    return sources;
}
