/* What insight says of some blocks. */
#pragma once

#include <stdlib.h>
#include <sys/param.h>

#include <storm/service.h>

/* Caches and stores keep blocks of this size, so no request is cut finer. */
#define GRAIN 4096

struct mark {
    uint32_t io_class, hints;
};

static inline bool mark_equals(struct mark a, struct mark b)
{
    return a.io_class == b.io_class && a.hints == b.hints;
}

static inline struct mark mark_of(const struct storm_io *io)
{
    return (struct mark){io->io_class, io->hints};
}

/* Whether a service or a relay above has said what the request is. */
static inline bool is_marked(const struct storm_io *io)
{
    return io->io_class || io->hints;
}

/* For a large table, whose pages cost nothing until they are used. */
static inline void *new_table(size_t count, size_t size)
{
    void *table = calloc(count, size);

    if (!table)
        abort();
    return table;
}
