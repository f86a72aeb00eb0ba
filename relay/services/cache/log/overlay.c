#include "overlay.h"

#include "ring.h"

struct overlay {
    struct log *log;
    struct storm_io *io;
    extent_list extents;
    uint8_t *blocks; /* Those of the ring that have each write, in turn. */
    uint64_t tail;
    unsigned on_ring;
    bool is_below;
    int err;
    TAILQ_ENTRY(overlay) link;
};

uint64_t overlay_oldest(const struct log *log)
{
    const struct overlay *oldest = TAILQ_FIRST(&log->reads);

    return oldest ? oldest->tail : log->header.tail;
}

/* How much of the ring is read for an extent. */
static size_t span_of(const struct extent *extent)
{
    if (extent->op != STORM_WRITE)
        return 0;
    return roundup(extent->position % LOG_BLOCK + extent->length, LOG_BLOCK);
}

static void finish(struct overlay *overlay)
{
    struct storm_io *io = overlay->io;
    const uint8_t *blocks = overlay->blocks;

    if (overlay->on_ring || overlay->is_below)
        return;
    EACH(extent, overlay->extents) {
        uint8_t *to = (uint8_t *)io->data + (extent->offset - io->offset);

        if (extent->op == STORM_WRITE)
            memcpy(to, blocks + extent->position % LOG_BLOCK, extent->length);
        else
            memset(to, 0, extent->length);
        blocks += span_of(extent);
    }
    storm_io_complete(io, overlay->err);
    CLEAR(overlay->extents);
    free(overlay->blocks);
    free(overlay);
}

static int verify(const struct overlay *overlay)
{
    const uint8_t *blocks = overlay->blocks;

    EACH(extent, overlay->extents) {
        const uint8_t *data = blocks + extent->position % LOG_BLOCK;

        for (size_t at = 0; span_of(extent) && at < extent->length;
             at += SECTOR)
            if (sector_sum(data + at) !=
                *log_sum_at(overlay->log, extent->position + at))
                return -EIO;
        blocks += span_of(extent);
    }
    return 0;
}

static void ring_was_read(void *context, struct storm_io *piece, int err)
{
    struct overlay *overlay = context;
    struct log *log = overlay->log;

    storm_io_free(piece);
    overlay->err = overlay->err ?: err;
    if (--overlay->on_ring)
        return;
    overlay->err = overlay->err ?: verify(overlay);
    TAILQ_REMOVE(&log->reads, overlay, link);
    if (overlay->tail < log->header.tail)
        condition_signal(&log->to_append);
    finish(overlay);
}

static void read_ring(struct overlay *overlay)
{
    size_t total = 0, at = 0;

    EACH(extent, overlay->extents)
        total += span_of(extent);
    overlay->blocks = storm_allocate(total + 1);
    EACH(extent, overlay->extents) {
        struct storm_io like = {
            .op = STORM_READ,
            .offset = extent->position - extent->position % LOG_BLOCK,
            .length = span_of(extent),
            .data = overlay->blocks + at,
        };

        overlay->on_ring +=
            ring_send(overlay->log, &like, overlay->io, ring_was_read, overlay);
        at += like.length;
    }
    if (overlay->on_ring)
        TAILQ_INSERT_TAIL(&overlay->log->reads, overlay, link);
}

static void below_was_read(void *context, struct storm_io *clone, int err)
{
    struct overlay *overlay = context;

    storm_io_free(clone);
    overlay->err = overlay->err ?: err;
    overlay->is_below = false;
    finish(overlay);
}

/* From the first byte that the log lacks to the last. */
static void read_below(struct overlay *overlay)
{
    struct storm_io *io = overlay->io;
    const struct extent *extents = overlay->extents.at;
    uint64_t first = io->offset, end = io->offset + io->length;
    size_t count = overlay->extents.count;

    for (size_t i = 0; i < count && extents[i].offset == first; i++)
        first = extent_end(&extents[i]);
    while (count && extent_end(&extents[count - 1]) == end)
        end = extents[--count].offset;
    if (first >= end)
        return;

    struct storm_io *clone = storm_io_clone(io, false);
    clone->offset = first;
    clone->length = end - first;
    clone->data = (uint8_t *)io->data + (first - io->offset);
    storm_io_tie(clone, io);
    overlay->is_below = true;
    storm_io_submit(overlay->log->below, clone, below_was_read, overlay);
}

void overlay_read(struct log *log, struct storm_io *io)
{
    extent_list extents = {0};

    extents_list(&log->index, io->offset, io->offset + io->length, &extents);
    if (!extents.count) {
        storm_io_forward(log->below, io);
        return;
    }

    struct overlay *overlay = NEW(struct overlay);
    *overlay = (struct overlay){
        .log = log, .io = io, .extents = extents, .tail = log->header.tail};
    read_ring(overlay);
    read_below(overlay);
    finish(overlay);
}
