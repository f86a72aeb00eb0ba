/* A store never overwrites in place, so zeroes written through it erase
 * nothing. This overwrites all that it ever wrote, the labels last. */
#include <isa-l/mem_routines.h>

#include "member.h"
#include "survey.h"

struct erasure {
    struct member *member;
    struct errands *errands;
    int err;
};

/* Returns 1 if there was data, 0 if not, or an error. */
static int erase_piece(struct member *member, uint64_t offset, size_t length,
                       uint8_t *piece)
{
    int err = member_do(member, STORM_READ, offset, length, piece);

    if (err == 0 && !isal_zero_detect(piece, length))
        return 0;
    memset(piece, 0, length);
    return member_do(member, STORM_WRITE, offset, length, piece) ?: 1;
}

/* Rows may have been written since the superblock said how many there were. So
 * it goes on until a long stretch is blank, and ends with the member's tail. */
static int erase_contents(struct member *member, uint8_t *piece)
{
    const struct storm_geometry *geometry = member_geometry(member);
    uint64_t size = geometry->size;
    uint64_t end = member->label.erase_end + BLANK_END_SIZE;

    for (uint64_t at = LABEL_SIZE; at < size; at += MIB) {
        if (at >= end)
            at = MAX(at, excess(size, BLANK_END_SIZE));

        int result = erase_piece(member, at, MIN(size - at, MIB), piece);
        if (result < 0)
            return result;
        if (result > 0)
            end = MAX(end, at + MIB + BLANK_END_SIZE);
    }
    return 0;
}

static void erase_member(void *context)
{
    struct erasure *erasure = context;
    struct member *member = erasure->member;
    uint8_t *piece = storm_allocate(MIB);

    erasure->err = erase_contents(member, piece);
    if (!erasure->err)
        erasure->err = MIN(erase_piece(member, 0, LABEL_SIZE, piece), 0);
    free(piece);
    errand_done(erasure->errands, 0);
}

static bool is_to_erase(const struct member *member)
{
    const struct pool *pool = member->pool;
    const struct survey *survey = &member->survey;

    if (member->standing == STANDING_AWAY || !survey->has_badge)
        return false;
    if (!pool->has_table)
        return label_is_void(&survey->label);
    return !memcmp(survey->label.badge.store, pool->shape.id, POOL_ID_SIZE);
}

static bool may_be_left(const struct member *member)
{
    return member->is_retiring ||
           (member->standing != STANDING_AWAY && member->survey.is_empty);
}

static int fail_to_reach(const char *name, const struct member *member,
                         struct storm_error *error)
{
    return storm_fail(error, member && member->disk ? EAGAIN : EIO,
                      "an erase must reach every member that retire= does not "
                      "name, and misses %.100s: %.200s",
                      name,
                      member ? member_trouble(member) : "it is not given");
}

int pool_check_erase(const struct pool *pool, struct storm_error *error)
{
    EACH_SLOT(slot, pool->table.members & ~pool->readable) {
        const char *name = pool->table.entries[slot].name;
        const struct member *member = pool_find(pool, name);

        if (!member || !may_be_left(member))
            return fail_to_reach(name, member, error);
    }
    EACH_MEMBER(member, pool) {
        if (pool->has_table || is_to_erase(member) || may_be_left(member))
            continue;
        if (member->standing == STANDING_AWAY)
            return fail_to_reach(member->name, member, error);
        return storm_fail(error, EEXIST,
                          "nothing was erased: %s holds no store",
                          member->name);
    }
    return 0;
}

static int fail_to_erase(const struct member *member, int err,
                         struct storm_error *error)
{
    return storm_fail(error, err == -ENOTCONN ? EAGAIN : -err,
                      "cannot erase %s: %s", member->name, strerror(-err));
}

/* The new claim stops a relay that still serves. */
static int void_label(struct member *member, struct storm_error *error)
{
    const struct pool *pool = member->pool;
    struct label label = member->survey.label;
    uint64_t end = pool->has_table
                       ? row_offset(&pool->shape, pool->table.rows_written)
                       : RING_OFFSET;

    label.claim.term = MAX(pool->highest_term, pool->claim.term) + 1;
    label.erase_end = MAX(label.erase_end, end);

    int err = survey_write_label(member, &label);
    return err < 0 ? fail_to_erase(member, err, error) : 0;
}

int pool_erase(struct pool *pool, struct storm_error *error)
{
    struct erasure erasures[POOL_MAX_MEMBERS];
    struct errands errands = {0};
    size_t count = 0;

    pool->is_erasing = true;
    while (pool->fibers)
        pool_wait(pool, NEVER);
    if (pool_check_erase(pool, error) < 0)
        return -error->code;
    EACH_MEMBER(member, pool) {
        if (member->slot != NO_SLOT)
            member->survey.label = member->label;
        if (member->slot != NO_SLOT || is_to_erase(member))
            erasures[count++] = (struct erasure){member, &errands, 0};
    }
    for (size_t i = 0; i < count; i++)
        if (void_label(erasures[i].member, error) < 0)
            return -error->code;
    if (pool->has_table && !pool->was_clean && !pool->term)
        fiber_sleep(LEASE_MS);
    for (size_t i = 0; i < count; i++) {
        errand_begin(&errands);
        fiber_start(erase_member, &erasures[i]);
    }
    errands_wait(&errands);
    for (size_t i = 0; i < count; i++)
        if (erasures[i].err < 0)
            return fail_to_erase(erasures[i].member, erasures[i].err, error);
    return 0;
}
