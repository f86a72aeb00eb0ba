#include "tidy.h"

#include "manifest.h"

/* A run has more than so many times the hints of all newer ones together. */
#define SIZE_RATIO 3
#define REST_MS 1000

struct job {
    struct index *index;
    struct run *output;
    size_t count;
    struct run_reader readers[]; /* Oldest run first. */
};

void tidy_rest(struct index *index)
{
    index->rest_until = storm_now() + REST_MS;
}

/* A hint to a place that is free, or is being written anew, is dead. */
static void pass_on(struct index *index, struct run_writer *writer,
                    struct hint hint)
{
    if (store_may_share(index->store, hint.address))
        run_write(writer, hint);
}

/* ---- Saving ---- */

static int write_sheaf(struct index *index, struct run *run)
{
    struct run_writer writer = {.hidden = index->hidden, .run = run};
    size_t count;
    struct hint *sorted = sheaf_sorted(&index->saving, &count);

    for (size_t i = 0; i < count; i++)
        if (sorted[i].address)
            recent_put(&index->recent, sorted[i]);
    index_make_filter(index, &run->filter, count);
    for (size_t i = 0; i < count; i++)
        pass_on(index, &writer, sorted[i]);
    free(sorted);
    return run_finish(&writer);
}

int tidy_save(struct index *index)
{
    size_t count = index->unsaved.hints.count;
    struct run *run =
        index->runs.count < MAX_RUNS ? index_new_run(index, count) : NULL;

    if (!run)
        return -ENOSPC;
    index->saving = index->unsaved;
    index->unsaved = (struct sheaf){0};
    index->refilled = 0;
    condition_signal(&index->changed);

    int err = write_sheaf(index, run);
    if (err < 0) {
        index->missing += count;
        run->is_suspect = true;
        index_retire(index, run);
    } else {
        PUSH(index->runs, run);
    }
    index->is_manifest_stale = true;
    sheaf_clear(&index->saving);
    return err;
}

/* The room is given back even if the manifest cannot be written: the next start
 * checks each run that it lists. */
int tidy_publish(struct index *index, bool is_last)
{
    typeof(index->retired) retired = index->retired;
    int err = 0;

    index->retired = (typeof(retired)){0};
    if (index->is_manifest_stale || is_last) {
        index->is_manifest_stale = false;
        err =
            index_has_room(index, 1) ? manifest_save(index, is_last) : -ENOSPC;
        index->is_manifest_stale |= err < 0;
    }
    EACH(run, retired) {
        /* A node that cannot be read goes only with all that it covers. */
        int failed =
            region_do(index->hidden, STORM_DISCARD, run->region, 0,
                      run->is_suspect ? REGION_PAGES : run->pages, NULL);

        if (failed) {
            run->is_suspect = true;
            PUSH(index->retired, *run);
        } else {
            index->regions &= ~(UINT64_C(1) << run->region);
        }
        err = err ?: failed;
    }
    CLEAR(retired);
    return err;
}

/* ---- Jobs ---- */

static struct job *start_job(struct index *index, size_t first, size_t count,
                             storm_callback_fn *work)
{
    struct job *job = zeroed(sizeof *job + count * sizeof *job->readers);

    job->index = index;
    job->count = count;
    for (size_t i = 0; i < count; i++) {
        job->readers[i].hidden = index->hidden;
        job->readers[i].run = index->runs.at[first + i];
        job->readers[i].run->is_busy = true;
    }
    index->fibers++;
    fiber_start(work, job);
    return job;
}

static void end_job(struct job *job)
{
    for (size_t i = 0; i < job->count; i++)
        free(job->readers[i].buffer);
    job->index->fibers--;
    condition_signal(&job->index->changed);
    free(job);
}

/* ---- Scanning ---- */

static void scan(void *context)
{
    struct job *job = context;
    struct index *index = job->index;
    struct run_reader *reader = job->readers;
    struct run *run = reader->run;
    struct filter filter;

    index_drop_filter(index, &run->filter);
    index_make_filter(index, &filter, run->count);
    while (!index->is_stopping && run_read(reader))
        filter_add(&filter, reader->hint.key);
    run->is_busy = index->is_scanning = false;
    run->is_suspect = reader->err || index->is_stopping;
    if (run->is_suspect)
        index_drop_filter(index, &filter);
    run->filter = filter;

    /* An outage is no damage. */
    if (reader->err && !index->is_stopping &&
        !pool_condition(store_pool(index->store), NULL)) {
        index->missing += run->count;
        index_retire(index, run);
    }
    end_job(job);
}

static bool wants_scan(const struct index *index, const struct run *run)
{
    uint64_t has = run->filter.bytes;

    if (run->is_busy)
        return false;
    return run->is_suspect || index_filter_share(index, run->count, has) >=
                                  2 * (has + sizeof(uint64_t));
}

/* One at a time, so that the largest has the first choice of memory. */
bool tidy_start_scan(struct index *index)
{
    for (size_t i = 0; i < index->runs.count && !index->is_scanning; i++) {
        if (wants_scan(index, index->runs.at[i])) {
            index->is_scanning = true;
            start_job(index, i, 1, scan);
            return true;
        }
    }
    return false;
}

/* ---- Merging ---- */

/* The one with the least key, and of those the newest. NULL at the end. */
static struct run_reader *next_reader(struct job *job)
{
    struct run_reader *least = NULL;

    for (struct run_reader *at = job->readers; at < job->readers + job->count;
         at++) {
        if (at->err)
            return NULL;
        if (at->hint.address && (!least || at->hint.key <= least->hint.key))
            least = at;
    }
    return least;
}

static void merge(void *context)
{
    struct job *job = context;
    struct index *index = job->index;
    struct run *oldest = job->readers[0].run;
    struct run_writer writer = {.hidden = index->hidden, .run = job->output};
    struct run_reader *reader;

    for (size_t i = 0; i < job->count; i++)
        run_read(&job->readers[i]);
    while (!writer.err && (reader = next_reader(job))) {
        pass_on(index, &writer, reader->hint);
        run_read(reader);
        if (index->is_stopping)
            writer.err = -ESHUTDOWN;
    }
    for (size_t i = 0; i < job->count; i++)
        writer.err = writer.err ?: job->readers[i].err;
    run_finish(&writer);

    for (size_t i = 0; i < job->count; i++) {
        job->readers[i].run->is_busy = false;
        job->readers[i].run->is_suspect |= job->readers[i].err < 0;
    }
    if (writer.err) {
        job->output->is_suspect = true;
        index_retire(index, job->output);
        tidy_rest(index);
    } else {
        job->output->is_superseded = oldest->is_superseded;
        EACH(run, index->runs)
            *run = *run == oldest ? job->output : *run;
        for (size_t i = 0; i < job->count; i++)
            index_retire(index, job->readers[i].run);
    }
    end_job(job);
}

static bool may_merge(const struct run *run)
{
    return !run->is_busy && !run->is_suspect && !run->is_superseded;
}

/* Of the runs before end, the first that is to merge with those after it. */
static size_t choose_first(const struct index *index, size_t end,
                           uint64_t *count)
{
    size_t first = end;
    uint64_t newer = 0;

    for (size_t i = end; i-- > 0 && may_merge(index->runs.at[i]);) {
        uint64_t own = index->runs.at[i]->count;

        if (i + 1 < end && own <= SIZE_RATIO * newer) {
            first = i;
            *count = newer + own;
        }
        newer += own;
    }
    return first;
}

bool tidy_start_merge(struct index *index)
{
    for (size_t end = index->runs.count; end > 1; end--) {
        uint64_t count = 0;
        size_t first = choose_first(index, end, &count);
        struct run *output = first < end ? index_new_run(index, count) : NULL;

        if (!output)
            continue;
        /* There may be no memory for the old filter and the new at once. */
        if (index_filter_share(index, count, 0) < count * FILTER_BYTES_PER_KEY)
            index_drop_filter(index, &index->runs.at[first]->filter);
        index_make_filter(index, &output->filter, count);
        start_job(index, first, end - first, merge)->output = output;
        return true;
    }
    return false;
}
