#include "revision.h"

#define MAX_RANGES 65536
#define BATCH 512
#define REST_MS 1

struct range {
    uint64_t start, end;
};

struct revision {
    struct late *late;
    judge_fn *judge;
    void *context;
    struct storm_timer *timer; /* NULL once it has stopped. */

    /* A sweep of the whole volume goes round from where the last had got to, so
     * that the far end has its turn however often one begins. */
    uint64_t swept, to_sweep;
    size_t first, count;
    struct range ranges[MAX_RANGES]; /* A ring. */
};

static uint64_t volume_size(const struct revision *revision)
{
    return storm_disk_geometry(revision->late->disk)->size;
}

static struct range *range_at(struct revision *revision, size_t index)
{
    return &revision->ranges[(revision->first + index) % MAX_RANGES];
}

void revision_add_all(struct revision *revision)
{
    revision->to_sweep = volume_size(revision);
}

void revision_add(struct revision *revision, uint64_t offset, uint64_t length)
{
    uint64_t end = MIN(offset + length, volume_size(revision));
    struct range *last = range_at(revision, revision->count - 1);

    if (offset >= end)
        return;
    if (revision->count && last->end == offset)
        last->end = end;
    else if (revision->count < MAX_RANGES)
        *range_at(revision, revision->count++) = (struct range){offset, end};
    else
        revision_add_all(revision);
}

/* Returns how far it got. */
static uint64_t tell(struct revision *revision, uint64_t start, uint64_t end)
{
    struct mark mark;
    uint64_t holds_to = revision->judge(revision->context, start, &mark);

    end = MIN(end, holds_to);
    late_add(revision->late, start, end, mark);
    return end;
}

static void tell_first_range(struct revision *revision)
{
    struct range *range = range_at(revision, 0);

    range->start = tell(revision, range->start, range->end);
    if (range->start == range->end)
        revision->first = --revision->count ? revision->first + 1 : 0;
}

static void sweep(struct revision *revision)
{
    uint64_t size = volume_size(revision);
    uint64_t end = tell(revision, revision->swept,
                        MIN(size, revision->swept + revision->to_sweep));

    revision->to_sweep -= end - revision->swept;
    revision->swept = end % size;
}

uint64_t revision_pending(const struct revision *revision)
{
    return revision->count + (revision->to_sweep > 0);
}

void revision_advance(struct revision *revision)
{
    if (!revision->timer)
        return;
    for (size_t i = 0; i < BATCH && !late_is_full(revision->late); i++) {
        if (revision->count)
            tell_first_range(revision);
        else if (revision->to_sweep)
            sweep(revision);
        else
            break;
    }
    late_flush(revision->late);
    if (revision_pending(revision))
        storm_timer_start(revision->timer, REST_MS);
}

static void rested(void *context)
{
    revision_advance(context);
}

struct revision *revision_new(struct late *late, judge_fn *judge, void *context)
{
    struct revision *revision = new_table(1, sizeof *revision);

    revision->late = late;
    revision->judge = judge;
    revision->context = context;
    revision->timer = storm_timer_new(rested, revision);
    return revision;
}

void revision_stop(struct revision *revision)
{
    storm_timer_free(revision->timer);
    revision->timer = NULL;
}

void revision_free(struct revision *revision)
{
    revision_stop(revision);
    free(revision);
}
