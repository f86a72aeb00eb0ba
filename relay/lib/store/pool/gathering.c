#include "gathering.h"

#include <isa-l/mem_routines.h>

#include "keeper.h"
#include "lease.h"
#include "member.h"
#include "roster.h"

/* How long the others wait for a member that parity can cover. */
#define GRACE_MS 2000

static bool has_badge(const struct member *member)
{
    return member->standing == STANDING_SURVEYED && member->survey.has_badge;
}

static bool is_pending(const struct member *member)
{
    if (member->was_tried)
        return false;
    return member_is_connected(member) ||
           !storm_leg_state(member->disk)->trouble.code;
}

/* How long to wait for those that are pending. After an unclean stop, each may
 * have the only sound copy of a last write. */
static uint64_t wait_for_pending(const struct pool *pool, bool needs_all)
{
    uint64_t timeout = pool->config.timeout_ms;
    unsigned lacking = 0, parity = 0;
    bool is_unclean = false;

    EACH_MEMBER(member, pool) {
        lacking += !has_badge(member);
        parity = MAX(parity, member->survey.parity);
        is_unclean |= member->survey.is_unclean;
    }
    if (needs_all || lacking > parity)
        return MAX(pool_patience(pool), timeout);
    return is_unclean ? timeout : MIN(GRACE_MS, timeout);
}

static bool has_pending(const struct pool *pool)
{
    EACH_MEMBER(member, pool) {
        if (is_pending(member))
            return true;
    }
    return false;
}

void gather_members(struct pool *pool, bool needs_all)
{
    uint64_t began = storm_now();

    pool_wake(pool);
    while (pool->is_running && has_pending(pool) &&
           pool_wait(pool, began + wait_for_pending(pool, needs_all)))
        continue;
}

void gather_anew(struct pool *pool)
{
    pool->has_table = false;
    EACH_MEMBER(member, pool) {
        /* One that was left behind is not waited for again. */
        member->was_tried = member->standing == STANDING_AWAY;
        member->retry_at = 0;
        member->epoch++;
        member_unseat(member, STANDING_AWAY);
    }
}

int gather_blame(const struct member *member, struct storm_error *error)
{
    int code = member->standing == STANDING_AWAY ? EAGAIN : EIO;

    if (!member->disk)
        code = EIO;
    else if (!member_is_connected(member))
        code = storm_leg_state(member->disk)->trouble.code ?: EAGAIN;
    return storm_fail(error, code, "%.100s: %.200s", member->name,
                      member_trouble(member));
}

/* ---- Which store, and which superblock ---- */

static bool are_of_one_store(const struct member *a, const struct member *b)
{
    return has_badge(a) && has_badge(b) &&
           !memcmp(a->survey.label.badge.store, b->survey.label.badge.store,
                   POOL_ID_SIZE);
}

static int fail_for_want_of_store(const struct pool *pool, int code,
                                  const char *why, struct storm_error *error)
{
    EACH_MEMBER(member, pool) {
        if (member->standing != STANDING_SURVEYED &&
            !(pool->is_to_erase && member->is_retiring)) {
            gather_blame(member, error);
            return storm_fail(error, error->code, "cannot find the store: %s",
                              error->message);
        }
    }
    return storm_fail(error, code, "%s", why);
}

/* A member of the store that most are of. */
static int find_store(const struct pool *pool, const struct member **chosen,
                      struct storm_error *error)
{
    const struct member *rival = NULL;
    unsigned most = 0;

    EACH_MEMBER(member, pool) {
        unsigned count = 0;

        if (member->survey.is_later_format)
            return storm_fail(error, ENOTSUP,
                              "%s has a later format than this relay knows",
                              member->name);
        EACH_MEMBER(other, pool)
            count += are_of_one_store(member, other);
        if (count > most) {
            most = count;
            *chosen = member;
            rival = NULL;
        } else if (count && count == most &&
                   !are_of_one_store(member, *chosen)) {
            rival = member;
        }
    }
    if (rival)
        return storm_fail(error, EINVAL,
                          "%.200s and %.200s are members of different stores",
                          (*chosen)->name, rival->name);
    if (!most)
        return fail_for_want_of_store(
            pool, ENODATA, "there is no store here; --format makes one", error);
    return 0;
}

static int find_newest(struct pool *pool, const struct survey **newest,
                       struct storm_error *error)
{
    const struct member *chosen = NULL;
    unsigned labels = 0, void_labels = 0;

    if (find_store(pool, &chosen, error) < 0)
        return -error->code;
    *newest = &chosen->survey;
    EACH_MEMBER(member, pool) {
        const struct survey *survey = &member->survey;

        if (!are_of_one_store(member, chosen))
            continue;
        labels += survey->has_label;
        void_labels += survey->has_label && label_is_void(&survey->label);
        pool->highest_term = MAX(pool->highest_term, survey->stamp.term);
        pool->highest_term = MAX(pool->highest_term, survey->label.claim.term);
        if (stamp_is_before((*newest)->stamp, survey->stamp))
            *newest = survey;
    }
    if (labels && labels == void_labels)
        return storm_fail(error, ENODATA,
                          "a --format or --erase of the store was cut short; "
                          "run it again");
    if (!(*newest)->super)
        return fail_for_want_of_store(
            pool, EIO, "no member has a superblock that can be read", error);
    return 0;
}

/* ---- Loading ---- */

static void load_seats(struct pool *pool)
{
    EACH_SLOT(slot, pool->table.members) {
        const struct entry *entry = &pool->table.entries[slot];
        struct seat *seat = &pool->seats[slot];

        seat->away_since = seat->away_since ?: storm_now();
        if (entry->flags & ENTRY_INCOMPLETE)
            seat_doubt(seat);
        if (entry->flags & ENTRY_RING_GAP)
            seat->gap_until = pool_gap_end(pool);
    }
}

/* Of a member and an older copy of it, the member must get the seat. */
static void seat_members(struct pool *pool)
{
    EACH_MEMBER(member, pool) {
        if (member->standing == STANDING_SURVEYED &&
            !stamp_is_before(member->survey.stamp, pool->table.stamp))
            roster_place(member);
    }
    EACH_MEMBER(member, pool) {
        if (member->standing == STANDING_SURVEYED)
            roster_place(member);
    }
    EACH_SLOT(slot, pool->table.members) {
        const char *name = pool->table.entries[slot].name;

        if (!pool_find(pool, name) && pool->known < MAX_KNOWN)
            pool_enlist(pool, name, NULL);
    }
}

static void load(struct pool *pool, const uint8_t *super)
{
    struct table *table = &pool->table;
    struct badge badge;

    super_decode(table, &badge, super);
    pool->has_table = true;
    pool->was_clean = table->is_clean;
    pool->shape = table->shape;
    pool->durable.members = table->members;
    pool->published_layout = layout_widest(table, table->members) ?: 1;
    while (table->shape.parity &&
           !table->layouts[pool->published_layout].members)
        pool->published_layout++;
    load_seats(pool);
    seat_members(pool);
    roster_note_retiring(pool);
    keeper_adopt(pool);
}

/* dedup keeps its store on a plain disk, and disperse on legs. Either would
 * spoil the other's, so this comes before anything is written. */
static int check_maker(struct pool *pool, struct storm_error *error)
{
    struct table *table = &pool->table;
    bool is_for_disk =
        table->members == SLOT_BIT(0) &&
        !strcmp(table->entries[0].name, DISK_NAME) &&
        !isal_zero_detect(table->shape.identity, sizeof table->shape.identity);
    const char *maker = is_for_disk ? "dedup" : "disperse";

    if (is_for_disk != pool->members[0]->is_leg)
        return 0;
    return storm_fail(error, EINVAL,
                      "this is a store of %s; it needs --service %s%s", maker,
                      maker, is_for_disk ? "" : ", as the last service");
}

/* ---- Whether there are enough ---- */

static int fail_for_want_of(const struct pool *pool, slot_set there,
                            unsigned needed, const char *what,
                            struct storm_error *error)
{
    storm_fail(error, EIO, "the others are damaged, or missed writes");
    EACH_SLOT(slot, pool->table.members & ~pool->readable) {
        const struct member *member =
            pool_find(pool, pool->table.entries[slot].name);

        if (member && member->slot == NO_SLOT && error->code != EAGAIN)
            gather_blame(member, error);
    }
    EACH_MEMBER(member, pool) {
        if (member->standing == STANDING_AWAY && error->code != EAGAIN)
            gather_blame(member, error);
    }
    return storm_fail(error, error->code,
                      "too few members: %u of %u can be used, and it takes %u "
                      "to be sure of %s; salvage=yes serves what can be read "
                      "(%s)",
                      slots_count(there), slots_count(pool->table.members),
                      needed, what, error->message);
}

int gather_check_rings(const struct pool *pool, slot_set rings,
                       struct storm_error *error)
{
    unsigned needed = slots_count(pool->table.members) - pool->shape.parity;

    EACH_SLOT(slot, rings) {
        if (seat_flags(&pool->seats[slot]) & ENTRY_RING_GAP)
            rings &= ~SLOT_BIT(slot);
    }
    if (pool->was_clean || pool->is_salvage || slots_count(rings) >= needed)
        return 0;
    return fail_for_want_of(pool, rings, needed,
                            "the last writes before an unclean stop", error);
}

/* Even a salvage needs one, to show that the store is as large as it says. */
static int check_quorum(const struct pool *pool, struct storm_error *error)
{
    unsigned members = slots_count(pool->table.members);
    unsigned needed =
        pool->is_salvage ? 1 : read_quorum(members, pool->shape.parity);
    slot_set voters = 0;

    EACH_SLOT(slot, pool->readable) {
        if (pool->seats[slot].holder->survey.super)
            voters |= SLOT_BIT(slot);
    }
    if (slots_count(voters) < needed)
        return fail_for_want_of(pool, voters, needed, "the newest state",
                                error);
    return gather_check_rings(pool, pool->readable, error);
}

/* Whether there is no telling what the store held, nor any need to. */
static bool is_wreck(const struct pool *pool)
{
    EACH_SLOT(slot, pool->readable) {
        if (pool->seats[slot].holder->label.erase_end)
            return true;
    }
    return slots_count(pool->table.members & ~pool->readable) >
           pool->shape.parity;
}

int gather_and_load(struct pool *pool, struct storm_error *error)
{
    const struct survey *newest = NULL;

    gather_members(pool, pool->is_to_erase);
    /* What is being served cannot be swapped for another state. */
    pool->has_table = pool->is_open;
    if (find_newest(pool, &newest, error) < 0)
        return -error->code;
    if (pool->is_open && stamp_is_before(newest->stamp, pool->table.stamp))
        return storm_fail(error, EAGAIN, "the newest superblock is gone");
    if (pool->is_open && stamp_is_before(pool->table.stamp, newest->stamp)) {
        lease_fence(CONTAINER(newest, struct member, survey));
        return storm_fail(error, ESTALE, "%s", pool->fenced);
    }
    load(pool, newest->super);
    if (check_maker(pool, error) < 0)
        return -error->code;
    if (!pool->table.root_length)
        return storm_fail(
            error, ENODATA,
            "a --format of the store was cut short; run it again");
    if (pool->is_to_erase && is_wreck(pool))
        return storm_fail(error, ENODATA, "too little is left of the store");
    return check_quorum(pool, error);
}
