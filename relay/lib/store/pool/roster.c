#include "roster.h"

#include <inttypes.h>

#include "backlog.h"
#include "lease.h"
#include "member.h"

unsigned roster_find(const struct pool *pool, const char *name)
{
    EACH_SLOT(slot, pool->table.members) {
        if (!strcmp(pool->table.entries[slot].name, name))
            return slot;
    }
    return NO_SLOT;
}

/* One that is leaving has its seat until that is durable. */
static unsigned find_badge(const struct pool *pool, const struct badge *badge)
{
    EACH_SLOT(slot, pool->table.members | pool->durable.members) {
        if (pool->table.entries[slot].member == badge->member)
            return slot;
    }
    return NO_SLOT;
}

int roster_check_fit(const struct member *member, struct storm_error *error)
{
    const struct pool_shape *shape = &member->pool->table.shape;
    const struct storm_geometry *geometry = member_geometry(member);

    if (geometry->size < row_offset(shape, shape->rows))
        return storm_fail(error, ENOSPC,
                          "it is too small: it holds %" PRIu64
                          " bytes, and the store needs %" PRIu64,
                          geometry->size, row_offset(shape, shape->rows));
    if (geometry->block_size > shape->sector_size)
        return storm_fail(error, EINVAL,
                          "it has sectors of %u bytes, and the store of %u",
                          geometry->block_size, shape->sector_size);
    return 0;
}

/* ---- Members that have been surveyed ---- */

static void refuse(struct member *member, const char *why)
{
    member_explain(member, "%s", why);
    member_unseat(member, STANDING_REFUSED);
}

static bool shows_successor(const struct member *member)
{
    const struct pool *pool = member->pool;
    struct stamp stamp = member->survey.stamp;

    return pool->claim.term && stamp.term >= pool->claim.term &&
           stamp_is_before(pool->table.stamp, stamp);
}

static void notice_damage(struct member *member, unsigned slot)
{
    struct pool *pool = member->pool;
    struct seat *seat = &pool->seats[slot];
    const struct survey *survey = &member->survey;
    bool is_behind =
        stamp_is_before(survey->stamp, pool->table.entries[slot].stamp);
    /* Reads that failed show no such thing, and a gap can keep a store shut. */
    bool is_reverted = is_behind && (survey->super || !survey->has_bad_sector);
    bool has_lost_label = !survey->has_label && !survey->is_label_unread;

    if (is_behind || !survey->has_label)
        seat_doubt(seat);
    /* It may have been wiped, and have got a superblock from us since. */
    if (is_reverted || (has_lost_label && pool->term && pool->shape.parity))
        seat->gap_until = pool_gap_end(pool);
}

void roster_place(struct member *member)
{
    struct pool *pool = member->pool;
    const struct survey *survey = &member->survey;
    bool is_ours = survey->has_badge && !memcmp(survey->label.badge.store,
                                                pool->shape.id, POOL_ID_SIZE);
    unsigned slot = is_ours ? find_badge(pool, &survey->label.badge) : NO_SLOT;
    struct storm_error error;

    if (is_ours && shows_successor(member))
        lease_fence(member);
    if (roster_check_fit(member, &error) < 0) {
        refuse(member, error.message);
    } else if (slot != NO_SLOT && pool->seats[slot].holder) {
        storm_fail(&error, EINVAL, "it is the same LUN as %s, or a copy of it",
                   pool->seats[slot].holder->name);
        refuse(member, error.message);
    } else if (slot != NO_SLOT) {
        member->label = survey->label;
        notice_damage(member, slot);
        member_seat(member, slot);
    } else if (member->is_retiring || pool->is_read_only) {
        refuse(member, survey->is_empty ? "it is blank"
                       : is_ours        ? "it is no member of the store now"
                                        : "it holds other data");
    } else {
        /* One of ours was replaced, or retired, or never got its seat. */
        member_unseat(member, is_ours || member->may_overwrite
                                  ? STANDING_CANDIDATE
                                  : STANDING_STRANGER);
    }
}

/* ---- Joining ---- */

/* One that is to retire keeps its seat while the others can write without it,
 * for it may come back. */
static bool is_given_up(const struct pool *pool, const char *name)
{
    const struct member *member = pool_find(pool, name);

    return !member || !member->disk ||
           (member->is_retiring && !pool_is_quorum(pool, pool->readable));
}

/* The missing member of its name, or else one that the options give up. */
static unsigned find_missing(const struct member *member)
{
    const struct pool *pool = member->pool;
    unsigned named = roster_find(pool, member->name);

    if (named != NO_SLOT && !pool->seats[named].holder)
        return named;
    EACH_SLOT(slot, pool->table.members & ~pool->readable) {
        if (is_given_up(pool, pool->table.entries[slot].name))
            return slot;
    }
    return NO_SLOT;
}

/* One that has yet to answer may be a missing member, at a new address. */
static const struct member *find_unknown(const struct pool *pool)
{
    EACH_MEMBER(member, pool) {
        if (member->standing <= STANDING_SURVEYED && !member->is_retiring &&
            roster_find(pool, member->name) == NO_SLOT)
            return member;
    }
    return NULL;
}

static bool would_lose_rows(const struct pool *pool, unsigned slot)
{
    for (unsigned id = 1; id < POOL_LAYOUTS; id++) {
        const struct layout *layout = &pool->table.layouts[id];

        if (slots_count(layout->lost | (layout->members & SLOT_BIT(slot))) >
            pool->shape.parity)
            return true;
    }
    return false;
}

static const char *check_replacing(const struct member *member, unsigned slot,
                                   slot_set present)
{
    const struct pool *pool = member->pool;
    unsigned missing = slots_count(pool->table.members & ~present);

    if (missing > pool->shape.parity)
        return "it cannot be rebuilt: more members are missing than there is "
               "parity";
    if (strcmp(pool->table.entries[slot].name, member->name) &&
        find_unknown(pool))
        return "it joins when every other new member has answered";
    if (would_lose_rows(pool, slot) && !member->may_overwrite)
        return "some data is left only on the member that it would replace; "
               "the rebuild command gives that up";
    return NULL;
}

unsigned roster_vacancy(struct member *member, slot_set present)
{
    const struct pool *pool = member->pool;
    unsigned slot = find_missing(member);
    const char *obstacle = NULL;

    if (member_geometry(member)->flags & STORM_READ_ONLY) {
        obstacle = "it is read-only";
    } else if (slot != NO_SLOT) {
        obstacle = check_replacing(member, slot, present);
    } else {
        slot = slots_next(~(pool->table.members | pool->durable.members), 0);
        if (slot >= (pool->shape.parity ? POOL_MAX_WIDTH : POOL_MAX_MEMBERS))
            obstacle = "the store has as many members as it can have";
        else if (!pool_is_quorum(pool, present))
            obstacle = "it cannot join while so many members are missing";
    }
    member_explain(member, "%s", obstacle ?: "");
    return obstacle ? NO_SLOT : slot;
}

bool roster_suffices(struct pool *pool, slot_set present)
{
    unsigned count = slots_count(present);

    EACH_MEMBER(member, pool) {
        count += member->standing == STANDING_CANDIDATE &&
                 roster_vacancy(member, present) != NO_SLOT;
    }
    return count >=
           write_quorum(slots_count(pool->table.members), pool->shape.parity);
}

/* Its slot stays, so the rows that it was part of keep their shape. */
static void lose_shards(struct pool *pool, unsigned slot)
{
    for (unsigned id = 1; id < POOL_LAYOUTS; id++) {
        struct layout *layout = &pool->table.layouts[id];

        layout->lost |= layout->members & SLOT_BIT(slot);
    }
    pool->moves_ticket = ++pool->ticket;
    pool->seats[slot].gap_until = pool_gap_end(pool);
}

bool roster_seat_joiner(struct pool *pool, bool only_replacing)
{
    struct member *member = pool->joiner;
    struct table *table = &pool->table;

    if (!member || member->standing != STANDING_JOINING)
        return false;

    unsigned slot = roster_vacancy(member, pool->live);
    if (slot == NO_SLOT) {
        member_unseat(member, STANDING_AWAY);
        return false;
    }

    struct seat *seat = &pool->seats[slot];
    bool replaces = table->members & SLOT_BIT(slot);
    if ((only_replacing && !replaces) || !backlog_is_idle(seat))
        return false;
    backlog_forget(seat);
    seat->doubt = seat->gap_until = seat->backlog_gap_until = 0;
    seat->durable_flags = 0;
    seat->is_emptied = false;
    if (replaces)
        lose_shards(pool, slot);
    table->members |= SLOT_BIT(slot);
    table->shape.slots = MAX(table->shape.slots, slot + 1);
    table->entries[slot].member = member->label.badge.member;
    table->entries[slot].stamp = (struct stamp){0};
    table->entries[slot].flags = 0;
    if (!replaces)
        strcpy(table->entries[slot].name, member->name);
    pool->joiner = NULL;
    member_seat(member, slot);
    member_go_live(member);
    return true;
}

/* ---- Names, and leaving ---- */

/* A seat is named after its holder. An empty one that had that name gets the
 * holder's old one, so that they stay distinct. */
bool roster_rename(struct pool *pool)
{
    struct entry *entries = pool->table.entries;
    bool changed = false;

    EACH_SLOT(slot, pool->table.members & pool->readable) {
        const char *name = pool->seats[slot].holder->name;

        if (!strcmp(entries[slot].name, name))
            continue;

        unsigned other = roster_find(pool, name);
        if (other != NO_SLOT)
            strcpy(entries[other].name, entries[slot].name);
        strcpy(entries[slot].name, name);
        changed = true;
    }
    return changed;
}

void roster_note_retiring(struct pool *pool)
{
    slot_set set = 0;

    for (size_t i = 0; i < pool->known; i++) {
        const struct member *member = pool->members[i];

        if (!member->is_retiring)
            continue;

        unsigned slot = member->slot != NO_SLOT
                            ? member->slot
                            : roster_find(pool, member->name);
        if (slot != NO_SLOT &&
            (!pool->seats[slot].holder || pool->seats[slot].holder == member))
            set |= SLOT_BIT(slot) & pool->table.members;
    }
    /* They stay until others have joined. */
    if (slots_count(pool->table.members & ~set) <= pool->shape.parity)
        set = 0;
    if (set & ~pool->retiring)
        pool->moves_ticket = ++pool->ticket;
    EACH_SLOT(slot, set ^ pool->retiring)
        pool->seats[slot].is_emptied = false;
    pool->retiring = set;
}

bool roster_drop_emptied(struct pool *pool)
{
    struct table *table = &pool->table;
    slot_set in_layouts = 0;

    for (unsigned id = 1; id < POOL_LAYOUTS; id++)
        in_layouts |= table->layouts[id].members;
    EACH_SLOT(slot, pool->retiring) {
        struct seat *seat = &pool->seats[slot];
        slot_set rest = table->members & ~SLOT_BIT(slot);

        seat->is_emptied &= !(in_layouts & SLOT_BIT(slot));
        if (seat->is_emptied && backlog_is_idle(seat) &&
            slots_count(rest & pool->live) >=
                write_quorum(slots_count(rest), pool->shape.parity)) {
            backlog_forget(seat);
            table->members = rest;
            return true;
        }
    }
    return false;
}
