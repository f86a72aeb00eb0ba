/* A block's class and hints, as a request has them. A tag is never stored, and
 * decides nothing but what is cached and indexed. */
#pragma once

#include <storm/service.h>

struct tag {
    uint8_t io_class; /* enum storm_class */
    uint8_t hints;    /* enum storm_hint */
};

#define TAG_MAP ((struct tag){STORM_CLASS_METADATA, STORM_HINT_MAP})
#define TAG_JOURNAL ((struct tag){STORM_CLASS_METADATA, STORM_HINT_JOURNAL})
/* For what is dead, or what nobody has asked for. */
#define TAG_UNWANTED ((struct tag){STORM_CLASS_OTHER, STORM_HINT_JOURNAL})

static inline struct tag get_tag(const struct storm_io *io)
{
    return (struct tag){io->io_class > STORM_CLASS_MAX ? 0 : io->io_class,
                        io->hints};
}

static inline void put_tag(struct storm_io *io, struct tag tag)
{
    io->io_class = tag.io_class;
    io->hints = tag.hints;
}

static inline bool same_tag(struct tag a, struct tag b)
{
    return a.io_class == b.io_class && a.hints == b.hints;
}
