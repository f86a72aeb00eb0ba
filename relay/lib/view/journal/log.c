#include "log.h"

#include "view/parse.h"

#define MAX_SECTORS (65536 / SECTOR)
#define WINDOW_SIZE (256u << 10)

struct slot {
    uint32_t position;
    uint32_t missing; /* Sectors. */
    uint8_t present[MAX_SECTORS / NBBY];
    uint8_t *data;
};

struct jbd2_log {
    const struct journal_source *source;
    uint32_t block_count;
    bool inherit;

    /* A block's slot follows from its position. The ring is written in order,
     * so the block that has to make way is the oldest. */
    struct slot **slots;
    uint32_t slot_count;
    uint8_t *evicted; /* A bit for each block that had to. */

    /* The last read of the disk. It is good until the next write. */
    uint8_t *window;
    uint32_t window_start, window_count;
};

struct jbd2_log *jbd2_log_new(const struct journal_source *source,
                              uint32_t block_count)
{
    struct jbd2_log *log = zeroed(sizeof *log);
    size_t affordable = MAX(source->budget / source->block_size, 1);

    log->source = source;
    log->block_count = block_count;
    /* Equal rounds keep the end of the ring out of the slots of its start. */
    log->slot_count = howmany(block_count, howmany(block_count, affordable));
    log->slots = zeroed(log->slot_count * sizeof *log->slots);
    log->evicted = zeroed(howmany(block_count, NBBY));
    return log;
}

static void drop_window(struct jbd2_log *log)
{
    free(log->window);
    log->window = NULL;
    log->window_count = 0;
}

static void free_slot(struct slot *slot)
{
    if (slot)
        free(slot->data);
    free(slot);
}

void jbd2_log_free(struct jbd2_log *log)
{
    for (uint32_t i = 0; i < log->slot_count; i++)
        free_slot(log->slots[i]);
    drop_window(log);
    free(log->slots);
    free(log->evicted);
    free(log);
}

void jbd2_log_inherit(struct jbd2_log *log, bool inherit)
{
    log->inherit = inherit;
}

static struct slot *find_slot(const struct jbd2_log *log, uint32_t position)
{
    struct slot *slot = log->slots[position % log->slot_count];

    return slot && slot->position == position ? slot : NULL;
}

static struct slot *take_slot(struct jbd2_log *log, uint32_t position)
{
    struct slot **slot = &log->slots[position % log->slot_count];
    uint32_t size = log->source->block_size;

    if (*slot)
        setbit(log->evicted, (*slot)->position);
    free_slot(*slot);
    *slot = storm_allocate(sizeof **slot);
    **slot =
        (struct slot){position, size / SECTOR, .data = storm_allocate(size)};
    return *slot;
}

void jbd2_log_put(struct jbd2_log *log, uint32_t position, size_t offset,
                  const uint8_t *data, size_t length)
{
    struct slot *slot = find_slot(log, position) ?: take_slot(log, position);

    drop_window(log);
    memcpy(slot->data + offset, data, length);
    for (size_t i = offset / SECTOR; i < (offset + length) / SECTOR; i++) {
        slot->missing -= isclr(slot->present, i);
        setbit(slot->present, i);
    }
}

void jbd2_log_forget(struct jbd2_log *log, uint32_t position)
{
    struct slot *slot = find_slot(log, position);

    clrbit(log->evicted, position);
    if (slot) {
        log->slots[position % log->slot_count] = NULL;
        free_slot(slot);
    }
}

const uint8_t *jbd2_log_peek(const struct jbd2_log *log, uint32_t position)
{
    const struct slot *slot = find_slot(log, position);

    return slot && !slot->missing ? slot->data : NULL;
}

uint8_t *jbd2_log_take(struct jbd2_log *log, uint32_t position)
{
    if (!jbd2_log_peek(log, position))
        return NULL;

    struct slot *slot = find_slot(log, position);
    uint8_t *data = slot->data;

    slot->data = NULL;
    jbd2_log_forget(log, position);
    return data;
}

int jbd2_log_read(struct jbd2_log *log, uint32_t position, uint8_t *block,
                  struct storm_error *error)
{
    const struct journal_source *source = log->source;
    size_t size = source->block_size;

    if (position - log->window_start >= log->window_count) {
        uint32_t count = MIN(WINDOW_SIZE / size, log->block_count - position);

        drop_window(log);
        log->window = storm_allocate(count * size);
        if (source->read(source->context, (uint64_t)position * size,
                         log->window, count * size, error) < 0)
            return -error->code;
        log->window_start = position;
        log->window_count = count;
    }
    memcpy(block, log->window + (position - log->window_start) * size, size);
    return 0;
}

int jbd2_log_get(struct jbd2_log *log, uint32_t position, uint8_t *block,
                 struct storm_error *error)
{
    const struct slot *slot = find_slot(log, position);
    size_t size = log->source->block_size;

    if (slot && !slot->missing) {
        memcpy(block, slot->data, size);
        return 1;
    }
    if (!log->inherit && isclr(log->evicted, position))
        return 0;
    if (jbd2_log_read(log, position, block, error) < 0)
        return -error->code;
    for (size_t at = 0; slot && at < size; at += SECTOR)
        if (isset(slot->present, at / SECTOR))
            memcpy(block + at, slot->data + at, SECTOR);
    return 1;
}
