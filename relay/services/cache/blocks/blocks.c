#include "blocks.h"

#include "claim.h"

/* A disk that is full or failing is tried again after this long. */
#define RETRY_MS 10000
#define DAMAGE_EVENT_MS 60000
/* Once so many keys were classified in one turn, long ranges are passed over.
 */
#define MOST_CLASSIFIED (1 << 17)
#define SHORT_RANGE 256

/* ---- The disk ---- */

void blocks_note_trouble(struct blocks *blocks,
                         const struct storm_error *trouble)
{
    enum disk_state state =
        is_disk_full(trouble->code) ? DISK_FULL : DISK_FAILED;

    if (blocks->state == DISK_OK)
        storm_stage_event(blocks->stage, STORM_WARNING,
                          state == DISK_FULL ? "disk-full" : "disk-failed",
                          STORM_FIELDS(STORM_TEXT("reason", trouble->message)));
    blocks->state = state;
    blocks->trouble = *trouble;
    blocks->retry_at = storm_now() + RETRY_MS;
    /* A full disk still has the slots that were written. */
    blocks->limit = state == DISK_FULL ? blocks->table.count : 0;
}

void blocks_note_damage(struct blocks *blocks, uint32_t slot)
{
    blocks_drop(blocks, slot);
    blocks->counters.damaged++;
    if (storm_now() < blocks->quiet_until)
        return;
    blocks->quiet_until = storm_now() + DAMAGE_EVENT_MS;
    storm_stage_event(
        blocks->stage, STORM_WARNING, "disk-damaged",
        STORM_FIELDS(STORM_TEXT("reason",
                                "the cache's file has lost or changed blocks, "
                                "so they are read from the volume")));
}

static void written(void *context, uint32_t slot, uint32_t serial, int err)
{
    struct blocks *blocks = context;
    struct entry *entry = &blocks->table.entries[slot];
    struct storm_error trouble;

    if (entry->serial == serial && err < 0)
        blocks_drop(blocks, slot);
    else if (entry->serial == serial)
        entry->staged = 0;
    if (err < 0) {
        storm_fail(&trouble, -err, "cannot write to the cache's file: %s",
                   strerror(-err));
        blocks_note_trouble(blocks, &trouble);
    } else if (blocks->state != DISK_OK &&
               storm_now() >= blocks->retry_at + RETRY_MS &&
               blocks->limit == blocks->table.capacity) {
        blocks->state = DISK_OK;
        blocks->trouble = (struct storm_error){0};
        storm_stage_event(blocks->stage, STORM_INFO, "disk-restored", NULL);
    }
}

/* ---- Life ---- */

void blocks_start(struct blocks *blocks, int fd, uint64_t size)
{
    /* Slot 0 has the magic. */
    uint32_t slots = size / blocks->block_size - 1;

    table_init(&blocks->table, slots);
    policy_init(&blocks->policy, &blocks->table);
    blocks->file = file_new(fd, blocks->block_size, slots, blocks->keep_free,
                            written, blocks);
    blocks->limit = slots;
    blocks->losses = storm_cache_losses();
    blocks->is_on = true;
}

void blocks_stop(struct blocks *blocks, storm_callback_fn *done, void *context)
{
    blocks_forget(blocks, 0, UINT64_MAX);
    blocks->is_on = false;
    if (blocks->file)
        file_stop(blocks->file, done, context);
    else
        done(context);
}

void blocks_free(struct blocks *blocks)
{
    if (blocks->file)
        file_free(blocks->file);
    policy_free(&blocks->policy);
    table_free(&blocks->table);
}

size_t blocks_memory(const struct blocks *blocks)
{
    const struct table *table = &blocks->table;

    if (!blocks->file)
        return 0;
    return table->capacity * (sizeof *table->entries + sizeof *table->buckets) +
           policy_memory(&blocks->policy) + file_memory(blocks->file);
}

/* ---- Keeping ---- */

bool blocks_can_keep(const struct blocks *blocks)
{
    return blocks->is_on && file_has_room(blocks->file) &&
           (blocks->limit || storm_now() >= blocks->retry_at);
}

bool blocks_has(const struct blocks *blocks, uint64_t key, const void *data)
{
    uint32_t slot = table_find(&blocks->table, key);

    return slot && blocks->table.entries[slot].checksum ==
                       blocks->checksum(data, blocks->block_size);
}

void blocks_drop(struct blocks *blocks, uint32_t slot)
{
    policy_remove(&blocks->policy, slot);
    table_remove(&blocks->table, slot);
}

void blocks_keep(struct blocks *blocks, uint64_t key, const void *data,
                 uint64_t checksum, struct label label)
{
    struct table *table = &blocks->table;
    uint32_t slot = table_find(table, key);

    if (slot)
        blocks_drop(blocks, slot);
    if (!blocks->is_on || !policy_wants(&blocks->policy, label))
        return;
    if (!blocks_can_keep(blocks)) {
        blocks->counters.skipped++;
        return;
    }
    if (storm_now() >= blocks->retry_at)
        blocks->limit = table->capacity;
    if (table->count >= blocks->limit) {
        blocks_drop(blocks, policy_choose(&blocks->policy, label));
        blocks->counters.evicted++;
    }
    slot = table_add(table, key);

    struct entry *entry = &table->entries[slot];
    entry->checksum = blocks->is_by_place
                          ? checksum
                          : blocks->checksum(data, blocks->block_size);
    entry->staged = file_stage(blocks->file, slot, entry->serial, data);
    policy_add(&blocks->policy, slot, label);
}

/* ---- Fills ---- */

struct fill *blocks_find_fill(const struct blocks *blocks, uint64_t key)
{
    struct fill *fill;

    LIST_FOREACH(fill, &blocks->fills[scatter(key, FILL_BUCKETS)], link)
        if (fill->key == key)
            break;
    return fill;
}

void blocks_list_fill(struct blocks *blocks, struct fill *fill)
{
    LIST_INSERT_HEAD(&blocks->fills[scatter(fill->key, FILL_BUCKETS)], fill,
                     link);
    fill->is_listed = true;
    blocks->fill_count++;
}

void blocks_unlist_fill(struct blocks *blocks, struct fill *fill)
{
    LIST_REMOVE(fill, link);
    fill->is_listed = false;
    blocks->fill_count--;
}

/* ---- Ranges ---- */

/* Gives a block, or a fill, this label. With none it is forgotten. */
static void revise(struct blocks *blocks, uint32_t slot, struct fill *fill,
                   const struct label *label)
{
    if (slot && label && policy_wants(&blocks->policy, *label))
        policy_relabel(&blocks->policy, slot, *label);
    else if (slot)
        blocks_drop(blocks, slot);
    if (fill && label) {
        fill->label.io_class = label->io_class;
        fill->label.hints |= label->hints;
    } else if (fill) {
        blocks_unlist_fill(blocks, fill);
    }
}

static void revise_all_within(struct blocks *blocks, uint64_t first,
                              uint64_t end, const struct label *label)
{
    /* From the last, so that the first slots are used again first. */
    for (uint32_t slot = blocks->table.highest; slot; slot--) {
        const struct entry *entry = &blocks->table.entries[slot];

        if (entry->serial && entry->key >= first && entry->key < end)
            revise(blocks, slot, NULL, label);
    }
    for (size_t i = 0; i < FILL_BUCKETS && blocks->fill_count; i++) {
        struct fill *fill, *next;

        for (fill = LIST_FIRST(&blocks->fills[i]); fill; fill = next) {
            next = LIST_NEXT(fill, link);
            if (fill->key >= first && fill->key < end)
                revise(blocks, 0, fill, label);
        }
    }
}

/* It takes no longer than a walk over the cache, however long the range. */
static void revise_range(struct blocks *blocks, uint64_t first, uint64_t end,
                         const struct label *label)
{
    if (!blocks->table.count && !blocks->fill_count)
        return;
    if (end - first > (blocks->table.highest + FILL_BUCKETS) / 8) {
        revise_all_within(blocks, first, end, label);
        return;
    }
    for (uint64_t key = first; key < end; key++)
        revise(blocks, table_find(&blocks->table, key),
               blocks_find_fill(blocks, key), label);
}

void blocks_forget(struct blocks *blocks, uint64_t first, uint64_t end)
{
    revise_range(blocks, first, end, NULL);
}

void blocks_classify(struct blocks *blocks, uint64_t first, uint64_t end,
                     struct label label)
{
    if (blocks->classified_at != storm_now())
        blocks->classified = 0;
    blocks->classified_at = storm_now();
    if (blocks->classified > MOST_CLASSIFIED && end - first > SHORT_RANGE)
        return;
    blocks->classified += MIN(end - first, blocks->table.highest);
    revise_range(blocks, first, end, &label);
}

/* Even a block that was only read may have been an unflushed write. And while
 * the relay was cut off, another may have had the volume. A store below sees to
 * both itself. */
void blocks_heed_losses(struct blocks *blocks)
{
    if (blocks->is_by_place || blocks->losses == storm_cache_losses())
        return;
    blocks->losses = storm_cache_losses();
    blocks->counters.purges += blocks->table.count > 0;
    blocks_forget(blocks, 0, UINT64_MAX);
}

/* ---- Changes ---- */

static bool overlaps(const struct change *change, uint64_t first, uint64_t end)
{
    return change->first < end && first < change->end;
}

void blocks_begin_change(struct blocks *blocks, struct change *change)
{
    struct change *other;

    blocks_forget(blocks, change->first, change->end);
    change->losses = storm_cache_losses();
    LIST_FOREACH(other, &blocks->changes, link)
        if (overlaps(other, change->first, change->end))
            other->is_overlapped = change->is_overlapped = true;
    LIST_INSERT_HEAD(&blocks->changes, change, link);
}

bool blocks_end_change(struct blocks *blocks, struct change *change)
{
    LIST_REMOVE(change, link);
    blocks_heed_losses(blocks);
    return !change->is_overlapped && change->losses == storm_cache_losses();
}

bool blocks_are_changing(const struct blocks *blocks, uint64_t first,
                         uint64_t end)
{
    const struct change *change;

    LIST_FOREACH(change, &blocks->changes, link)
        if (overlaps(change, first, end))
            return true;
    return false;
}
