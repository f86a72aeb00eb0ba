#include "trail.h"

static const uint8_t *bytes_at(const struct storm_io *io, uint64_t offset)
{
    return (const uint8_t *)io->data + (offset - io->offset);
}

void mark_take(struct mark *mark, const struct storm_io *io, uint64_t offset,
               size_t length)
{
    mark->version++;
    mark->offset = offset;
    mark->length = length;
    memcpy(mark->bytes, bytes_at(io, offset), length);
}

void mark_clear(struct mark *mark)
{
    mark->version++;
    mark->length = 0;
}

bool mark_is_belied(const struct mark *mark, const struct storm_io *io)
{
    if (!mark->length || mark->offset < io->offset ||
        mark->offset >= io->offset + io->length)
        return false;
    return (io->op != STORM_WRITE && io->op != STORM_READ) ||
           memcmp(bytes_at(io, mark->offset), mark->bytes, mark->length);
}

static void hand_over(struct mark *to, struct mark *from)
{
    uint64_t version = to->version + 1;

    if (!from->length)
        return;
    *to = *from;
    to->version = version;
    mark_clear(from);
}

void trail_sending(struct trail *trail, const struct storm_io *io)
{
    struct mark *marks[] = {&trail->written, &trail->flushing, &trail->durable};

    if (io->op == STORM_FLUSH) {
        hand_over(&trail->flushing, &trail->written);
        trail->flush = io;
    } else if (io->op != STORM_READ) {
        for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
            if (mark_is_belied(marks[i], io))
                mark_clear(marks[i]);
    }
}

/* Zeroes would not tell the disk from a blank one. */
void trail_landed(struct trail *trail, const struct storm_io *io)
{
    if (io->op == STORM_FLUSH && io == trail->flush)
        hand_over(&trail->durable, &trail->flushing);
    else if (io->op == STORM_WRITE && !all_zero(io->data, MARK_BYTES))
        mark_take(io->flags & STORM_FUA ? &trail->durable : &trail->written, io,
                  io->offset, MARK_BYTES);
}

void trail_lose_cache(struct trail *trail)
{
    mark_clear(&trail->written);
    mark_clear(&trail->flushing);
}
