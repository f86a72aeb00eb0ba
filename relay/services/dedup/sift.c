#include "sift.h"

#include "store/base.h"

#define BLOCK_SIZE 4096
#define SEARCHES_AT_ONCE 64

/* When the index is far larger than its memory, the filters pass many blocks
 * that are new, and each search costs reads. But equal blocks come in runs. So
 * of a write's doubtful blocks, a sample is searched first, and the rest only
 * if the write has some candidate then. */
#define LEAST_SAMPLE 4
#define WIDEST_STRIDE 16

/* What is known of one piece. */
struct lead {
    struct sifting *sifting;
    uint64_t address; /* The candidate, or 0. */
    bool is_doubtful; /* It takes a search to tell. */
    bool was_compared;
};

struct sifting {
    struct sifter *sifter;
    struct store_write *write;
    bool has_candidate, has_looked_again;

    size_t doubts;       /* That are yet to be searched. */
    size_t stride;       /* Among them, in this pass. */
    size_t next, passed; /* Leads and doubts, in this pass. */
    unsigned searches;

    VECTOR(struct pool_block) reads;
    uint8_t *buffer;
    struct lead leads[];
};

static uint64_t checksum_of(const struct lead *lead)
{
    const struct sifting *sifting = lead->sifting;

    return sifting->write->pieces[lead - sifting->leads].pointer.checksum;
}

/* ---- Comparing ---- */

static void compare(struct sifting *sifting);

static bool is_to_compare(const struct lead *lead)
{
    return lead->address && !lead->was_compared;
}

static void judge(struct sifter *sifter, struct store_piece *piece,
                  const struct pool_block *stored)
{
    if (stored->err)
        return;
    if (memcmp(stored->data, piece->data, BLOCK_SIZE)) {
        sifter->collisions++;
        return;
    }
    piece->pointer = stored->pointer;
    index_remember(sifter->index, piece->pointer);
}

static void candidates_read(void *context, int err)
{
    struct sifting *sifting = context;
    const struct pool_block *stored = sifting->reads.at;

    for (size_t i = 0; i < sifting->write->count; i++) {
        if (is_to_compare(&sifting->leads[i])) {
            sifting->leads[i].was_compared = true;
            judge(sifting->sifter, &sifting->write->pieces[i], stored++);
        }
    }
    CLEAR(sifting->reads);
    free(sifting->buffer);
    compare(sifting);
}

/* Returns whether there are any. */
static bool read_candidates(struct sifting *sifting)
{
    struct store *store = sifting->sifter->store;

    for (size_t i = 0; i < sifting->write->count; i++) {
        struct lead *lead = &sifting->leads[i];

        if (!is_to_compare(lead))
            continue;
        if (store_may_share(store, lead->address))
            PUSH(sifting->reads,
                 (struct pool_block){
                     .pointer = {lead->address, checksum_of(lead)}});
        else
            lead->address = 0;
    }
    if (!sifting->reads.count)
        return false;

    sifting->buffer = storm_allocate(sifting->reads.count * BLOCK_SIZE);
    for (size_t i = 0; i < sifting->reads.count; i++)
        sifting->reads.at[i].data = sifting->buffer + i * BLOCK_SIZE;
    pool_read(store_pool(store), sifting->reads.at, sifting->reads.count,
              POOL_QUIET, sifting->write->io, candidates_read, sifting);
    return true;
}

/* An equal block may have been placed while this write waited. */
static void look_again(struct sifting *sifting)
{
    sifting->has_looked_again = true;
    for (size_t i = 0; i < sifting->write->count; i++) {
        const struct store_piece *piece = &sifting->write->pieces[i];

        if (!piece->data || piece->pointer.address)
            continue;

        uint64_t address =
            index_recall(sifting->sifter->index, piece->pointer.checksum);
        if (address != sifting->leads[i].address)
            sifting->leads[i] =
                (struct lead){.sifting = sifting, .address = address};
    }
}

static void compare(struct sifting *sifting)
{
    if (read_candidates(sifting))
        return;
    if (!sifting->has_looked_again) {
        look_again(sifting);
        if (read_candidates(sifting))
            return;
    }
    store_sifted(sifting->write);
    free(sifting);
}

/* ---- Searching ---- */

static void search(struct sifting *sifting);

static void found(void *context, uint64_t address)
{
    struct lead *lead = context;
    struct sifting *sifting = lead->sifting;

    lead->address = address;
    sifting->has_candidate |= address != 0;
    sifting->searches--;
    search(sifting);
}

static void start_searches(struct sifting *sifting)
{
    const struct store_write *write = sifting->write;

    while (sifting->next < write->count &&
           sifting->searches < SEARCHES_AT_ONCE) {
        struct lead *lead = &sifting->leads[sifting->next++];

        if (!lead->is_doubtful || sifting->passed++ % sifting->stride)
            continue;
        lead->is_doubtful = false;
        sifting->doubts--;
        if (!storm_io_is_aborted(write->io))
            sifting->searches +=
                index_search(sifting->sifter->index, checksum_of(lead),
                             write->io, found, lead);
    }
}

static void search(struct sifting *sifting)
{
    start_searches(sifting);
    if (!sifting->searches && sifting->doubts && sifting->has_candidate) {
        sifting->stride = 1;
        sifting->next = 0;
        start_searches(sifting);
    }
    if (!sifting->searches) {
        sifting->sifter->unsearched += sifting->doubts;
        compare(sifting);
    }
}

/* ---- The store's hooks ---- */

static struct sifting *new_sifting(struct sifter *sifter,
                                   struct store_write *write)
{
    struct sifting *sifting =
        zeroed(sizeof *sifting + write->count * sizeof *sifting->leads);

    sifting->sifter = sifter;
    sifting->write = write;
    return sifting;
}

/* A write of which memory says that all is new needs nothing, and goes on. */
static void sift(void *context, struct store_write *write)
{
    struct sifter *sifter = context;
    struct sifting *sifting = NULL;

    for (size_t i = 0; i < write->count; i++)
        index_prefetch(sifter->index, write->pieces[i].pointer.checksum);
    for (size_t i = 0; i < write->count; i++) {
        uint64_t checksum = write->pieces[i].pointer.checksum;

        if (!write->pieces[i].data)
            continue;

        uint64_t address = index_recall(sifter->index, checksum);
        if (!address && !index_may_have(sifter->index, checksum))
            continue;
        sifting = sifting ?: new_sifting(sifter, write);
        sifting->leads[i] = (struct lead){sifting, address, !address, false};
        sifting->doubts += !address;
        sifting->has_candidate |= address != 0;
    }
    if (!sifting) {
        store_sifted(write);
        return;
    }
    sifting->stride =
        MAX(MIN(sifting->doubts / LEAST_SAMPLE, WIDEST_STRIDE), 1);
    search(sifting);
}

static void placed(void *context, const struct store_piece *piece)
{
    index_placed(((struct sifter *)context)->index, piece->pointer);
}

static void seen(void *context, struct pointer pointer)
{
    index_seen(((struct sifter *)context)->index, pointer);
}

static void swept(void *context)
{
    index_swept(((struct sifter *)context)->index);
}

struct store_sharing sifter_hooks(struct sifter *sifter)
{
    return (struct store_sharing){sift, placed, seen, swept, sifter};
}
