/* Each member's ring, as a place. What is in it is the journal's affair. */
#include <assert.h>

#include "backlog.h"
#include "gathering.h"
#include "member.h"

void pool_write_rings(struct pool *pool, const struct ring_place *places,
                      size_t count, const void *data, size_t length,
                      unsigned flags, pool_done_fn *done, void *context)
{
    struct order *order = order_new(pool, done, context);

    for (const struct ring_place *at = places; at < places + count; at++) {
        assert(pool->table.members & SLOT_BIT(at->slot));
        assert(length && at->offset + length <= pool->shape.ring_size);
        memcpy(order_add(order, at->slot, RING_OFFSET + at->offset, length,
                         flags, TAG_JOURNAL),
               data, length);
    }
    order_start(order);
}

/* Returns 1 if all of it was read, 0 if some was, or an error. */
static int read_ring(struct member *member, uint8_t *ring)
{
    const struct pool_shape *shape = &member->pool->shape;
    int err =
        member_do(member, STORM_READ, RING_OFFSET, shape->ring_size, ring);
    int is_whole = 1;

    if (err != -EIO)
        return err ?: 1;
    for (size_t at = 0; at < shape->ring_size; at += shape->sector_size) {
        err = member_do(member, STORM_READ, RING_OFFSET + at,
                        shape->sector_size, ring + at);
        if (err < 0 && err != -EIO)
            return err;
        if (err < 0) {
            memset(ring + at, 0, shape->sector_size);
            is_whole = 0;
        }
    }
    return is_whole;
}

int pool_read_rings(struct pool *pool, pool_ring_fn *visit, void *context,
                    struct storm_error *error)
{
    uint8_t *ring = storm_allocate(pool->shape.ring_size);
    slot_set whole = 0;

    EACH_SLOT(slot, pool->readable & pool->table.members) {
        int result = read_ring(pool->seats[slot].holder, ring);

        if (result >= 0)
            visit(context, slot, ring);
        if (result > 0)
            whole |= SLOT_BIT(slot);
    }
    free(ring);
    return gather_check_rings(pool, whole, error);
}
