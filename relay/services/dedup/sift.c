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

/* Such blocks are neither looked for nor put in the index. A wrong guess would
 * cost their room for good, so none is taken. */
static bool is_one_of_a_kind(struct tag tag)
{
    return (tag.io_class == STORM_CLASS_METADATA ||
            tag.io_class == STORM_CLASS_UNIQUE) &&
           !(tag.hints & STORM_HINT_PROVISIONAL);
}

/* NULL if memory says that all is new. */
static struct sifting *find_leads(struct sifter *sifter,
                                  struct store_write *write)
{
    struct sifting *sifting = NULL;

    for (size_t i = 0; i < write->count; i++)
        index_prefetch(sifter->index, write->pieces[i].pointer.checksum);

    uint64_t *sources = index_retrace(sifter->index, write);
    for (size_t i = 0; i < write->count; i++) {
        uint64_t checksum = write->pieces[i].pointer.checksum;

        if (!write->pieces[i].data)
            continue;

        uint64_t source = sources ? sources[i] : 0;
        uint64_t address = source ?: index_recall(sifter->index, checksum);
        sifter->retraced += source != 0;
        if (!address && !index_may_have(sifter->index, checksum))
            continue;
        sifting = sifting ?: new_sifting(sifter, write);
        sifting->leads[i] = (struct lead){sifting, address, !address, false};
        sifting->doubts += !address;
        sifting->has_candidate |= address != 0;
    }
    free(sources);
    return sifting;
}

static void sift(void *context, struct store_write *write)
{
    struct sifting *sifting = is_one_of_a_kind(get_tag(write->io))
                                  ? NULL
                                  : find_leads(context, write);

    if (!sifting) {
        store_sifted(write);
        return;
    }
    sifting->stride =
        MAX(MIN(sifting->doubts / LEAST_SAMPLE, WIDEST_STRIDE), 1);
    search(sifting);
}

static void placed(void *context, const struct pool_block *block)
{
    struct sifter *sifter = context;

    if (is_one_of_a_kind(block->tag))
        sifter->skipped++;
    else
        index_placed(sifter->index, block->pointer);
}

/* Any read may be for a copy, and noting one costs little. So this waits for no
 * STORM_HINT_COPY, which only the tap gives, and not from the first block. */
static void passed(void *context, const struct storm_io *io, uint64_t position,
                   uint64_t count)
{
    struct sifter *sifter = context;
    bool is_lone = is_one_of_a_kind(get_tag(io));

    /* A file that is unique so far may be copied too. */
    if (io->op == STORM_READ &&
        (!is_lone || io->io_class == STORM_CLASS_UNIQUE))
        index_note_read(sifter->index, position, count);
    for (uint64_t i = 0; io->op == STORM_CLASSIFY && is_lone && i < count; i++)
        sifter->skipped += index_withdraw(
            sifter->index, store_peek(sifter->store, position + i));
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
    return (struct store_sharing){sift, placed, passed, seen, swept, sifter};
}
