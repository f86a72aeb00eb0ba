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
    uint64_t size;
    blank_done_fn *done;
    void *context;
};

static void piece_read(void *context, struct copy *copy,
                       const struct storm_io *io, int err);

static void read_piece(struct blank_check *check, struct copy *copy,
                       uint64_t offset)
{
    part_send(
        copy,
        storm_io_new(STORM_READ, offset, MIN(check->size - offset, MIB), NULL),
        piece_read, check);
}

static void piece_read(void *context, struct copy *copy,
                       const struct storm_io *io, int err)
{
    struct blank_check *check = context;
    uint64_t next = io->offset + io->length;
    int result = err < 0 ? err : all_zero(io->data, io->length);

    if (result > 0 && next < check->size) {
        read_piece(check, copy,
                   next == END_SIZE ? MAX(next, check->size - END_SIZE) : next);
        return;
    }
    check->done(check->context, copy, result);
    free(check);
}

void fitness_check_blank(struct copy *copy, blank_done_fn *done, void *context)
{
    struct blank_check *check = storm_allocate(sizeof *check);

    *check = (struct blank_check){copy_size(copy), done, context};
    read_piece(check, copy, 0);
}
