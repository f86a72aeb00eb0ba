/* A cell is what is allocated and freed as one. With parity that is a row, and
 * all cells are in lane 0. With none it is a block, and each member is a lane.
 */
#pragma once

#include "bits.h"
#include "store/pool/pool.h"

/* A set of them. One that is all zeroes is empty. */
struct cells {
    struct bits lanes[POOL_MAX_MEMBERS];
};

static inline unsigned lane_count(const struct pool_shape *shape)
{
    return shape->parity ? 1 : shape->slots;
}

static inline unsigned lane_of(const struct pool_shape *shape, uint64_t address)
{
    return shape->parity ? 0 : address_slot(address);
}

static inline bool cells_has(const struct cells *cells,
                             const struct pool_shape *shape, uint64_t address)
{
    return bits_has(&cells->lanes[lane_of(shape, address)],
                    address_row(address));
}

static inline void cells_put(struct cells *cells,
                             const struct pool_shape *shape, uint64_t address,
                             bool value)
{
    bits_put(&cells->lanes[lane_of(shape, address)], address_row(address),
             value);
}

static inline uint64_t cells_count(const struct cells *cells,
                                   const struct pool_shape *shape)
{
    uint64_t count = 0;

    for (unsigned lane = 0; lane < lane_count(shape); lane++)
        count += cells->lanes[lane].count;
    return count;
}

static inline size_t cells_memory(const struct cells *cells)
{
    size_t bytes = 0;

    for (unsigned lane = 0; lane < POOL_MAX_MEMBERS; lane++)
        bytes += bits_memory(&cells->lanes[lane]);
    return bytes;
}

static inline void cells_clear(struct cells *cells)
{
    for (unsigned lane = 0; lane < POOL_MAX_MEMBERS; lane++)
        if (cells->lanes[lane].chunks)
            bits_clear(&cells->lanes[lane]);
}
