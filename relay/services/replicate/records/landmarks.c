#include "landmarks.h"

#include <isa-l/mem_routines.h>
#include <stdlib.h>

struct check {
    struct storm_disk *copy;
    struct storm_timer *start;
    size_t left;
    struct landmark landmarks[RECORD_LANDMARKS];
    bool has_data;
    struct landmarks_result result;
    landmarks_done_fn *done;
    void *context;
};

static void read_next(void *context);

static void finish(struct check *check)
{
    if (check->result.verdict == LANDMARKS_DIFFER && !check->has_data)
        check->result.verdict = LANDMARKS_BLANK;
    storm_timer_free(check->start);
    check->done(check->context, &check->result);
    free(check);
}

static void note_difference(struct check *check, uint64_t offset)
{
    if (check->result.verdict == LANDMARKS_MATCH)
        check->result.offset = offset;
    check->result.verdict = LANDMARKS_DIFFER;
}

static void compare(void *context, struct storm_io *io, int err)
{
    struct check *check = context;
    if (err) {
        check->result.verdict = LANDMARKS_UNREAD;
        check->result.err = err;
        check->left = 0;
    } else {
        struct landmark found = landmark_of(io->offset, io->data, io->length);
        if (found.checksum == check->landmarks[check->left].checksum)
            check->result.matched++;
        else
            note_difference(check, io->offset);
        check->has_data |= isal_zero_detect(io->data, io->length) != 0;
    }
    storm_io_free(io);
    read_next(check);
}

static bool can_hold(const struct storm_geometry *geometry,
                     const struct landmark *landmark)
{
    return landmark->offset + landmark->length <= geometry->size &&
           (landmark->offset | landmark->length) % geometry->block_size == 0;
}

static void read_next(void *context)
{
    struct check *check = context;
    while (check->left) {
        const struct landmark *landmark = &check->landmarks[--check->left];
        if (can_hold(storm_disk_geometry(check->copy), landmark)) {
            struct storm_io *io = storm_io_new(STORM_READ, landmark->offset,
                                               landmark->length, NULL);
            storm_io_submit(check->copy, io, compare, check);
            return;
        }
        note_difference(check, landmark->offset);
        check->has_data = true; /* For all that anybody knows. */
    }
    finish(check);
}

void landmarks_check(const struct record *record, const struct regions *skip,
                     struct storm_disk *copy, landmarks_done_fn *done,
                     void *context)
{
    struct check *check = storm_allocate(sizeof *check);
    *check = (struct check){.copy = copy, .done = done, .context = context};
    for (size_t i = 0; i < record->landmark_count; i++) {
        const struct landmark *landmark = &record->landmarks[i];
        if (!skip ||
            !regions_touch(record, skip, landmark->offset, landmark->length))
            check->landmarks[check->left++] = *landmark;
    }
    check->start = storm_timer_new(read_next, check);
    storm_timer_start(check->start, 0);
}
