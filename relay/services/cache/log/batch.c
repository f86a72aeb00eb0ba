#include "batch.h"

#include <inttypes.h>

#include "ring.h"
#include "witnesses.h"

#define MOST_BYTES (8 * MIB)
#define MOST_BATCH_ENTRIES 1024
#define LONGEST_WRITE MIB
#define MOST_OPEN 16

struct batch {
    struct log *log;
    uint8_t *bytes;
    uint64_t start, end, zero_bytes;
    extent_list entries; /* In the log's order. */
    extent_list plan;    /* What they come to, in the volume's. */

    unsigned open;
    int err;
    struct condition answered;
};

/* ---- Planning ---- */

static int load(struct batch *batch, struct storm_error *error)
{
    struct log *log = batch->log;
    struct record record = {.id = log->header.id, .position = batch->start};
    size_t length = MIN(log_used(log), MOST_BYTES), at = 0;

    if (ring_read(log, batch->start, length, &batch->bytes, error) < 0)
        return -error->code;
    while (batch->entries.count < MOST_BATCH_ENTRIES &&
           batch->zero_bytes < MOST_BYTES &&
           record_parse(&record, batch->bytes + at, length - at)) {
        for (size_t i = 0; i < record.count; i++)
            PUSH(batch->entries, record.entries[i]);
        batch->zero_bytes += record.zero_length;
        at += record_size(&record);
        record.position = batch->start + at;
    }
    batch->end = record.position;
    if (!at)
        return storm_fail(error, EBADMSG,
                          "the log is damaged at position %" PRIu64
                          ", so what follows cannot drain",
                          batch->start);
    return 0;
}

/* When the disk below is full, the discards that would make room cannot wait
 * for their turn. They are carried out again when it comes. */
static void add_relief(struct log *log, struct extents *plan)
{
    extent_list all = {0};

    extents_list(&log->index, 0, UINT64_MAX, &all);
    EACH(extent, all)
        if (extent->op != STORM_WRITE)
            extents_put(plan, *extent);
    CLEAR(all);
    log->whole_from = log->head;
}

static void make_plan(struct batch *batch)
{
    struct extents plan = {0};

    EACH(entry, batch->entries)
        extents_put(&plan, *entry);
    if (batch->log->drain_trouble.code == ENOSPC)
        add_relief(batch->log, &plan);
    extents_list(&plan, 0, UINT64_MAX, &batch->plan);
    extents_clear(&plan);
}

static const uint8_t *data_of(const struct batch *batch,
                              const struct extent *extent)
{
    return extent->op == STORM_WRITE
               ? batch->bytes + (extent->position - batch->start)
               : NULL;
}

/* ---- Carrying it out ---- */

static void answered(void *context, struct storm_io *io, int err)
{
    struct batch *batch = context;

    storm_io_free(io);
    batch->err = batch->err ?: err;
    batch->open--;
    condition_signal(&batch->answered);
}

static int wait_for(struct batch *batch, unsigned most_open,
                    struct storm_error *error)
{
    while (batch->open > most_open)
        condition_wait(&batch->answered, NEVER);
    if (batch->err < 0)
        return storm_fail(error, -batch->err,
                          "cannot drain the log to the volume: %s",
                          strerror(-batch->err));
    return 0;
}

/* FUA, since a flush says nothing of writes that storage lost before it, and a
 * relay further down cannot tell of such a loss. */
static int send_below(struct batch *batch, struct storm_io *io,
                      struct storm_error *error)
{
    if (wait_for(batch, MOST_OPEN - 1, error) < 0 ||
        ring_hold(batch->log, error) < 0) {
        storm_io_free(io);
        return -error->code;
    }
    if (io->op == STORM_WRITE || io->op == STORM_ZERO)
        io->flags = STORM_FUA;
    storm_io_abort_on_loss(io, batch->log->held_losses);
    batch->open++;
    storm_io_submit(batch->log->below, io, answered, batch);
    return 0;
}

static struct storm_io *request_for(const struct extent *extent,
                                    uint64_t length)
{
    struct storm_io *io =
        storm_io_new(extent->op, extent->offset, length, NULL);

    io->io_class = extent->io_class;
    io->hints = extent->hints;
    return io;
}

static int send_holes(struct batch *batch, struct storm_error *error)
{
    bool can_discard =
        storm_disk_geometry(batch->log->below)->flags & STORM_CAN_DISCARD;
    uint64_t losses = storm_cache_losses();
    bool has_discarded = false;

    EACH(extent, batch->plan) {
        bool is_discard = extent->op == STORM_DISCARD && can_discard;

        has_discarded |= is_discard;
        if ((is_discard || extent->op == STORM_ZERO) &&
            send_below(batch, request_for(extent, extent->length), error) < 0)
            return -error->code;
    }
    if (!has_discarded)
        return 0;
    /* A discard has no FUA. */
    if (wait_for(batch, 0, error) < 0 ||
        send_below(batch, storm_io_new(STORM_FLUSH, 0, 0, NULL), error) < 0 ||
        wait_for(batch, 0, error) < 0)
        return -error->code;
    if (losses != storm_cache_losses())
        batch->err = -ECANCELED;
    return 0;
}

static bool continues(const struct extent *first, const struct extent *next)
{
    return next->op == STORM_WRITE && next->offset == extent_end(next - 1) &&
           next->io_class == first->io_class && next->hints == first->hints &&
           extent_end(next) - first->offset <= LONGEST_WRITE;
}

static int send_writes(struct batch *batch, struct storm_error *error)
{
    const struct extent *plan = batch->plan.at;

    for (size_t first = 0, end; first < batch->plan.count; first = end) {
        end = first + 1;
        if (plan[first].op != STORM_WRITE)
            continue;
        while (end < batch->plan.count && continues(&plan[first], &plan[end]))
            end++;

        struct storm_io *io = request_for(
            &plan[first], extent_end(&plan[end - 1]) - plan[first].offset);
        for (size_t i = first; i < end; i++)
            memcpy((uint8_t *)io->data + (plan[i].offset - io->offset),
                   data_of(batch, &plan[i]), plan[i].length);
        if (send_below(batch, io, error) < 0)
            return -error->code;
    }
    return 0;
}

static int carry_out(struct batch *batch, struct storm_error *error)
{
    struct storm_error later;

    batch->log->is_unsure = true;

    int err = send_holes(batch, error)
                  ?: wait_for(batch, 0, error) ?: send_writes(batch, error);
    int last = wait_for(batch, 0, err < 0 ? &later : error);
    return err ?: last;
}

/* Only once the header has passed them may the records be overwritten. */
static int retire(struct batch *batch, struct storm_error *error)
{
    struct log *log = batch->log;
    struct header next = log->header;

    next.tail = batch->end;
    EACH(extent, batch->plan)
        witnesses_update(&next, extent, data_of(batch, extent));
    if (ring_commit(log, &next, error) < 0)
        return -error->code;
    EACH(entry, batch->entries)
        extents_retire(&log->index, entry->offset, extent_end(entry),
                       batch->end);
    log->entries -= batch->entries.count;
    log->zero_bytes -= batch->zero_bytes;
    log->drained_bytes += batch->end - batch->start;
    log->is_unsure = false;
    return 0;
}

int batch_drain(struct log *log, struct storm_error *error)
{
    struct batch batch = {.log = log, .start = log->header.tail};
    int err = load(&batch, error);

    if (err == 0) {
        make_plan(&batch);
        err = carry_out(&batch, error) ?: retire(&batch, error);
    }
    free(batch.bytes);
    CLEAR(batch.entries);
    CLEAR(batch.plan);
    return err;
}
