#include "policy.h"

/* A block may lie unused 2 to this power times longer than one a class lower.
 */
#define CLASS_STEP 4
/* The parts of the base share that LIRS has for blocks on probation, and of the
 * whole that is for prefetched ones. */
#define COLD_PART 16
#define AHEAD_PART 8

/* A base block that has left. They are kept by hash, so one ousts another. */
struct ghost {
    uint32_t key, used; /* The low halves. */
};

enum share share_of(struct label label)
{
    if (label.is_ahead)
        return SHARE_AHEAD;
    if (label.hints & STORM_HINT_MAP)
        return SHARE_MAP;
    return label.hints & STORM_HINT_BASE ? SHARE_BASE : SHARE_ACTIVE;
}

void policy_init(struct policy *policy, struct table *table)
{
    policy->table = table;
    policy->ghosts = reserve(table->capacity, sizeof *policy->ghosts);
}

void policy_free(struct policy *policy)
{
    free(policy->ghosts);
}

size_t policy_memory(const struct policy *policy)
{
    return policy->table->capacity * sizeof *policy->ghosts;
}

/* ---- Queues ---- */

static struct entry *entry_at(const struct policy *policy, uint32_t slot)
{
    return &policy->table->entries[slot];
}

static void enqueue(struct policy *policy, uint32_t slot, unsigned number)
{
    struct queue *queue = &policy->queues[number];
    struct entry *entry = entry_at(policy, slot);

    entry->queue = number;
    entry->newer = 0;
    entry->older = queue->newest;
    *(entry->older ? &entry_at(policy, entry->older)->newer : &queue->oldest) =
        slot;
    queue->newest = slot;
    queue->count++;
}

static void dequeue(struct policy *policy, uint32_t slot)
{
    const struct entry *entry = entry_at(policy, slot);
    struct queue *queue = &policy->queues[entry->queue];

    *(entry->newer ? &entry_at(policy, entry->newer)->older : &queue->newest) =
        entry->older;
    *(entry->older ? &entry_at(policy, entry->older)->newer : &queue->oldest) =
        entry->newer;
    queue->count--;
}

/* How long its oldest block has lain unused. It is not empty. */
static uint64_t age_of(const struct policy *policy, unsigned queue)
{
    return policy->clock - entry_at(policy, policy->queues[queue].oldest)->used;
}

/* ---- Base blocks: LIRS ----
 *
 * A block is hot if it was used twice within the time that the oldest hot one
 * has lain unused. Comparing the times does what the paper's stack does. */

static bool lacks_cold(const struct policy *policy)
{
    return policy->queues[QUEUE_COLD].count <=
           policy->by_share[SHARE_BASE] / COLD_PART;
}

static bool is_recent(const struct policy *policy, uint64_t age)
{
    return !policy->queues[QUEUE_HOT].count || age < age_of(policy, QUEUE_HOT);
}

static struct ghost *ghost_of(const struct policy *policy, uint64_t key)
{
    return &policy->ghosts[scatter(key, policy->table->capacity)];
}

static bool left_recently(const struct policy *policy, uint64_t key)
{
    const struct ghost *ghost = ghost_of(policy, key);

    return ghost->used && ghost->key == (uint32_t)key &&
           is_recent(policy, (uint32_t)policy->clock - ghost->used);
}

static uint32_t choose_base(struct policy *policy)
{
    uint32_t slot;

    while (lacks_cold(policy) && (slot = policy->queues[QUEUE_HOT].oldest)) {
        dequeue(policy, slot);
        enqueue(policy, slot, QUEUE_COLD);
    }
    slot = policy->queues[QUEUE_COLD].oldest;

    const struct entry *entry = entry_at(policy, slot);
    *ghost_of(policy, entry->key) = (struct ghost){entry->key, entry->used};
    return slot;
}

/* ---- Active data: the lowest class first, until a higher one is stale ---- */

static uint32_t choose_active(const struct policy *policy)
{
    double worst = -1, weight = 1;
    uint32_t slot = 0;

    for (unsigned rank = 0; rank < QUEUE_MAP; rank++) {
        if (policy->queues[rank].count &&
            (age_of(policy, rank) + 1) * weight > worst) {
            worst = (age_of(policy, rank) + 1) * weight;
            slot = policy->queues[rank].oldest;
        }
        weight /= 1 << CLASS_STEP;
    }
    return slot;
}

/* ---- Shares ---- */

/* The one that has most for its due, were the new block in. So a share keeps
 * what it has borrowed until the lender needs it. */
static enum share fullest_share(const struct policy *policy, enum share coming)
{
    enum share fullest = SHARE_AHEAD;
    double most = 0;

    for (enum share share = 0; share < SHARES; share++) {
        double due = MAX(policy->percent[share], 1e-12);
        double load = (policy->by_share[share] + (share == coming)) / due;

        if (policy->by_share[share] && load > most) {
            most = load;
            fullest = share;
        }
    }
    return fullest;
}

static bool is_too_far_ahead(const struct policy *policy)
{
    uint32_t count = policy->queues[QUEUE_AHEAD].count;

    return count > policy->table->count / AHEAD_PART ||
           (count && age_of(policy, QUEUE_AHEAD) > policy->table->capacity);
}

uint32_t policy_choose(struct policy *policy, struct label label)
{
    if (policy->is_lru)
        return policy->queues[0].oldest;
    switch (is_too_far_ahead(policy) ? SHARE_AHEAD
                                     : fullest_share(policy, share_of(label))) {
    case SHARE_MAP:
        return policy->queues[QUEUE_MAP].oldest;
    case SHARE_BASE:
        return choose_base(policy);
    case SHARE_ACTIVE:
        return choose_active(policy);
    default:
        return policy->queues[QUEUE_AHEAD].oldest;
    }
}

/* ---- Coming and going ---- */

bool policy_wants(const struct policy *policy, struct label label)
{
    return policy->is_lru || !(label.hints & STORM_HINT_JOURNAL);
}

static unsigned queue_for(const struct policy *policy,
                          const struct entry *entry, bool is_hot)
{
    if (policy->is_lru)
        return 0;
    switch (entry->share) {
    case SHARE_MAP:
        return QUEUE_MAP;
    case SHARE_BASE:
        return is_hot ? QUEUE_HOT : QUEUE_COLD;
    case SHARE_ACTIVE:
        /* That content is unique says nothing of its worth. */
        return entry->io_class == STORM_CLASS_UNIQUE ? 0 : entry->io_class;
    default:
        return QUEUE_AHEAD;
    }
}

static void enter(struct policy *policy, uint32_t slot, uint8_t io_class,
                  enum share share, bool is_hot)
{
    struct entry *entry = entry_at(policy, slot);

    entry->io_class = io_class;
    entry->share = share;
    entry->used = ++policy->clock;
    policy->by_class[io_class]++;
    policy->by_share[share]++;
    enqueue(policy, slot, queue_for(policy, entry, is_hot));
}

/* A file's size is guessed until a commit names it, and a database's pages can
 * look like small files. */
static bool is_guess(struct label label)
{
    return label.hints & STORM_HINT_PROVISIONAL && label.io_class > 0 &&
           label.io_class < STORM_CLASS_METADATA;
}

void policy_add(struct policy *policy, uint32_t slot, struct label label)
{
    enum share share = share_of(label);

    enter(policy, slot, label.io_class, share,
          share == SHARE_BASE &&
              (!lacks_cold(policy) ||
               left_recently(policy, entry_at(policy, slot)->key)));
    if (!policy->is_lru && share == SHARE_ACTIVE && is_guess(label)) {
        dequeue(policy, slot);
        enqueue(policy, slot, label.io_class - 1);
    }
}

void policy_remove(struct policy *policy, uint32_t slot)
{
    const struct entry *entry = entry_at(policy, slot);

    dequeue(policy, slot);
    policy->by_class[entry->io_class]--;
    policy->by_share[entry->share]--;
}

void policy_use(struct policy *policy, uint32_t slot, struct label label)
{
    const struct entry *entry = entry_at(policy, slot);
    bool is_hot = entry->queue == QUEUE_HOT ||
                  is_recent(policy, policy->clock - entry->used);

    policy_remove(policy, slot);
    if (entry->share == SHARE_AHEAD) /* This is its first use. */
        policy_add(policy, slot, label);
    else if (label.hints & STORM_HINT_PROVISIONAL)
        enter(policy, slot, entry->io_class, share_of(label), is_hot);
    else
        enter(policy, slot, label.io_class, share_of(label), is_hot);
}

void policy_relabel(struct policy *policy, uint32_t slot, struct label label)
{
    struct entry *entry = entry_at(policy, slot);
    /* Who knows the class need not know that a snapshot has the block. */
    enum share share =
        share_of(label) == SHARE_ACTIVE ? entry->share : share_of(label);

    policy->by_class[entry->io_class]--;
    policy->by_class[label.io_class]++;
    entry->io_class = label.io_class;
    if (!policy->is_lru &&
        (share != entry->share ||
         queue_for(policy, entry, entry->queue == QUEUE_HOT) != entry->queue)) {
        policy_remove(policy, slot);
        enter(policy, slot, label.io_class, share, false);
    }
}
