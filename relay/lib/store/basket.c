#include "basket.h"

void basket_add(struct basket *basket, struct pointer pointer, void *owner)
{
    PUSH(basket->blocks, (struct pool_block){.pointer = pointer});
    PUSH(basket->owners, owner);
}

void basket_read(struct basket *basket, struct store *store, unsigned flags)
{
    struct pool_block *blocks = basket->blocks.at;
    size_t count = basket->blocks.count, size = store->shape->block_size;
    struct errands errands = {0};

    if (!count)
        return;
    basket->buffer = storm_allocate(count * size);
    for (size_t i = 0; i < count; i++)
        blocks[i].data = basket->buffer + i * size;
    pool_read(store->pool, blocks, count, flags, NULL, errand_done,
              errand_begin(&errands));
    errands_wait(&errands);
    store_note_damage(store, blocks, count);
}

void basket_clear(struct basket *basket)
{
    CLEAR(basket->blocks);
    CLEAR(basket->owners);
    free(basket->buffer);
    basket->buffer = NULL;
}
