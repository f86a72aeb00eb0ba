#include "founding.h"

#include <errno.h>
#include <stdlib.h>

#include "fitness.h"
#include "parts.h"

struct founding {
    struct volume *volume;
    unsigned open_checks;
    struct storm_error error; /* The first. */
    outcome_fn *done;
    void *context;
};

static void finish(struct founding *founding, const struct storm_error *error)
{
    founding->done(founding->context, error);
    free(founding);
}

static int blame(const struct copy *copy, struct storm_error *error)
{
    return storm_fail(error, error->code, "%s cannot be a copy: %s", copy->name,
                      error->message);
}

static int require_connected(const struct copy *copy, struct storm_error *error)
{
    if (copy_is_connected(copy))
        return 0;

    int code = storm_leg_state(copy->disk)->trouble.code;
    return storm_fail(error, code ? code : EAGAIN, "cannot reach %s: %s",
                      copy->name, copy_absence(copy));
}

/* ---- Writing the record ---- */

static void forced(void *context, enum records_outcome outcome,
                   const struct storm_error *error)
{
    finish(context, error);
}

static void check_ended(struct founding *founding)
{
    if (--founding->open_checks)
        return;
    if (founding->error.code)
        finish(founding, &founding->error);
    else
        records_force(founding->volume->records, forced, founding);
}

static void first_block_read(void *context, struct copy *copy,
                             const struct storm_io *io, int err)
{
    if (err == 0)
        record_add_landmark(copy->volume->record,
                            landmark_of(0, io->data, io->length));
    check_ended(context);
}

/* Until its first landmark, the one current copy could be blanked unseen. */
static void read_first_block(struct founding *founding, struct copy *chosen)
{
    uint64_t length = MIN(founding->volume->record->size, LANDMARK_MAX_LENGTH);

    founding->open_checks++;
    part_send(chosen, storm_io_new(STORM_READ, 0, length, NULL),
              first_block_read, founding);
}

static void flushed(void *context, struct copy *copy, const struct storm_io *io,
                    int err)
{
    struct founding *founding = context;

    if (err < 0)
        storm_fail(&founding->error, err == -ENOTCONN ? EAGAIN : -err,
                   "cannot flush %s: %s", copy->name,
                   err == -ENOTCONN ? copy_absence(copy) : strerror(-err));
    else if (!founding->volume->is_selective)
        read_first_block(founding, copy);
    check_ended(founding);
}

/* With no intent in the record, what the chosen copy holds must be durable. */
static struct founding *begin(struct copy *chosen, outcome_fn *done,
                              void *context)
{
    struct founding *founding = storm_allocate(sizeof *founding);

    *founding = (struct founding){.volume = chosen->volume,
                                  .open_checks = 1,
                                  .done = done,
                                  .context = context};
    part_send(chosen, storm_io_new(STORM_FLUSH, 0, 0, NULL), flushed, founding);
    return founding;
}

static void draft(struct copy *chosen, uint64_t size, uint32_t block_size,
                  const uint8_t *identity)
{
    struct volume *volume = chosen->volume;
    const struct record *old = records_newest(volume->records);
    struct record record;

    record_init(&record, size, block_size, identity);
    record_add(&record, chosen->name, RECORD_IN_SYNC);
    EACH_COPY(copy, volume, ~COPY_BIT(chosen)) {
        const struct record_copy *was =
            old ? record_find(old, copy->name) : NULL;

        if (!copy->is_retired)
            record_add(&record, copy->name, RECORD_BEHIND)->is_partial =
                volume->is_selective || (was && was->is_partial);
    }
    *volume->record = record;
}

/* ---- --format ---- */

static void blank_checked(void *context, struct copy *copy, int is_blank)
{
    struct founding *founding = context;

    if (is_blank < 0 && !founding->error.code)
        storm_fail(&founding->error, is_blank == -ENOTCONN ? EAGAIN : -is_blank,
                   "cannot read %s: %s", copy->name, strerror(-is_blank));
    else if (!is_blank && !founding->error.code)
        storm_fail(&founding->error, EEXIST,
                   "%s is not blank: its first or last 16 MiB hold data; "
                   "formatting would destroy that, and needs --force",
                   copy->name);
    check_ended(founding);
}

static int check_format(struct volume *volume, struct storm_error *error)
{
    const struct copy *original = &volume->copies[0];
    const struct storm_geometry *geometry = storm_disk_geometry(original->disk);

    if (records_exist(volume->records) && !(volume->run->flags & STORM_FORCED))
        return storm_fail(error, EEXIST,
                          "there are records already; formatting would forget "
                          "which copy is current, and needs --force");
    if (original->is_retired)
        return storm_fail(error, EINVAL,
                          "--format copies the back end, which is retired");
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (copy->is_retired)
            continue;
        if (require_connected(copy, error) < 0)
            return -error->code;
        if (fitness_check(copy, geometry->size, geometry->block_size, error))
            return blame(copy, error);
    }
    return 0;
}

void found_by_format(struct volume *volume, outcome_fn *done, void *context)
{
    struct copy *original = &volume->copies[0];
    const struct storm_geometry *geometry = storm_disk_geometry(original->disk);
    uint32_t flags = volume->run->flags;
    struct storm_error error;

    if (check_format(volume, &error) < 0) {
        done(context, &error);
        return;
    }
    draft(original, geometry->size, geometry->block_size,
          storm_leg_state(original->disk)->identity);

    struct founding *founding = begin(original, done, context);
    EACH_COPY(copy, volume, flags & STORM_FORCED ? 0 : ALL_COPIES) {
        if (copy == original ? flags & STORM_BELOW_DATA_OWNER
                             : !copy->is_retired) {
            founding->open_checks++;
            fitness_check_blank(copy, blank_checked, founding);
        }
    }
}

/* ---- --choose ---- */

static int check_choice(struct volume *volume, const struct copy *chosen,
                        struct storm_error *error)
{
    const char *name = volume->run->choice;
    const struct record *old = records_newest(volume->records);
    const struct record_copy *was = old ? record_find(old, name) : NULL;

    if (!chosen)
        return storm_fail(error, EINVAL,
                          "cannot choose %s: no copy has that name; the back "
                          "end's is %s",
                          name, volume->copies[0].name);
    if (chosen->is_retired)
        return storm_fail(error, EINVAL, "cannot choose %s: it is retired",
                          name);
    if ((was && was->is_partial) || (volume->is_selective && chosen->index))
        return storm_fail(error, EINVAL,
                          "cannot choose %s: it is a partial copy", name);
    return require_connected(chosen, error);
}

/* A replica may be larger than the volume. */
static uint64_t size_of_choice(const struct copy *chosen,
                               const struct record *old)
{
    uint64_t known =
        MAX(copy_size(&chosen->volume->copies[0]), old ? old->size : 0);

    return known ? MIN(known, copy_size(chosen)) : copy_size(chosen);
}

void found_by_choice(struct volume *volume, outcome_fn *done, void *context)
{
    struct copy *chosen = volume_find(volume, volume->run->choice);
    const struct record *old = records_newest(volume->records);
    struct storm_error error;

    if (check_choice(volume, chosen, &error) < 0) {
        done(context, &error);
        return;
    }

    const struct copy *model =
        copy_is_connected(&volume->copies[0]) ? &volume->copies[0] : chosen;
    uint32_t block_size = MAX(storm_disk_geometry(chosen->disk)->block_size,
                              old ? old->block_size : 0);
    uint64_t size = size_of_choice(chosen, old) / block_size * block_size;

    if (fitness_check(chosen, MAX(size, block_size), block_size, &error) < 0) {
        blame(chosen, &error);
        done(context, &error);
        return;
    }
    draft(chosen, size, block_size,
          old ? old->identity : storm_leg_state(model->disk)->identity);
    begin(chosen, done, context);
}
