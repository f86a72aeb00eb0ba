#include "rescue.h"

#include "backlog.h"
#include "fetch.h"
#include "rows.h"

#define BATCH_CELLS 1024
/* How soon a read that waits is found to have been aborted. */
#define REVIEW_MS 100
/* A member that keeps coming and going must not hold a read for ever. */
#define MOST_REPEATS 8

struct rescue {
    struct pool *pool;
    unsigned flags;
    const struct storm_io *tie;
    uint64_t changes; /* The pool's, when this batch was begun. */
    slot_set absent;  /* Members that might have helped. */
};

/* The blocks that are wanted of one row. With no parity, a row is one block. */
struct job {
    struct pool_block **blocks;
    size_t count;
    struct cell *cells;
    unsigned width;
    const struct code *code;
};

/* ---- Blame ---- */

static bool is_steady(const struct rescue *rescue)
{
    return rescue->changes == rescue->pool->changes;
}

static void blame(struct rescue *rescue, unsigned slot)
{
    struct seat *seat = &rescue->pool->seats[slot];

    if (rescue->flags & POOL_QUIET || !is_steady(rescue) || !seat->holder)
        return;
    seat->holder->damaged_blocks++;
    if (!rescue->pool->shape.parity)
        return;
    /* What a scrub finds, it repairs, so that calls for no other. */
    if (rescue->flags & POOL_WHOLE_ROWS)
        seat->doubt = seat->doubt ?: 1;
    else
        seat_doubt(seat);
    pool_wake(rescue->pool);
}

/* ---- One row ---- */

static bool is_absent(const struct cell *cell)
{
    return cell->err == -ENOTCONN || cell->err == -ETIMEDOUT;
}

static bool is_unreadable(const struct cell *cell)
{
    return cell->err && !is_absent(cell) && cell->err != -ENOENT &&
           cell->err != -ECANCELED;
}

static bool take_if_sound(const struct pool *pool, struct pool_block *block,
                          const struct cell *cell)
{
    size_t size = pool->shape.block_size;

    if (cell->err || pool_checksum(cell->data, size) != block->pointer.checksum)
        return false;
    memcpy(block->data, cell->data, size);
    block->err = 0;
    return true;
}

static void give_up(struct rescue *rescue, const struct job *job,
                    struct pool_block *block)
{
    const struct pool *pool = rescue->pool;
    slot_set missing = 0, absent = 0, behind = 0;

    for (unsigned i = 0; i < job->width; i++) {
        const struct cell *cell = &job->cells[i];
        slot_set bit = SLOT_BIT(cell->slot);

        missing |= cell->err ? bit : 0;
        absent |= is_absent(cell) ? bit : 0;
        if (seat_flags(&pool->seats[cell->slot]) & ENTRY_RING_GAP)
            behind |= bit;
    }
    /* A row that was written whole would have given the block. One that went
     * without a member may take those that are absent now. */
    missing |= absent ? behind : 0;
    block->err = slots_count(missing) <= pool->shape.parity ? -EBADMSG : -EIO;
    if (block->err == -EIO || !(rescue->flags & POOL_QUIET))
        rescue->absent |= absent;
}

static void judge_lone_block(struct rescue *rescue, const struct job *job)
{
    const struct cell *cell = job->cells;

    if (take_if_sound(rescue->pool, job->blocks[0], cell))
        return;
    if (!cell->err || is_unreadable(cell))
        blame(rescue, cell->slot);
    give_up(rescue, job, job->blocks[0]);
}

/* Returns the shards that could not be read, though their members answer. */
static uint32_t examine(const struct pool *pool, const struct job *job,
                        struct damaged_row *row)
{
    uint32_t unreadable = 0;

    row->code = job->code;
    row->length = pool->shape.block_size;
    row->missing = row->suspects = 0;
    for (unsigned i = 0; i < job->width; i++) {
        const struct cell *cell = &job->cells[i];

        if (cell->err)
            memset(cell->data, 0, row->length);
        row->shards[i] = cell->data;
        row->missing |= (uint32_t)(cell->err != 0) << i;
        row->suspects |= (uint32_t)(pool->seats[cell->slot].doubt != 0) << i;
        unreadable |= (uint32_t)is_unreadable(cell) << i;
    }
    row_examine(row);
    return unreadable;
}

static unsigned shard_of(const struct job *job, const struct pool_block *block)
{
    unsigned shard = 0;

    while (job->cells[shard].slot != address_slot(block->pointer.address))
        shard++;
    return shard;
}

static void judge_row(struct rescue *rescue, const struct job *job)
{
    struct pool *pool = rescue->pool;
    struct damaged_row row;
    uint32_t bad = examine(pool, job, &row), wrong = 0;
    bool is_consistent = row_is_consistent(&row);
    uint8_t data[MAX_BLOCK_SIZE];

    for (size_t i = 0; i < job->count; i++) {
        struct pool_block *block = job->blocks[i];
        unsigned shard = shard_of(job, block);
        bool is_sound = take_if_sound(pool, block, &job->cells[shard]);

        /* For a sound block, this only finds out who is to blame. */
        if (is_sound && (is_consistent || wrong || i > 0))
            continue;
        if (row_reconstruct(&row, shard, block->pointer.checksum, data,
                            &wrong)) {
            memcpy(block->data, data, row.length);
            block->err = 0;
            pool->counters.reconstructed_blocks += !is_sound;
            bad |= wrong;
        } else if (!is_sound) {
            give_up(rescue, job, block);
        }
    }
    for (size_t i = 0; i < job->count; i++)
        job->blocks[i]->is_damaged =
            !job->blocks[i]->err && (bad || !is_consistent);
    for (unsigned i = 0; i < job->width; i++)
        if (bad >> i & 1)
            blame(rescue, job->cells[i].slot);
}

/* ---- Batches of rows ---- */

static uint64_t row_key(const struct pool_block *block)
{
    return block->pointer.address >> 8;
}

static void plan_job(struct pool *pool, struct job *job,
                     struct pool_block **blocks, size_t most,
                     struct cell *cells)
{
    uint64_t address = blocks[0]->pointer.address, row = address_row(address);
    const struct layout *layout = &pool->table.layouts[address_layout(address)];
    uint8_t slots[POOL_MAX_WIDTH] = {address_slot(address)};

    *job = (struct job){blocks, 1, cells, 1, NULL};
    if (pool->shape.parity) {
        job->code = row_slots(pool, layout->members, row, slots);
        job->width = job->code->width;
        while (job->count < most &&
               row_key(blocks[job->count]) == row_key(blocks[0]))
            job->count++;
    }
    for (unsigned i = 0; i < job->width; i++)
        cells[i] = (struct cell){
            .row = row,
            .slot = slots[i],
            .err = layout->lost & SLOT_BIT(slots[i]) ? -ENOENT : 0};
}

/* A member that is not live may lack what the backlog has. */
static void read_cells(struct rescue *rescue, struct cell *cells, size_t count)
{
    struct pool *pool = rescue->pool;
    struct errands errands = {0};
    struct fetch fetch = {.pool = pool,
                          .tie = rescue->tie,
                          .done = errand_done,
                          .context = errand_begin(&errands)};

    rescue->changes = pool->changes;
    if (fetch_start(&fetch, cells, count))
        errands_wait(&errands);
    for (struct cell *cell = cells; cell < cells + count; cell++) {
        const struct seat *seat = &pool->seats[cell->slot];

        if (cell->err != -ENOENT && !seat_is_live(seat) &&
            backlog_peek(seat, row_offset(&pool->shape, cell->row), cell->data,
                         pool->shape.block_size))
            cell->err = 0;
    }
}

/* Returns how many of the blocks it has dealt with. */
static size_t read_batch(struct rescue *rescue, struct pool_block **blocks,
                         size_t count)
{
    struct pool *pool = rescue->pool;
    size_t widest = pool->shape.parity ? pool->shape.slots : 1;
    size_t most = MIN(count, BATCH_CELLS / widest);
    struct job *jobs = storm_allocate(most * sizeof *jobs);
    struct cell *cells = storm_allocate(most * widest * sizeof *cells);
    size_t taken = 0, job_count = 0, cell_count = 0;

    while (taken < count && job_count < most) {
        struct job *job = &jobs[job_count];

        /* Its layout may have been freed while the read waited. */
        if (!pool_has_address(pool, blocks[taken]->pointer.address)) {
            blocks[taken++]->err = -EBADMSG;
            continue;
        }
        plan_job(pool, job, blocks + taken, count - taken, cells + cell_count);
        taken += job->count;
        cell_count += job->width;
        job_count++;
    }

    uint8_t *data = storm_allocate(cell_count * pool->shape.block_size + 1);
    for (size_t i = 0; i < cell_count; i++)
        cells[i].data = data + i * pool->shape.block_size;
    read_cells(rescue, cells, cell_count);
    for (size_t i = 0; i < job_count; i++)
        (pool->shape.parity ? judge_row : judge_lone_block)(rescue, &jobs[i]);
    free(data);
    free(cells);
    free(jobs);
    return taken;
}

/* ---- Trying again ---- */

static bool is_aborted(const struct rescue *rescue)
{
    return rescue->tie && storm_io_is_aborted(rescue->tie);
}

static bool may_return(const struct pool *pool, slot_set absent)
{
    if (!pool->is_running || *pool->fenced || !pool_awaits_member(pool))
        return false;
    EACH_SLOT(slot, absent) {
        if (storm_now() < pool->seats[slot].away_since + pool_patience(pool))
            return true;
    }
    return false;
}

/* Returns whether a member has come back. */
static bool await_return(struct rescue *rescue)
{
    struct pool *pool = rescue->pool;

    while (!(rescue->absent & pool->readable)) {
        if (is_aborted(rescue) || !may_return(pool, rescue->absent))
            return false;
        pool_wait(pool, storm_now() + REVIEW_MS);
    }
    return true;
}

static int compare_blocks(const void *a, const void *b)
{
    uint64_t one = (*(struct pool_block *const *)a)->pointer.address;
    uint64_t other = (*(struct pool_block *const *)b)->pointer.address;

    return (one > other) - (one < other);
}

static size_t keep_failed(struct pool_block **blocks, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++)
        if (blocks[i]->err)
            blocks[kept++] = blocks[i];
    return kept;
}

void rescue(struct pool *pool, struct pool_block *blocks, size_t count,
            unsigned flags, const struct storm_io *tie)
{
    struct rescue rescue = {.pool = pool, .flags = flags, .tie = tie};
    struct pool_block **open = storm_allocate(count * sizeof *open);
    size_t left = 0;

    for (size_t i = 0; i < count; i++)
        if (blocks[i].err == -EAGAIN)
            open[left++] = &blocks[i];
    qsort(open, left, sizeof *open, compare_blocks);
    for (unsigned repeats = 0; repeats < MOST_REPEATS; repeats++) {
        uint64_t changes = pool->changes;

        rescue.absent = 0;
        for (size_t at = 0; at < left;)
            at += read_batch(&rescue, open + at, left - at);
        left = keep_failed(open, left);
        if (!left || is_aborted(&rescue) ||
            (changes == pool->changes && !await_return(&rescue)))
            break;
    }
    for (size_t i = 0; i < left && is_aborted(&rescue); i++)
        open[i]->err = -ECANCELED;
    free(open);
}
