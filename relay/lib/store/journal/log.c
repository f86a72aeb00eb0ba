/* The index is a trie on (volume, block). A slot stands for all the keys under
 * it, so a run of holes takes few slots however long it is. */
#include "log.h"

#define TWIG_BITS 4
#define TWIG_SLOTS (1u << TWIG_BITS)
#define KEY_BITS (BLOCK_BITS + 12)
#define TOP_SHIFT (KEY_BITS - TWIG_BITS)

/* A slot is 0, or an entry's number plus 1, or this and a twig's number. */
#define IS_TWIG (UINT32_C(1) << 31)

struct twig {
    uint32_t slots[TWIG_SLOTS];
};

static uint64_t key_of(unsigned volume, uint64_t block)
{
    return (uint64_t)volume << BLOCK_BITS | block;
}

/* A twig that is as wide as a node means that the node will be written. So may
 * new roots for a taller tree, and the volume's page of the catalogue. */
static unsigned nodes_for_twig(unsigned width_bits)
{
    if (width_bits == BLOCK_BITS)
        return 1 + MAX_HEIGHT + 1;
    return width_bits < BLOCK_BITS && width_bits % FANOUT_BITS == 0;
}

static uint32_t add_twig(struct log *log, unsigned width_bits, uint32_t value)
{
    struct twig twig;

    for (unsigned i = 0; i < TWIG_SLOTS; i++)
        twig.slots[i] = value;
    log->nodes += nodes_for_twig(width_bits);
    return PUSH(log->index, twig);
}

/* The keys from `from` to `to` lie in the twig, whose slots have 1 << shift. */
static void set_keys(struct log *log, uint32_t twig, unsigned shift,
                     uint64_t from, uint64_t to, uint32_t value)
{
    uint64_t width = UINT64_C(1) << shift;

    for (uint64_t end; from < to; from = end) {
        unsigned i = from >> shift & (TWIG_SLOTS - 1);
        uint32_t slot = log->index.at[twig].slots[i];

        end = MIN(to, (from | (width - 1)) + 1);
        if (end - from == width && shift < BLOCK_BITS) {
            slot = value;
        } else {
            if (!(slot & IS_TWIG))
                slot = IS_TWIG | add_twig(log, shift, slot);
            set_keys(log, slot & ~IS_TWIG, shift - TWIG_BITS, from, end, value);
        }
        log->index.at[twig].slots[i] = slot;
    }
}

void log_apply(struct log *log, size_t count)
{
    while (count--) {
        const struct entry *entry = &log->entries.at[log->applied++];
        uint64_t key = key_of(entry->volume, entry->block);

        log->blocks += entry->count;
        if (entry->is_void)
            continue;
        if (!log->index.count)
            add_twig(log, KEY_BITS, 0);
        log->unplaced += entry->payload || entry->is_weak;
        set_keys(log, 0, TOP_SHIFT, key, key + entry->count, log->applied);
    }
}

const struct entry *log_find(const struct log *log, unsigned volume,
                             uint64_t block)
{
    uint64_t key = key_of(volume, block);
    uint32_t slot = log->index.count ? IS_TWIG : 0;

    for (unsigned shift = TOP_SHIFT; slot & IS_TWIG; shift -= TWIG_BITS)
        slot = log->index.at[slot & ~IS_TWIG]
                   .slots[key >> shift & (TWIG_SLOTS - 1)];
    return slot ? &log->entries.at[slot - 1] : NULL;
}

bool log_touches_leaf(const struct log *log, unsigned volume, uint64_t block)
{
    uint64_t key = key_of(volume, block);
    uint32_t slot = log->index.count ? IS_TWIG : 0;

    for (unsigned shift = TOP_SHIFT; slot & IS_TWIG && shift >= FANOUT_BITS;
         shift -= TWIG_BITS)
        slot = log->index.at[slot & ~IS_TWIG]
                   .slots[key >> shift & (TWIG_SLOTS - 1)];
    return slot;
}

bool log_retag(struct log *log, unsigned volume, uint64_t block, struct tag tag)
{
    const struct entry *entry = log_find(log, volume, block);

    if (entry)
        log->entries.at[entry - log->entries.at].tag = tag;
    return entry;
}

static void list_changes(const struct log *log, uint32_t twig, unsigned shift,
                         uint64_t key, entry_vector *changes)
{
    uint64_t width = UINT64_C(1) << shift;

    for (unsigned i = 0; i < TWIG_SLOTS; i++, key += width) {
        uint32_t slot = log->index.at[twig].slots[i];

        if (slot & IS_TWIG) {
            list_changes(log, slot & ~IS_TWIG, shift - TWIG_BITS, key, changes);
        } else if (slot) {
            struct entry change = log->entries.at[slot - 1];

            change.block = key % MAX_BLOCKS;
            change.count = width;
            PUSH(*changes, change);
        }
    }
}

entry_vector log_changes(const struct log *log)
{
    entry_vector changes = {0};

    if (log->index.count)
        list_changes(log, 0, TOP_SHIFT, 0, &changes);
    return changes;
}

void log_drop(struct log *log, size_t count)
{
    struct log old = *log;

    *log = (struct log){0};
    for (size_t i = 0; i < old.entries.count; i++) {
        if (i < count)
            free(old.entries.at[i].payload);
        else
            PUSH(log->entries, old.entries.at[i]);
    }
    log_apply(log, excess(old.applied, count));
    CLEAR(old.entries);
    CLEAR(old.index);
}

size_t log_memory(const struct log *log)
{
    return BYTES(log->entries) + BYTES(log->index);
}

void log_clear(struct log *log)
{
    log_drop(log, log->entries.count);
}
