/* Bytes that a disk is known to hold, by which to tell that it is itself. */
#pragma once

#include "../base.h"

#define MARK_BYTES 512

/* It lies within one block of the disk. */
struct mark {
    uint64_t version; /* Rises at each change. */
    uint64_t offset;
    size_t length; /* 0 if there is no mark. */
    uint8_t bytes[MARK_BYTES];
};

/* Takes its bytes from a request that covers them. */
void mark_take(struct mark *mark, const struct storm_io *io, uint64_t offset,
               size_t length);
void mark_clear(struct mark *mark);
/* Whether a write or discard alters it, or a read shows other bytes. */
bool mark_is_belied(const struct mark *mark, const struct storm_io *io);

/* The last write to a disk, on its way to being durable. */
struct trail {
    struct mark written, flushing, durable;
    const struct storm_io *flush; /* What flushing waits for. */
};

/* A request goes to the disk, and has succeeded. Reads are passed over. */
void trail_sending(struct trail *trail, const struct storm_io *io);
void trail_landed(struct trail *trail, const struct storm_io *io);
/* The disk may have lost its cache. */
void trail_lose_cache(struct trail *trail);
