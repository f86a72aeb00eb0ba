#include "options.h"

#include <errno.h>

#include "naming/naming.h"

#define LONGEST_TIMEOUT 3600
#define MAX_RETIRED 64

_Static_assert(LEG_NAME_SIZE == RECORD_NAME_SIZE, "a name must fit a record");

const struct storm_option replicate_options[] = {
    {.name = "replica",
     .flags = STORM_REPEATABLE,
     .description = "URL[#NAME] of a further copy."},
    {.name = "name", .description = "The name of the back end's copy."},
    {.name = "state", .description = "The file that holds the records."},
    {.name = "witness",
     .flags = STORM_REPEATABLE,
     .description = "URL[#NAME] of a small volume that holds the records."},
    {.name = "timeout",
     .fallback = "10",
     .description = "Seconds after which a copy that hangs is dropped."},
    {.name = "rebuild-rate",
     .fallback = "64M",
     .description = "Bytes a second that a repair or verify goes through."},
    {.name = "only",
     .flags = STORM_REPEATABLE,
     .description = "A path or glob of files; replicas get just those."},
    {.name = "retire",
     .flags = STORM_REPEATABLE,
     .description = "The name of a copy or witness that is to leave."},
    {0},
};

static const char *option(const struct volume *volume, const char *name,
                          size_t index)
{
    return storm_stage_option(volume->stage, name, index);
}

static int check_member(struct volume *volume, const char *name,
                        const struct storm_disk *disk,
                        struct storm_error *error)
{
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (named_legs_differ(name, disk, copy->name, copy->disk, error) < 0)
            return -error->code;
    }
    for (size_t i = 0; i < volume->witness_count; i++) {
        const struct witness *witness = &volume->witnesses[i];

        if (named_legs_differ(name, disk, witness->name, witness->disk, error) <
            0)
            return -error->code;
    }
    return 0;
}

static int add_leg(struct volume *volume, const char *text, const char **name,
                   struct storm_disk **disk, struct storm_error *error)
{
    if (named_leg_add(volume->stage, text, name, disk, error) < 0)
        return -error->code;
    return check_member(volume, *name, *disk, error);
}

static int read_copies(struct volume *volume, struct storm_error *error)
{
    struct storm_disk *disk = storm_stage_below(volume->stage);
    const char *text, *name = option(volume, "name", 0);

    if (!name)
        name = storm_leg_state(disk)->url;
    if (leg_name_check(name, error) < 0)
        return -error->code;
    volume_add_copy(volume, name, disk);
    if (option(volume, "replica", RECORD_COPIES - 1))
        return storm_fail(error, EINVAL, "there is room for %d replicas",
                          RECORD_COPIES - 1);
    for (size_t i = 0; (text = option(volume, "replica", i)); i++) {
        if (add_leg(volume, text, &name, &disk, error) < 0)
            return storm_fail(error, error->code, "replica: %s",
                              error->message);
        volume_add_copy(volume, name, disk);
    }
    return 0;
}

static int read_witnesses(struct volume *volume, struct storm_error *error)
{
    const char *text, *name;

    volume->state_path = option(volume, "state", 0);
    if (!volume->state_path == !option(volume, "witness", 0))
        return storm_fail(error, EINVAL,
                          "the records need one home: give either state=PATH "
                          "or witness=URL");
    if (volume->state_path && !*volume->state_path)
        return storm_fail(error, EINVAL, "state needs a path");
    if (option(volume, "witness", RECORD_WITNESSES))
        return storm_fail(error, EINVAL, "there is room for %d witnesses",
                          RECORD_WITNESSES);
    for (size_t i = 0; (text = option(volume, "witness", i)); i++) {
        struct witness *witness = &volume->witnesses[i];

        if (add_leg(volume, text, &name, &witness->disk, error) < 0)
            return storm_fail(error, error->code, "witness: %s",
                              error->message);
        strcpy(witness->name, name);
        volume->witness_count++;
    }
    return 0;
}

static int check_retired(struct volume *volume, struct storm_error *error)
{
    const char *name;

    if (option(volume, "retire", MAX_RETIRED))
        return storm_fail(error, EINVAL, "at most %d names can be retired",
                          MAX_RETIRED);
    for (size_t i = 0; (name = option(volume, "retire", i)); i++)
        if (leg_name_check(name, error) < 0)
            return storm_fail(error, error->code, "retire: %s", error->message);
    return 0;
}

static int check_selective(struct volume *volume, struct storm_error *error)
{
    volume->is_selective = option(volume, "only", 0);
    if (volume->is_selective && volume->run->flags & STORM_BELOW_TRANSFORM)
        return storm_fail(error, EINVAL,
                          "only= needs plaintext, so it cannot come after a "
                          "service that transforms data");
    if (volume->is_selective && volume->run->purpose == STORM_TO_ERASE)
        return storm_fail(error, EINVAL,
                          "an erase must reach every copy; leave out only=");
    if (volume->is_selective && volume->copies[0].is_retired)
        return storm_fail(error, EINVAL,
                          "with only=, the back end is the one full copy, and "
                          "cannot be retired");
    return 0;
}

int options_read(struct volume *volume, struct storm_error *error)
{
    if (storm_stage_number(volume->stage, "timeout", 1, LONGEST_TIMEOUT,
                           &volume->timeout_ms, error) < 0 ||
        storm_stage_number(volume->stage, "rebuild-rate", 4 * KIB,
                           UINT64_C(1) << 40, &volume->pace.rate, error) < 0 ||
        check_retired(volume, error) < 0 || read_copies(volume, error) < 0 ||
        read_witnesses(volume, error) < 0 || check_selective(volume, error) < 0)
        return -error->code;
    volume->timeout_ms *= 1000;
    return 0;
}
