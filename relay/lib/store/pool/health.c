#include "health.h"

#include "member.h"

/* ---- Whether it can write ---- */

/* The seats that may be live soon. *refusal is the error of one that won't. */
static slot_set hopeful_seats(const struct pool *pool, int *refusal)
{
    slot_set hopeful = pool_awaits_member(pool) ? ~pool->readable : 0;

    EACH_SLOT(slot, pool->readable) {
        if (pool->seats[slot].refusal)
            *refusal = pool->seats[slot].refusal;
        else
            hopeful |= SLOT_BIT(slot);
    }
    return hopeful;
}

static const char *first_trouble(const struct pool *pool, const char **name)
{
    slot_set serving = pool->claim.nonce ? pool->live : pool->readable;

    EACH_SLOT(slot, pool->table.members & ~serving) {
        const struct member *member =
            pool->seats[slot].holder
                ?: pool_find(pool, pool->table.entries[slot].name);

        *name = pool->table.entries[slot].name;
        if (member)
            return member_trouble(member);
    }
    return NULL;
}

static int explain_stall(const struct pool *pool, int code,
                         struct storm_error *why)
{
    const char *name = "", *trouble = first_trouble(pool, &name);
    unsigned members = slots_count(pool->table.members);

    if (!trouble)
        return storm_fail(
            why, code, "%s",
            pool->was_clean || pool->is_claimed
                ? "the store is being taken over"
                : "the members could not be written at the start, "
                  "after an unclean stop; restart the relay");
    return storm_fail(
        why, code, "writes need %u of the %u members; %.100s: %.250s",
        write_quorum(members, pool->shape.parity), members, name, trouble);
}

int pool_condition(const struct pool *pool, struct storm_error *why)
{
    struct storm_error ignored;
    bool has_quorum = pool_is_quorum(pool, pool->live);
    int refusal = -EIO;

    if (*pool->fenced)
        return storm_fail(why ?: &ignored, ESTALE, "%s", pool->fenced);
    if (pool->is_read_only || !pool->is_running)
        return storm_fail(why ?: &ignored, EROFS, "the store is read-only");
    if (has_quorum && pool->term)
        return 0;

    bool may_wait =
        has_quorum || ((pool->was_clean || pool->is_claimed) &&
                       storm_now() < pool->stalled_at + pool_patience(pool));
    bool may_help = pool_is_quorum(pool, hopeful_seats(pool, &refusal));
    int code = may_wait && may_help ? EAGAIN
               : refusal == -ENOSPC ? ENOSPC
                                    : EIO;

    return why ? explain_stall(pool, code, why) : -code;
}

/* ---- Members ---- */

static bool has_lost_shards(const struct pool *pool, unsigned slot)
{
    for (unsigned id = 1; id < POOL_LAYOUTS; id++)
        if (pool->table.layouts[id].lost & SLOT_BIT(slot))
            return true;
    return false;
}

static bool is_listed(const struct member *member)
{
    const struct pool *pool = member->pool;

    if (member->slot != NO_SLOT)
        return true;
    EACH_SLOT(slot,
              (pool->table.members | pool->durable.members) & ~pool->readable) {
        if (!strcmp(pool->table.entries[slot].name, member->name))
            return true;
    }
    return false;
}

/* What the next opener may find: the superblock under way counts too. */
static uint32_t recorded_flags(const struct member *member)
{
    const struct pool *pool = member->pool;

    return pool->seats[member->slot].durable_flags |
           pool->table.entries[member->slot].flags;
}

static bool is_serving(const struct member *member)
{
    return member->standing == STANDING_LIVE ||
           (member->standing == STANDING_READABLE && !member->pool->term);
}

static enum member_state state_of(const struct member *member,
                                  const char **reason)
{
    const struct pool *pool = member->pool;

    *reason = "";
    if (member->is_retiring && !is_listed(member))
        return MEMBER_RETIRED;
    if (!is_serving(member)) {
        *reason = member_trouble(member);
        return MEMBER_FAILED;
    }

    const struct seat *seat = &pool->seats[member->slot];
    if (has_lost_shards(pool, member->slot))
        *reason = "it replaces a member that was lost";
    else if (seat->doubt)
        *reason = "some of its blocks may be missing or damaged";
    else if ((seat_flags(seat) | recorded_flags(member)) & ENTRY_RING_GAP)
        *reason = "its part of the journal may be incomplete";
    return **reason ? MEMBER_REBUILDING : MEMBER_IN_SYNC;
}

static void describe(const struct member *member, struct member_status *status)
{
    *status = (struct member_status){
        .name = member->name,
        .url = member->is_leg ? storm_leg_state(member->disk)->url : "",
        .slot = member->slot == NO_SLOT ? -1 : (int)member->slot,
        .is_connected = member_is_connected(member),
        .is_retiring = member->is_retiring,
        .size = member->disk ? member_geometry(member)->size : 0,
        .reads = member->reads,
        .writes = member->writes,
        .damaged_blocks = member->damaged_blocks,
    };
    status->state = state_of(member, &status->reason);
}

/* A name that only the superblock had is gone once another has its seat. */
static bool is_shown(const struct member *member)
{
    return member->disk || member->is_retiring || is_listed(member);
}

bool pool_member(const struct pool *pool, size_t index,
                 struct member_status *status)
{
    for (size_t i = 0; i < pool->known; i++) {
        if (is_shown(pool->members[i]) && index-- == 0) {
            describe(pool->members[i], status);
            return true;
        }
    }
    return false;
}

/* ---- Telling ---- */

/* It is about to be admitted, or refused. */
static bool is_in_between(const struct member *member)
{
    switch (member->standing) {
    case STANDING_SURVEYED:
    case STANDING_STRANGER:
    case STANDING_JOINING:
        return true;
    case STANDING_CANDIDATE:
        return !*member->reason;
    case STANDING_READABLE:
        return member->pool->term && !*member->reason;
    case STANDING_LIVE: /* The next superblock says that it lacks nothing. */
        return member->is_announced &&
               !seat_flags(&member->pool->seats[member->slot]) &&
               recorded_flags(member);
    default:
        return false;
    }
}

/* Then its reason is news. Why it cannot be reached changes too often. */
static bool is_turned_down(const struct member *member)
{
    return member->standing == STANDING_REFUSED ||
           member->standing == STANDING_CANDIDATE;
}

static void announce(struct member *member)
{
    const struct pool_config *config = &member->pool->config;
    struct member_status status;

    if (!is_shown(member) || is_in_between(member))
        return;
    describe(member, &status);

    uint64_t reason = status.state != MEMBER_FAILED ? 0
                      : is_turned_down(member)
                          ? pool_seal(status.reason, strlen(status.reason))
                          : member->announced_reason;
    if (member->is_announced && status.state == member->announced &&
        reason == member->announced_reason)
        return;
    member->is_announced = true;
    member->announced = status.state;
    member->announced_reason = reason;
    config->member_changed(config->context, &status);
}

void health_advance(struct pool *pool)
{
    if (!pool->is_open || pool->is_erasing)
        return;
    for (size_t i = 0; i < pool->known; i++)
        if (pool->config.member_changed && !pool->is_claiming)
            announce(pool->members[i]);

    struct pool_chores chores = pool_chores(pool);
    uint64_t facts[] = {
        pool_condition(pool, NULL), pool->term,         pool->durable.layout,
        pool->durable.takers,       pool->shape.rows,   pool->shape.members,
        chores.wants_moves,         chores.wants_scrub, pool->changes,
        pool->moves_ticket,
    };

    _Static_assert(sizeof facts == sizeof pool->told, "one place for each");
    if (memcmp(facts, pool->told, sizeof facts) && pool->config.changed) {
        memcpy(pool->told, facts, sizeof facts);
        pool->config.changed(pool->config.context);
    }
}

int pool_rebuild(struct pool *pool, const char *name, struct storm_error *error)
{
    struct member *member = pool_find(pool, name);

    if (!member || !member->disk)
        return storm_fail(error, ENOENT, "no member is named \"%.255s\"", name);
    if (member->is_retiring)
        return storm_fail(error, EINVAL, "%s is to be retired", name);
    if (pool->is_read_only || *pool->fenced)
        return pool_condition(pool, error);
    if (!member_is_connected(member))
        return storm_fail(error, EAGAIN, "cannot reach %.100s: %.300s", name,
                          member_trouble(member));
    member->failures = 0;
    member->retry_at = 0;
    if (member->slot != NO_SLOT) {
        seat_doubt(&pool->seats[member->slot]);
    } else if (member != pool->joiner) {
        member->may_overwrite = true;
        member_unseat(member, STANDING_AWAY);
    }
    return 0;
}
