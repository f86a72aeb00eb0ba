#include "founding.h"

#include <inttypes.h>

#include "gathering.h"
#include "keeper.h"
#include "member.h"
#include "survey.h"
#include "takeover.h"

#define RINGS_IN_ALL (12 * MIB)
#define SMALLEST_RING (16 * KIB)
#define FEWEST_ROWS 8

static int check_wanted(const struct pool *pool,
                        const struct pool_shape *wanted,
                        struct storm_error *error)
{
    if ((wanted->block_size != 4096 && wanted->block_size != 8192) ||
        wanted->parity > POOL_MAX_PARITY || wanted->ring_size % 4096 ||
        wanted->ring_size > MAX_RING_SIZE)
        return storm_fail(error, EINVAL, "no store can have that shape");
    if (pool->given <= wanted->parity)
        return storm_fail(error, EINVAL,
                          "parity=%u needs at least %u members, and there are "
                          "%zu",
                          wanted->parity, wanted->parity + 1, pool->given);
    if (wanted->parity && pool->given > POOL_MAX_WIDTH)
        return storm_fail(error, EINVAL,
                          "a store with parity has at most %d members",
                          POOL_MAX_WIDTH);
    return 0;
}

/* ---- Whether the members will do ---- */

static int fail_with(const struct member *member, const char *what, int err,
                     struct storm_error *error)
{
    return storm_fail(error, err == -ENOTCONN ? EAGAIN : -err,
                      "cannot %s %s: %s", what, member->name,
                      err == -ENOTCONN ? member_trouble(member)
                                       : strerror(-err));
}

static int fail_as_twin(const struct member *member, const struct member *other,
                        struct storm_error *error)
{
    return storm_fail(error, EINVAL, "%.200s is the same LUN as %.200s",
                      member->name, other->name);
}

static int check_member(const struct member *member, struct storm_error *error)
{
    if (member->standing != STANDING_SURVEYED) {
        gather_blame(member, error);
        return storm_fail(error, error->code, "cannot reach %s",
                          error->message);
    }
    if (member_geometry(member)->flags & STORM_READ_ONLY)
        return storm_fail(error, EROFS, "%s is read-only", member->name);
    EACH_MEMBER(other, member->pool) {
        if (other == member)
            break;
        if (storm_leg_is_same(member->disk, other->disk))
            return fail_as_twin(member, other, error);
    }
    return 0;
}

static bool holds_store(const struct member *member)
{
    const struct survey *survey = &member->survey;

    return member->is_leg && survey->has_badge &&
           !(survey->has_label && label_is_void(&survey->label));
}

bool pool_is_unused(const struct pool *pool)
{
    const struct badge *first = &pool->members[0]->survey.label.badge;

    for (size_t i = 0; i < pool->given; i++) {
        const struct survey *survey = &pool->members[i]->survey;

        if (!survey->has_label || !survey->label.claim.is_founding ||
            memcmp(survey->label.badge.store, first->store, POOL_ID_SIZE))
            return false;
    }
    return true;
}

static int check_for_store(const struct pool *pool, struct storm_error *error)
{
    const struct member *found = NULL;

    EACH_MEMBER(member, pool)
        found = found ?: holds_store(member) ? member : NULL;
    if (!found)
        return 0;
    return storm_fail(error, pool_is_unused(pool) ? EALREADY : EEXIST,
                      "%s is not blank: it is a member of a store; formatting "
                      "would destroy that, and needs --force",
                      found->name);
}

static int check_blank(struct member *member, struct storm_error *error)
{
    int is_blank = !member->is_leg || member->survey.has_label
                       ? 1
                       : survey_is_blank(member);

    if (is_blank < 0)
        return fail_with(member, "read", is_blank, error);
    if (!is_blank)
        return storm_fail(error, EEXIST,
                          "%s is not blank: its first or last 16 MiB hold "
                          "data; formatting would destroy that, and needs "
                          "--force",
                          member->name);
    return 0;
}

/* ---- The first table ---- */

static int draw_shape(const struct pool *pool, const struct pool_shape *wanted,
                      struct pool_shape *shape, struct storm_error *error)
{
    const struct member *smallest = pool->members[0];

    *shape = (struct pool_shape){.block_size = wanted->block_size,
                                 .parity = wanted->parity,
                                 .slots = pool->given};
    EACH_MEMBER(member, pool) {
        const struct storm_geometry *geometry = member_geometry(member);

        shape->sector_size = MAX(shape->sector_size, geometry->block_size);
        if (geometry->size < member_geometry(smallest)->size)
            smallest = member;
    }

    uint64_t size = member_geometry(smallest)->size;
    uint64_t ring = MIN(RINGS_IN_ALL / pool->given, size / 8) / 4096 * 4096;
    shape->ring_size = wanted->ring_size ?: MAX(ring, SMALLEST_RING);
    shape->rows = rows_within(shape, size);
    if (shape->rows < FEWEST_ROWS)
        return storm_fail(error, ENOSPC,
                          "%s is too small for a store: it holds %" PRIu64
                          " bytes",
                          smallest->name, size);
    fill_at_random(shape->id, sizeof shape->id);
    if (pool->members[0]->is_leg)
        memcpy(shape->identity,
               storm_leg_state(pool->members[0]->disk)->identity,
               sizeof shape->identity);
    return 0;
}

static int label_member(struct member *member, struct entry *entry,
                        struct storm_error *error)
{
    struct pool *pool = member->pool;
    struct label label = {.claim = pool->claim};

    memcpy(label.badge.store, pool->table.shape.id, POOL_ID_SIZE);
    while (!label.badge.member)
        fill_at_random(&label.badge.member, sizeof label.badge.member);
    *entry = (struct entry){.member = label.badge.member};
    strcpy(entry->name, member->name);
    survey_forget(&member->survey);
    member->label = label;

    int err = member->is_leg ? survey_write_label(member, &label) : 0;
    return err < 0 ? fail_with(member, "write to", err, error) : 0;
}

/* One file behind two targets has two names, but keeps only the last label. */
static int check_label(struct member *member, struct storm_error *error)
{
    struct label found = member->label;
    int err = member->is_leg ? survey_label(member, &found) : 0;

    if (err < 0)
        return fail_with(member, "read the label back from", err, error);
    EACH_MEMBER(other, member->pool) {
        if (other != member && badge_is_same(&found.badge, &other->label.badge))
            return fail_as_twin(member, other, error);
    }
    return 0;
}

static int label_members(struct pool *pool, struct storm_error *error)
{
    bool displaces = false;

    pool->claim.is_founding = true;
    while (!pool->claim.nonce)
        fill_at_random(&pool->claim.nonce, sizeof pool->claim.nonce);
    for (size_t slot = 0; slot < pool->given; slot++) {
        struct member *member = pool->members[slot];

        displaces |= holds_store(member);
        pool->table.members |= SLOT_BIT(slot);
        if (label_member(member, &pool->table.entries[slot], error) < 0)
            return -error->code;
    }
    /* A relay may still be writing to the old store. */
    if (displaces)
        fiber_sleep(LEASE_MS);
    EACH_MEMBER(member, pool) {
        if (check_label(member, error) < 0)
            return -error->code;
    }
    return 0;
}

static int check_members(struct pool *pool, bool is_forced,
                         struct storm_error *error)
{
    EACH_MEMBER(member, pool) {
        if (check_member(member, error) < 0)
            return -error->code;
    }
    if (is_forced)
        return 0;
    if (check_for_store(pool, error) < 0)
        return -error->code;
    EACH_MEMBER(member, pool) {
        if (check_blank(member, error) < 0)
            return -error->code;
    }
    return 0;
}

int found_pool(struct pool *pool, const struct pool_shape *wanted,
               bool is_forced, struct storm_error *error)
{
    struct table *table = &pool->table;

    if (check_wanted(pool, wanted, error) < 0)
        return -error->code;
    gather_members(pool, true);
    if (check_members(pool, is_forced, error) < 0 ||
        draw_shape(pool, wanted, &table->shape, error) < 0 ||
        label_members(pool, error) < 0)
        return -error->code;

    pool->has_table = pool->was_clean = true;
    pool->published_layout = 1;
    table->layouts[1].members = wanted->parity ? table->members : 0;
    keeper_adopt(pool);
    EACH_SLOT(slot, table->members) {
        if (pool->members[slot]->standing == STANDING_SURVEYED)
            member_seat(pool->members[slot], slot);
    }
    takeover_await_members(pool);
    EACH_MEMBER(member, pool) {
        if (member->standing != STANDING_LIVE)
            return gather_blame(member, error);
    }
    return takeover_finish(pool, error);
}
