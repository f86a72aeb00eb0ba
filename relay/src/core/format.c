#include "core/format.h"

#include <blkid.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/error.h"
#include "core/util.h"

/* A volume is blank when this much at each end is zero. Every signature that
 * libblkid knows lies there. */
#define END_SIZE (16 * MIB)
#define PIECE_SIZE (1 * MIB)

/* The text is a stored format: later releases must recognise it. */
static const char marker[4096] =
    "StorM marker 1: a format or erase was cut short; no data is here.\n";

enum content {
    BLANK,
    MARKED,
    DATA,
};

struct survey {
    enum content content;
    char signature[32]; /* Such as "ext4"; empty if there is none. */
};

static uint64_t head_end(const struct storm_disk *disk)
{
    return MIN(disk->geometry.size, END_SIZE);
}

static uint64_t tail_start(const struct storm_disk *disk)
{
    return MAX(disk->geometry.size - head_end(disk), head_end(disk));
}

/* Looks at a range, and copies what is not zero to the same place in copy. */
static int survey_range(struct storm_disk *disk, uint64_t offset, uint64_t end,
                        int copy, struct survey *survey,
                        struct storm_error *error)
{
    uint8_t *piece = storm_allocate(PIECE_SIZE);
    int err = 0;

    for (; offset < end && !err && survey->content != MARKED;
         offset += PIECE_SIZE) {
        size_t length = MIN(end - offset, PIECE_SIZE);

        err = storm_disk_read(disk, offset, piece, length, error);
        if (err < 0 || is_zero(piece, length))
            continue;
        survey->content = offset == 0 && !memcmp(piece, marker, sizeof marker)
                              ? MARKED
                              : DATA;
        if (pwrite(copy, piece, length, offset) < 0)
            err = fail_errno(error, "cannot examine the volume");
    }
    free(piece);
    return err;
}

static void name_signature(int copy, struct survey *survey)
{
    blkid_probe probe = must(blkid_new_probe());
    const char *name;

    blkid_probe_enable_partitions(probe, true);
    if (blkid_probe_set_device(probe, copy, 0, 0) == 0 &&
        blkid_do_fullprobe(probe) == 0 &&
        (blkid_probe_lookup_value(probe, "TYPE", &name, NULL) == 0 ||
         blkid_probe_lookup_value(probe, "PTTYPE", &name, NULL) == 0))
        snprintf(survey->signature, sizeof survey->signature, "%s", name);
    blkid_free_probe(probe);
}

static int survey_volume(struct storm_disk *disk, struct survey *survey,
                         struct storm_error *error)
{
    uint64_t size = disk->geometry.size;

    *survey = (struct survey){.content = BLANK};
    if (disk->geometry.flags & STORM_READ_ONLY)
        return storm_fail(error, EROFS, "the volume is read-only");
    if (size < sizeof marker)
        return storm_fail(error, ENOSPC, "the volume is too small");

    int copy = memfd_create("survey", MFD_CLOEXEC);
    int err = copy < 0 || ftruncate(copy, size) < 0
                  ? fail_errno(error, "cannot examine the volume")
                  : survey_range(disk, 0, head_end(disk), copy, survey, error);
    if (!err)
        err = survey_range(disk, tail_start(disk), size, copy, survey, error);
    if (!err && survey->content == DATA)
        name_signature(copy, survey);
    close(copy);
    return err;
}

static int mark(struct storm_disk *disk, struct storm_error *error)
{
    if (storm_disk_write(disk, 0, marker, sizeof marker, error) < 0)
        return -error->code;
    return storm_disk_flush(disk, error);
}

/* Leaves the volume blank but for the marker, which is the first to come. */
static int clear(struct storm_disk *disk, struct storm_error *error)
{
    uint64_t tail = tail_start(disk);

    if (mark(disk, error) < 0 ||
        storm_disk_zero(disk, sizeof marker, head_end(disk) - sizeof marker,
                        error) < 0 ||
        storm_disk_zero(disk, tail, disk->geometry.size - tail, error) < 0)
        return -error->code;
    return storm_disk_flush(disk, error);
}

static int unmark(struct storm_disk *disk, struct storm_error *error)
{
    if (storm_disk_zero(disk, 0, sizeof marker, error) < 0)
        return -error->code;
    return storm_disk_flush(disk, error);
}

static int wipe(struct storm_disk *disk, struct storm_error *error)
{
    return clear(disk, error) < 0 ? -error->code : unmark(disk, error);
}

static int refuse_data(const struct survey *survey, struct storm_error *error)
{
    if (*survey->signature)
        storm_fail(error, EEXIST, "it has the signature of %s",
                   survey->signature);
    else
        storm_fail(error, EEXIST, "its first or last 16 MiB hold data");
    return storm_fail(error, EEXIST,
                      "the volume is not blank: %s; formatting would destroy "
                      "that, and needs --force",
                      error->message);
}

/* Returns 1, 0 or an error. */
static int is_marked(struct storm_disk *disk, struct storm_error *error)
{
    char first[sizeof marker] = "";

    if (disk->geometry.size >= sizeof first &&
        storm_disk_read(disk, 0, first, sizeof first, error) < 0)
        return -error->code;
    return !memcmp(first, marker, sizeof marker);
}

int open_volume(struct stack *stack, struct storm_error *error)
{
    int marked =
        stack_owns_data(stack) ? is_marked(stack_floor(stack), error) : 0;

    if (marked < 0)
        return marked;
    if (marked)
        return storm_fail(
            error, ENODATA,
            "a --format or --erase of the volume was cut short; run it again");
    return stack_open(stack, false, error);
}

/* The disk on which a built-in format would replace the marker while one above
 * it has yet to be made, or NULL. A plugin may share the first block. */
static struct storm_disk *find_early_head(struct stack *stack)
{
    const struct storm_stage *lowest = NULL;
    unsigned formats = 0;

    for (size_t i = 0; i < stack->count; i++) {
        const struct storm_stage *stage = &stack->stages[i];

        if (stage->service.traits & STORM_KEEPS_FORMAT &&
            !stage->service.assemble) {
            lowest = stage;
            formats++;
        }
    }
    return formats > 1 && lowest->is_built_in && lowest->service.format
               ? lowest->below
               : NULL;
}

/* The marker stays until the last of them is whole. */
static int lay_formats(struct stack *stack, struct storm_error *error)
{
    struct storm_disk *early = find_early_head(stack);
    uint8_t head[DISK_HEAD_SIZE] = {0};

    if (!early)
        return stack_open(stack, true, error);
    early->held_head = head;

    int err = stack_open(stack, true, error)
                  ?: storm_disk_flush(stack_top(stack), error);
    early->held_head = NULL;
    if (err < 0 || storm_disk_write(early, 0, head, sizeof head, error) < 0)
        return -error->code;
    return storm_disk_flush(early, error);
}

int format_volume(struct stack *stack, bool force, struct storm_error *error)
{
    struct storm_disk *volume = stack_floor(stack);
    struct storm_error ignored;
    struct survey survey;

    if (!stack_owns_data(stack)) {
        if (!stack_base(stack) && !stack_has_log(stack))
            log_line("nothing to format: no --service keeps a format on disk");
        return stack_open(stack, false, error);
    }
    if (survey_volume(volume, &survey, error) < 0)
        return -error->code;
    if (survey.content == DATA && !force)
        return refuse_data(&survey, error);
    if ((survey.content == BLANK ? mark : clear)(volume, error) < 0)
        return -error->code;
    if (lay_formats(stack, error) < 0) {
        if (error->code != ETIMEDOUT)
            wipe(volume, &ignored);
        return -error->code;
    }
    if (storm_disk_flush(stack_top(stack), error) < 0)
        return -error->code;

    /* The services may keep nothing in the first block, or nothing at all. */
    int marked = is_marked(volume, error);
    return marked > 0 ? unmark(volume, error) : marked;
}

int erase_volume(struct stack *stack, struct storm_error *error)
{
    struct storm_disk *volume = stack_floor(stack);
    struct survey survey;

    if (!stack_owns_data(stack) && !stack_base_owns_data(stack))
        return storm_fail(
            error, EINVAL,
            "nothing was erased: no --service keeps a format on disk");
    if (survey_volume(volume, &survey, error) < 0 ||
        (survey.content == DATA && stack_open(stack, false, error) < 0))
        return -error->code;
    /* What a base reads as blank need not be so on each of its legs. */
    if ((survey.content != BLANK || stack_base(stack)) &&
        wipe(volume, error) < 0)
        return -error->code;
    for (size_t i = 0; i < stack->count; i++)
        if (stage_erase(&stack->stages[i], error) < 0)
            return -error->code;
    return 0;
}
