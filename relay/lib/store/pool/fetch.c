#include "fetch.h"

#include "caching.h"
#include "member.h"

#define LONGEST_RUN MIB
/* Reading this many blocks for nothing costs less than another command. */
#define LONGEST_GAP 4

/* Cells of one member, by rising row. */
struct run {
    struct command command;
    struct fetch *fetch;
    struct cell **cells;
    size_t count;
    bool is_direct; /* They lie in memory as on the member. */
    _Alignas(16) uint8_t buffer[];
};

static void start_run(struct fetch *fetch, struct cell **cells, size_t count);

static size_t offset_in_run(const struct pool *pool, struct cell *const *cells,
                            size_t index)
{
    return (cells[index]->row - cells[0]->row) * pool->shape.block_size;
}

static void run_read(struct command *command, int err)
{
    struct run *run = CONTAINER(command, struct run, command);
    struct fetch *fetch = run->fetch;
    const struct pool *pool = fetch->pool;

    for (size_t i = 0; i < run->count; i++) {
        /* A bad sector must not take its neighbours with it. */
        if (err == -EIO && run->count > 1)
            start_run(fetch, run->cells + i, 1);
        else if (err < 0)
            run->cells[i]->err = err;
        else if (!run->is_direct)
            memcpy(run->cells[i]->data,
                   run->buffer + offset_in_run(pool, run->cells, i),
                   pool->shape.block_size);
    }
    free(run);
    if (--fetch->open)
        return;
    if (fetch->sorted != &fetch->only)
        free(fetch->sorted);
    fetch->done(fetch->context, 0);
}

static void start_run(struct fetch *fetch, struct cell **cells, size_t count)
{
    struct pool *pool = fetch->pool;
    struct member *member = pool->seats[cells[0]->slot].holder;
    size_t block_size = pool->shape.block_size;
    size_t length = offset_in_run(pool, cells, count - 1) + block_size;
    bool is_direct = true;

    if (!member) {
        cells[0]->err = -ENOTCONN;
        return;
    }
    for (size_t i = 1; i < count; i++)
        is_direct &= cells[i]->row == cells[0]->row + i &&
                     cells[i]->data == cells[i - 1]->data + block_size;

    struct run *run = storm_allocate(sizeof *run + (is_direct ? 0 : length));
    struct storm_io *io =
        storm_io_new(STORM_READ, row_offset(&pool->shape, cells[0]->row),
                     length, is_direct ? cells[0]->data : run->buffer);

    *run = (struct run){.command.done = run_read,
                        .fetch = fetch,
                        .cells = cells,
                        .count = count,
                        .is_direct = is_direct};
    io->flags = fetch->is_cached ? 0 : STORM_UNCACHED;
    put_tag(io, cells[0]->tag);
    if (fetch->tie)
        storm_io_tie(io, fetch->tie);
    fetch->open++;
    member_send(member, &run->command, io);
}

static int compare_cells(const void *a, const void *b)
{
    const struct cell *one = *(struct cell *const *)a;
    const struct cell *other = *(struct cell *const *)b;

    if (one->slot != other->slot)
        return one->slot < other->slot ? -1 : 1;
    return (one->row > other->row) - (one->row < other->row);
}

static size_t run_length(const struct pool *pool, struct cell *const *cells,
                         size_t most)
{
    size_t count = 1;

    while (count < most && cells[count]->slot == cells[0]->slot &&
           cells[count]->row - cells[count - 1]->row <= LONGEST_GAP + 1 &&
           offset_in_run(pool, cells, count) < LONGEST_RUN &&
           may_share_command(pool, cells[count]->tag, cells[0]->tag))
        count++;
    return count;
}

bool fetch_start(struct fetch *fetch, struct cell *cells, size_t count)
{
    struct cell **sorted =
        count > 1 ? storm_allocate(count * sizeof *sorted) : &fetch->only;
    size_t wanted = 0;

    for (struct cell *cell = cells; cell < cells + count; cell++) {
        if (!cell->err && !fetch->pool->seats[cell->slot].holder)
            cell->err = -ENOTCONN;
        if (!cell->err)
            sorted[wanted++] = cell;
    }
    if (wanted > 1)
        qsort(sorted, wanted, sizeof *sorted, compare_cells);
    fetch->sorted = sorted;
    fetch->open = 0;
    for (size_t at = 0, length; at < wanted; at += length) {
        length = run_length(fetch->pool, sorted + at, wanted - at);
        start_run(fetch, sorted + at, length);
    }
    if (!wanted && count > 1)
        free(sorted);
    return wanted;
}
