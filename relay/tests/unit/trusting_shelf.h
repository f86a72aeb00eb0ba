/* Stands in for the cache above a store. It compares no checksums, so it is as
 * if all blocks collided: a copy that the store fails to recall is served. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "shelf/shelf.h"

#define SHELF_SLOTS 251

struct copy {
    bool is_held;
    uint64_t place;
    uint64_t recalls; /* Of any place in this slot. */
    uint32_t io_class, hints;
    uint8_t *data;
};

struct trusting_shelf {
    struct shelf shelf;
    uint32_t block_size;
    uint64_t hits;
    struct copy copies[SHELF_SLOTS];
};

struct shelf_errand {
    struct shelf_fetch fetch;
    struct storm_timer *timer;
    uint64_t *recalls; /* For each block of the fetch, when that began. */
};

static inline struct copy *slot_for(struct shelf *shelf, uint64_t place)
{
    return &((struct trusting_shelf *)shelf)->copies[place % SHELF_SLOTS];
}

static inline struct copy *copy_of(struct shelf *shelf, uint64_t place)
{
    struct copy *copy = slot_for(shelf, place);

    return copy->is_held && copy->place == place ? copy : NULL;
}

static inline void trust_begin(struct shelf *shelf, uint32_t block_size,
                               shelf_checksum_fn *checksum)
{
    ((struct trusting_shelf *)shelf)->block_size = block_size;
}

static inline void trust_classify(struct shelf *shelf, uint64_t place,
                                  uint32_t io_class, uint32_t hints)
{
    struct copy *copy = copy_of(shelf, place);

    if (copy) {
        copy->io_class = io_class;
        copy->hints = hints;
    }
}

/* It turns some classes down, as a cache may. */
static inline void trust_keep(struct shelf *shelf,
                              const struct shelf_block *blocks, size_t count)
{
    uint32_t size = ((struct trusting_shelf *)shelf)->block_size;

    for (const struct shelf_block *at = blocks; at < blocks + count; at++) {
        struct copy *copy = slot_for(shelf, at->place);

        if (at->io_class % 3 == 1)
            continue;
        copy->data = memcpy(copy->data ?: storm_allocate(size), at->data, size);
        copy->is_held = true;
        copy->place = at->place;
        trust_classify(shelf, at->place, at->io_class, at->hints);
    }
}

static inline void trust_forget(struct shelf *shelf, uint64_t place)
{
    slot_for(shelf, place)->recalls++;
    if (copy_of(shelf, place))
        copy_of(shelf, place)->is_held = false;
}

static inline void end_errand(void *context)
{
    struct shelf_errand *errand = context;
    struct shelf_read *read = errand->fetch.read;

    storm_timer_free(errand->timer);
    free(errand->fetch.blocks);
    free(errand->recalls);
    free(errand);
    read->done(read);
}

static inline void trust_fetched(struct shelf *shelf, struct shelf_fetch *fetch)
{
    struct shelf_errand *errand = (struct shelf_errand *)fetch;

    for (size_t i = 0; i < fetch->count; i++) {
        const struct shelf_block *block = fetch->blocks[i];

        if (!block->err &&
            slot_for(shelf, block->place)->recalls == errand->recalls[i])
            trust_keep(shelf, block, 1);
    }
    end_errand(errand);
}

static inline void trust_read(struct shelf *shelf, struct shelf_read *read)
{
    struct trusting_shelf *self = (struct trusting_shelf *)shelf;
    struct shelf_errand *errand = storm_allocate(sizeof *errand);
    struct shelf_fetch *fetch = &errand->fetch;

    *errand = (struct shelf_errand){
        .fetch = {read, storm_allocate(read->count * sizeof(void *)), 0},
        .timer = storm_timer_new(end_errand, errand),
        .recalls = storm_allocate(read->count * sizeof(uint64_t)),
    };
    for (size_t i = 0; i < read->count; i++) {
        struct shelf_block *block = &read->blocks[i];
        const struct copy *copy = copy_of(shelf, block->place);

        block->err = 0;
        if (copy) {
            self->hits++;
            memcpy(block->data, copy->data, self->block_size);
            trust_classify(shelf, block->place, block->io_class, block->hints);
        } else {
            errand->recalls[fetch->count] =
                slot_for(shelf, block->place)->recalls;
            fetch->blocks[fetch->count++] = block;
        }
    }
    if (fetch->count)
        read->fetch(fetch);
    else
        storm_timer_soon(errand->timer);
}

static inline struct trusting_shelf *trusting_shelf_new(void)
{
    static const struct shelf_calls calls = {
        .begin = trust_begin,
        .read = trust_read,
        .fetched = trust_fetched,
        .keep = trust_keep,
        .forget = trust_forget,
        .classify = trust_classify,
    };
    struct trusting_shelf *self = storm_allocate(sizeof *self);

    *self = (struct trusting_shelf){.shelf.calls = &calls};
    return self;
}

static inline void trusting_shelf_free(struct trusting_shelf *self)
{
    for (size_t i = 0; i < SHELF_SLOTS; i++)
        free(self->copies[i].data);
    free(self);
}
