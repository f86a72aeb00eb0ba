#include "twins.h"

#define BUCKETS 1024
/* A guest can make any number of blocks with one checksum. */
#define MAX_COMPARED 4

static struct twin_bucket *bucket_of(const struct twins *twins,
                                     const struct store_piece *piece)
{
    return &twins->buckets[piece->pointer.checksum % BUCKETS];
}

uint64_t twins_find(const struct twins *twins, const struct store_piece *piece,
                    uint32_t block_size)
{
    const struct twin *twin;
    unsigned compared = 0;

    if (!twins->buckets)
        return 0;
    LIST_FOREACH(twin, bucket_of(twins, piece), link) {
        if (twin->piece->pointer.checksum != piece->pointer.checksum)
            continue;
        if (!memcmp(twin->piece->data, piece->data, block_size))
            return twin->piece->pointer.address;
        if (++compared == MAX_COMPARED)
            break;
    }
    return 0;
}

void twins_add(struct twins *twins, struct twin *twin)
{
    if (!twins->buckets)
        twins->buckets = zeroed(BUCKETS * sizeof *twins->buckets);
    LIST_INSERT_HEAD(bucket_of(twins, twin->piece), twin, link);
}

void twins_remove(struct twin *twin)
{
    LIST_REMOVE(twin, link);
}
