/* Blocks that a fiber collects, and then reads all at once. One that is all
 * zeroes is empty. */
#pragma once

#include "state.h"

struct basket {
    VECTOR(struct pool_block) blocks;
    VECTOR(void *) owners; /* What each block was wanted for. */
    uint8_t *buffer;
};

void basket_add(struct basket *basket, struct pointer pointer, void *owner);
/* Fiber. Sets each block's data and err. flags are those of pool_read. Rows
 * that show damage become suspects. */
void basket_read(struct basket *basket, struct store *store, unsigned flags);
void basket_clear(struct basket *basket);

static inline void *basket_owner(const struct basket *basket,
                                 const struct pool_block *block)
{
    return basket->owners.at[block - basket->blocks.at];
}
