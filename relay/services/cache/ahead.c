#include "service.h"

/* A stream is believed from this read on. */
#define LEAST_READS 3
/* Reads that are open together may come in any order. */
#define SLACK_READS 2

static struct stream *follow(struct ahead *ahead, const struct storm_io *read)
{
    uint64_t slack = SLACK_READS * read->length;
    uint64_t end = read->offset + read->length;
    struct stream *oldest = ahead->streams;

    for (struct stream *stream = ahead->streams;
         stream < ahead->streams + AHEAD_STREAMS; stream++) {
        if (stream->reads && end + slack >= stream->end &&
            read->offset <= stream->end + slack) {
            stream->reads =
                MIN(stream->reads + (end > stream->end), LEAST_READS);
            stream->end = MAX(stream->end, end);
            return stream;
        }
        if (stream->seen < oldest->seen)
            oldest = stream;
    }
    *oldest = (struct stream){.start = read->offset, .end = end, .reads = 1};
    return oldest;
}

static size_t index_of(const struct ahead *ahead, const struct storm_io *io)
{
    size_t index = 0;

    while (index < AHEAD_MOST_OPEN && ahead->open[index] != io)
        index++;
    return index;
}

struct storm_io *ahead_of(struct ahead *ahead, const struct storm_io *read,
                          uint64_t limit)
{
    struct stream *stream = follow(ahead, read);

    stream->seen = ++ahead->clock;
    if (stream->reads < LEAST_READS || ahead->open_count == AHEAD_MOST_OPEN)
        return NULL;

    /* The longer it has gone on, the longer it is likely to. */
    uint64_t window = MIN(ahead->window, 2 * (stream->end - stream->start));
    uint64_t first = MAX(stream->fetched, roundup(stream->end, PAGE));
    uint64_t end = MIN(stream->end + window, limit) / PAGE * PAGE;

    if (first >= end || first - stream->end > window / 2)
        return NULL;
    stream->fetched = end;

    struct storm_io *io = storm_io_new(STORM_READ, first, end - first, NULL);
    io->io_class = read->io_class;
    io->hints = read->hints & ~STORM_HINT_COPY;
    /* Nobody needs it enough to wait for storage that is away. */
    storm_io_abort_on_loss(io, storm_cache_losses());
    ahead->open[index_of(ahead, NULL)] = io;
    ahead->open_count++;
    return io;
}

void ahead_end(struct ahead *ahead, struct storm_io *prefetch)
{
    ahead->open[index_of(ahead, prefetch)] = NULL;
    ahead->open_count--;
    storm_io_free(prefetch);
}

bool ahead_owns(const struct ahead *ahead, const struct storm_io *io)
{
    return io && index_of(ahead, io) < AHEAD_MOST_OPEN;
}
