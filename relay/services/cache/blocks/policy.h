/* Which blocks are worth keeping, and which one goes when another comes. */
#pragma once

#include "table.h"

#define CLASSES (STORM_CLASS_MAX + 1)

enum share {
    SHARE_MAP,
    SHARE_BASE,
    SHARE_ACTIVE,
    SHARES,
    SHARE_AHEAD = SHARES, /* Prefetched, and not asked for yet. */
};

/* What a request says of a block. */
struct label {
    uint8_t io_class;
    bool is_ahead;
    uint32_t hints;
};

struct queue {
    uint32_t newest, oldest, count;
};

enum {
    /* Before these comes one for each class of active data. */
    QUEUE_MAP = STORM_CLASS_MAX,
    QUEUE_HOT,  /* LIRS calls these base blocks LIR, */
    QUEUE_COLD, /* and these resident HIR. */
    QUEUE_AHEAD,
    QUEUES,
};

struct policy {
    /* The owner fills in these two. */
    bool is_lru;
    unsigned percent[SHARES];

    struct table *table;
    uint64_t clock; /* It ticks each time that a block is used. */
    struct queue queues[QUEUES];
    struct ghost *ghosts;
    uint32_t by_share[SHARES + 1], by_class[CLASSES];
};

static inline struct label label_of(uint32_t io_class, uint32_t hints)
{
    return (struct label){.io_class = io_class < CLASSES ? io_class : 0,
                          .hints = hints};
}

enum share share_of(struct label label);

void policy_init(struct policy *policy, struct table *table);
void policy_free(struct policy *policy);
size_t policy_memory(const struct policy *policy);

bool policy_wants(const struct policy *policy, struct label label);
/* The slot to give up for a block with this label. The table is not empty. */
uint32_t policy_choose(struct policy *policy, struct label label);
void policy_add(struct policy *policy, uint32_t slot, struct label label);
void policy_remove(struct policy *policy, uint32_t slot);
/* The block was read. */
void policy_use(struct policy *policy, uint32_t slot, struct label label);
/* More was learnt about it. */
void policy_relabel(struct policy *policy, uint32_t slot, struct label label);
