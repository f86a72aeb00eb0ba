#include "fitness.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "parts.h"

/* As for --format of any service. */
#define END_SIZE (16 * MIB)

static int rank(const struct copy *copy)
{
    switch (copy->state) {
    case COPY_OUTSIDE:
        return 0;
    case COPY_BEHIND:
        return 1;
    case COPY_REBUILDING:
        return 2;
    default:
        return 3;
    }
}

static bool is_same(const struct copy *copy, const struct storm_disk *other)
{
    return other && storm_disk_geometry(other)->size &&
           storm_leg_is_same(copy->disk, other);
}

/* Of two current copies on one LUN, neither can be believed. */
static const char *rival(const struct copy *copy)
{
    struct volume *volume = copy->volume;

    EACH_COPY(other, volume, ~COPY_BIT(copy)) {
        bool wins_tie = other->index < copy->index || copy_is_current(other);

        if (rank(other) + wins_tie > rank(copy) && is_same(copy, other->disk))
            return other->name;
    }
    for (size_t i = 0; i < volume->witness_count; i++)
        if (is_same(copy, volume->witnesses[i].disk))
            return volume->witnesses[i].name;
    return NULL;
}

int fitness_check(const struct copy *copy, uint64_t size, uint32_t block_size,
                  struct storm_error *error)
{
    const struct storm_geometry *geometry = storm_disk_geometry(copy->disk);
    const struct volume *volume = copy->volume;

    if (rival(copy))
        return storm_fail(error, EINVAL, "it is the same LUN as %s",
                          rival(copy));
    if (geometry->size < size)
        return storm_fail(error, ENOSPC,
                          "it is too small: it holds %" PRIu64
                          " bytes, and the volume has %" PRIu64,
                          geometry->size, size);
    if (geometry->block_size > block_size ||
        (volume->is_selective && geometry->block_size != block_size))
        return storm_fail(error, EINVAL,
                          "it has blocks of %u bytes, and the volume of %u",
                          geometry->block_size, block_size);
    if (geometry->flags & STORM_READ_ONLY && !volume_is_read_only(volume))
        return storm_fail(error, EROFS, "it is read-only");
    return 0;
}

struct blank_check {
    struct extent (*next)(const struct copy *copy, uint64_t offset);
    uint64_t budget; /* The bytes that may yet be read. */
    blank_done_fn *done;
    void *context;
};

/* What a member holds in ranges that it has missed, or beyond the volume, may
 * never have been the volume's. */
static struct extent next_unmissed(const struct copy *copy, uint64_t offset)
{
    struct extent run = grains_next(&copy->missed, offset, UINT64_MAX);

    if (run.length && run.offset <= offset) {
        offset = run.offset + run.length;
        run = grains_next(&copy->missed, offset, 1);
    }
    return (struct extent){
        offset, (run.length ? run.offset : copy->volume->size) - offset};
}

static struct extent next_at_an_end(const struct copy *copy, uint64_t offset)
{
    if (offset == END_SIZE)
        offset = MAX(offset, copy_size(copy) - END_SIZE);
    return (struct extent){offset, copy_size(copy) - offset};
}

static void piece_read(void *context, struct copy *copy,
                       const struct storm_io *io, int err);

/* Returns false if nothing is left to read. */
static bool read_piece(struct blank_check *check, struct copy *copy,
                       uint64_t offset)
{
    struct extent next = check->next(copy, offset);
    uint64_t length = MIN(MIN(next.length, check->budget), MIB);

    check->budget -= length;
    if (length)
        part_send(copy, storm_io_new(STORM_READ, next.offset, length, NULL),
                  piece_read, check);
    return length;
}

static void piece_read(void *context, struct copy *copy,
                       const struct storm_io *io, int err)
{
    struct blank_check *check = context;
    int result = err < 0 ? err : all_zero(io->data, io->length);

    if (result > 0 && read_piece(check, copy, io->offset + io->length))
        return;
    check->done(check->context, copy, result);
    free(check);
}

void fitness_check_blank(struct copy *copy, blank_done_fn *done, void *context)
{
    struct blank_check *check = storm_allocate(sizeof *check);

    *check = (struct blank_check){
        .next = copy->state == COPY_OUTSIDE ? next_at_an_end : next_unmissed,
        .budget = 2 * END_SIZE,
        .done = done,
        .context = context,
    };
    read_piece(check, copy, 0);
}
