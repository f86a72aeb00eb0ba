#include "options.h"

#include "naming/naming.h"

#define LONGEST_TIMEOUT 3600
#define MAX_RETIRED POOL_MAX_MEMBERS

_Static_assert(LEG_NAME_SIZE == POOL_NAME_SIZE, "a name must fit a superblock");

const struct storm_option disperse_options[] = {
    {.name = "member",
     .flags = STORM_REPEATABLE,
     .description = "URL[#NAME] of a further member."},
    {.name = "name", .description = "The name of the back end, as a member."},
    {.name = "parity",
     .description = "How many members may be lost; --format takes 0."},
    {.name = "size",
     .description = "The size of the volume; --format takes what fits."},
    {.name = "block-size",
     .description = "The blocks that are scattered: 4K or 8K."},
    {.name = "timeout",
     .fallback = "10",
     .description = "Seconds after which a member that hangs is dropped."},
    {.name = "rebuild-rate",
     .fallback = "64M",
     .description = "Bytes a second that a repair or verify goes through."},
    {.name = "retire",
     .flags = STORM_REPEATABLE,
     .description = "The name of a member that is to be emptied, and leave."},
    STEWARD_OPTIONS,
    {0},
};

static int check_purpose(const struct disperse *disperse,
                         struct storm_error *error)
{
    uint32_t purpose = disperse->run->purpose;

    if (purpose == STORM_TO_CHOOSE)
        return storm_fail(error, EINVAL,
                          "there is no copy to choose; salvage=yes serves what "
                          "can be read");
    if (purpose == STORM_TO_FORMAT &&
        storm_stage_option(disperse->stage, "retire", 0))
        return storm_fail(error, EINVAL, "a new store has no member to retire");
    return 0;
}

int disperse_read_settings(struct disperse *disperse, struct storm_error *error)
{
    const struct storm_stage *stage = disperse->stage;
    struct settings *settings = &disperse->settings;

    *settings = (struct settings){.parity = ANY_PARITY};
    if (storm_stage_number(stage, "parity", 0, POOL_MAX_PARITY,
                           &settings->parity, error) < 0 ||
        steward_init(&disperse->steward, disperse->stage, error) < 0 ||
        storm_stage_number(stage, "block-size", 4 * KIB, 8 * KIB,
                           &settings->block_size, error) < 0 ||
        storm_stage_number(stage, "timeout", 1, LONGEST_TIMEOUT,
                           &settings->timeout_ms, error) < 0 ||
        storm_stage_number(stage, "rebuild-rate", 4 * KIB, UINT64_C(1) << 40,
                           &settings->rebuild_rate, error) < 0)
        return -error->code;
    settings->timeout_ms *= 1000;
    if (settings->block_size % (4 * KIB))
        return storm_fail(error, EINVAL, "block-size must be 4K or 8K");
    return check_purpose(disperse, error);
}

/* ---- Members ---- */

struct named_leg {
    const char *name;
    struct storm_disk *disk;
};

static int add_member(struct storm_stage *stage, const char *text,
                      struct named_leg *legs, size_t count,
                      struct storm_error *error)
{
    struct named_leg *new = &legs[count];

    if (named_leg_add(stage, text, &new->name, &new->disk, error) < 0)
        return -error->code;
    for (const struct named_leg *old = legs; old < new; old++)
        if (named_legs_differ(new->name, new->disk, old->name, old->disk,
                              error) < 0)
            return -error->code;
    return 0;
}

static int read_retired(const struct storm_stage *stage, struct pool *pool,
                        struct storm_error *error)
{
    const char *name;

    if (storm_stage_option(stage, "retire", MAX_RETIRED))
        return storm_fail(error, EINVAL, "at most %d names can be retired",
                          MAX_RETIRED);
    for (size_t i = 0; (name = storm_stage_option(stage, "retire", i)); i++) {
        if (leg_name_check(name, error) < 0)
            return storm_fail(error, error->code, "retire: %s", error->message);
        pool_retire(pool, name);
    }
    return 0;
}

int disperse_read_members(struct disperse *disperse, struct storm_error *error)
{
    struct storm_stage *stage = disperse->stage;
    struct pool *pool = store_pool(disperse->steward.store);
    struct named_leg legs[POOL_MAX_MEMBERS];
    size_t count = 1;
    const char *text;

    if (storm_stage_option(stage, "member", POOL_MAX_MEMBERS - 1))
        return storm_fail(error, EINVAL,
                          "there is room for %d members, the back end included",
                          POOL_MAX_MEMBERS);
    legs->disk = storm_stage_below(stage);
    legs->name = storm_stage_option(stage, "name", 0)
                     ?: storm_leg_state(legs->disk)->url;
    if (leg_name_check(legs->name, error) < 0)
        return -error->code;
    for (; (text = storm_stage_option(stage, "member", count - 1)); count++)
        if (add_member(stage, text, legs, count, error) < 0)
            return storm_fail(error, error->code, "member: %s", error->message);
    for (size_t i = 0; i < count; i++)
        pool_add_leg(pool, legs[i].name, legs[i].disk);
    return read_retired(stage, pool, error);
}
