/* There is one superblock under way at a time. It is never given up: if members
 * are lacking, it waits for them, so two never tell different stories. */
#include "keeper.h"

#include "lease.h"
#include "member.h"
#include "roster.h"
#include "tending.h"

/* ---- Layouts ---- */

bool layout_is_condemned(const struct pool *pool, unsigned id)
{
    const struct layout *layout = &pool->table.layouts[id];

    return layout->lost || layout->members & pool->retiring;
}

unsigned layout_widest(const struct table *table, slot_set set)
{
    unsigned widest = 0;

    for (unsigned id = 1; id < POOL_LAYOUTS; id++) {
        const struct layout *layout = &table->layouts[id];

        if (!layout->lost && !(layout->members & ~set) &&
            slots_count(layout->members) >
                slots_count(table->layouts[widest].members))
            widest = id;
    }
    return widest;
}

static unsigned choose_layout(struct pool *pool)
{
    struct table *table = &pool->table;
    slot_set wanted = pool->live & table->members;

    if (!pool->shape.parity)
        return 1;
    if (slots_count(wanted & ~pool->retiring) > pool->shape.parity)
        wanted &= ~pool->retiring;

    unsigned widest = layout_widest(table, wanted);
    if (table->layouts[widest].members != wanted &&
        slots_count(wanted) > pool->shape.parity) {
        for (unsigned id = 1; id < POOL_LAYOUTS; id++) {
            if (!table->layouts[id].members) {
                table->layouts[id] = (struct layout){.members = wanted};
                return id;
            }
        }
    }
    /* With no id free, rows go without the absent member's shard. */
    return widest ?: pool->published_layout;
}

/* ---- The next superblock ---- */

/* How many there is room for, if every member is there to show it. */
static uint64_t possible_rows(const struct pool *pool)
{
    const struct table *table = &pool->table;
    uint64_t rows = MAX_ROWS;

    if (table->members & ~pool->live)
        return 0;
    EACH_SLOT(slot, table->members) {
        uint64_t size = member_geometry(pool->seats[slot].holder)->size;

        rows = MIN(rows, rows_within(&table->shape, size));
    }
    return rows;
}

bool pool_is_growing(const struct pool *pool)
{
    return pool_condition(pool, NULL) == 0 &&
           MAX(possible_rows(pool), pool->table.shape.rows) > pool->shape.rows;
}

static bool grow(struct pool *pool)
{
    uint64_t rows = possible_rows(pool);

    if (rows <= pool->table.shape.rows)
        return false;
    pool->table.shape.rows = rows;
    return true;
}

static bool update_flags(struct pool *pool)
{
    bool changed = false;

    EACH_SLOT(slot, pool->table.members) {
        uint32_t *flags = &pool->table.entries[slot].flags;

        changed |= *flags != seat_flags(&pool->seats[slot]);
        *flags = seat_flags(&pool->seats[slot]);
    }
    return changed;
}

/* Brings the table up to date. Returns whether it has changed. */
static bool plan(struct pool *pool)
{
    bool changed =
        pool->is_table_dirty || pool->roots_published != pool->roots_given;

    if (keeper_is_settled(pool) && !pool->table.is_clean)
        changed |= roster_drop_emptied(pool) || grow(pool);
    changed |= roster_rename(pool);
    roster_note_retiring(pool);
    changed |= pool->durable.takers != (pool->table.members & ~pool->retiring);
    changed |= update_flags(pool);
    if (pool->table.is_clean)
        return changed;

    unsigned layout = choose_layout(pool);
    changed |= layout != pool->published_layout;
    pool->published_layout = layout;
    return changed;
}

static void publish(struct pool *pool)
{
    struct stamp *stamp = &pool->table.stamp;

    stamp->term = MAX(pool->claim.term, 1);
    stamp->generation++;
    pool->published = pool->published ?: storm_allocate(SUPER_SIZE);
    pool->published_length = super_encode(&pool->table, pool->published);
    pool->roots_published = pool->roots_given;
    pool->is_table_dirty = false;
    pool_wake(pool);
}

/* ---- When it is durable ---- */

bool keeper_is_settled(const struct pool *pool)
{
    return !stamp_is_before(pool->durable.stamp, pool->table.stamp);
}

static bool has_reached_members(const struct pool *pool)
{
    EACH_SLOT(slot, pool->live) {
        if (stamp_is_before(pool->seats[slot].holder->stamp, pool->table.stamp))
            return false;
    }
    return pool_is_quorum(pool, pool->live);
}

void keeper_adopt(struct pool *pool)
{
    const struct table *table = &pool->table;
    slot_set gone = pool->durable.members & ~table->members;

    /* Until now, new blocks still came where they must not stay. */
    if (layout_is_condemned(pool, pool->durable.layout) ||
        pool->durable.takers & pool->retiring)
        pool->moves_ticket = ++pool->ticket;
    pool->durable.stamp = table->stamp;
    pool->durable.members = table->members;
    pool->durable.takers = table->members & ~pool->retiring;
    pool->durable.layout = pool->published_layout;
    pool->durable.roots = pool->roots_published;
    pool->shape = table->shape;
    pool->shape.members = slots_count(pool->durable.takers);
    EACH_SLOT(slot, table->members)
        pool->seats[slot].durable_flags = table->entries[slot].flags;
    EACH_MEMBER(member, pool) {
        if (member->slot != NO_SLOT && gone & SLOT_BIT(member->slot))
            member_unseat(member, STANDING_REFUSED);
        if (member_geometry(member)->flags & STORM_CAN_DISCARD)
            pool->shape.can_discard = true;
    }
}

void keeper_advance(struct pool *pool)
{
    if (!pool->is_claimed || pool->is_erasing || *pool->fenced)
        return;
    if (!keeper_is_settled(pool) && has_reached_members(pool)) {
        keeper_adopt(pool);
        pool->counters.commits++;
    }

    bool has_quorum = pool_is_quorum(pool, pool->live);
    bool is_settled = keeper_is_settled(pool);

    /* In a small store, a replacement may be what the quorum lacks. */
    bool has_joined =
        (is_settled || !has_quorum) && roster_seat_joiner(pool, !is_settled);

    pool->is_table_dirty |= has_joined;
    if ((has_joined || (is_settled && has_quorum)) && plan(pool))
        publish(pool);
}

/* ---- Roots ---- */

static int await_root(struct pool *pool, struct storm_error *error)
{
    uint64_t durable_at = NEVER;

    for (pool_wake(pool);; pool_wait(pool, NEVER)) {
        if (durable_at == NEVER && pool->durable.roots == pool->roots_given)
            durable_at = storm_now();
        if (lease_covers(pool, durable_at))
            return 0;

        int err = pool_condition(pool, error);
        if (err < 0 && err != -EAGAIN)
            return err;
    }
}

static bool are_all_labelled(const struct pool *pool)
{
    EACH_SLOT(slot, pool->live) {
        if (!tending_is_claimed(pool->seats[slot].holder))
            return false;
    }
    return pool_is_quorum(pool, pool->live);
}

/* The labels are the last to say that there is a store. */
static int end_format(struct pool *pool, struct storm_error *error)
{
    pool->claim.term = pool->term;
    for (pool_wake(pool); !are_all_labelled(pool); pool_wait(pool, NEVER)) {
        int err = pool_condition(pool, error);

        if (err < 0 && err != -EAGAIN)
            return err;
    }
    return 0;
}

int pool_commit(struct pool *pool, const void *root, size_t length,
                bool is_last, struct storm_error *error)
{
    struct errands errands = {0};
    int err;

    while ((err = pool_condition(pool, error)) == -EAGAIN)
        pool_wait(pool, NEVER);
    if (err < 0)
        return err;
    pool_flush(pool, errand_done, errand_begin(&errands));
    if ((err = errands_wait(&errands)) < 0)
        return storm_fail(error, -err, "cannot flush the members: %s",
                          strerror(-err));
    memcpy(pool->table.root, root, length);
    pool->table.root_length = length;
    pool->table.is_clean = is_last;
    pool->roots_given++;
    if (await_root(pool, error) < 0)
        return -error->code;
    return pool->claim.term ? 0 : end_format(pool, error);
}
