#include "late.h"

#define MAX_OPEN 8192

/* A hint that failed is not worth another try. */
static void is_back(void *context, struct storm_io *io, int err)
{
    struct late *late = context;

    storm_io_free(io);
    if (--late->open == 0 && late->quiet)
        late->quiet(late->quiet_context);
}

bool late_is_full(const struct late *late)
{
    return late->open >= MAX_OPEN;
}

void late_flush(struct late *late)
{
    uint32_t block = storm_disk_geometry(late->disk)->block_size;
    uint64_t start = roundup(late->start, block);
    uint64_t end = roundup(late->end, block);

    late->start = late->end = 0;
    if (start == end)
        return;

    struct storm_io *io =
        storm_io_new(STORM_CLASSIFY, start, end - start, NULL);

    io->io_class = late->mark.io_class;
    io->hints = late->mark.hints;
    late->open++;
    late->sent++;
    storm_io_submit(late->disk, io, is_back, late);
}

void late_add(struct late *late, uint64_t start, uint64_t end, struct mark mark)
{
    if (late->start < late->end && mark_equals(mark, late->mark) &&
        start <= late->end && end >= late->start) {
        late->start = MIN(late->start, start);
        late->end = MAX(late->end, end);
    } else if (!late_is_full(late)) {
        late_flush(late);
        late->start = start;
        late->end = end;
        late->mark = mark;
    }
}

void late_quiesce(struct late *late, storm_callback_fn *done, void *context)
{
    if (!late->open) {
        done(context);
        return;
    }
    late->quiet = done;
    late->quiet_context = context;
}
