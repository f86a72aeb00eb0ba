/* A rate limiter: requests wait in line, and each keeps the next one back for
 * as long as it is worth.
 *
 * It shows a service that holds requests, with a timer and a status.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>

#include <storm/service.h>

struct waiter {
    struct storm_io *io;
    STAILQ_ENTRY(waiter) link;
};

struct limiter {
    struct storm_disk *below;
    struct storm_timer *timer;
    uint64_t iops, bandwidth; /* 0 is no limit. */
    uint64_t burst;           /* Milliseconds. */
    double free_at;           /* When the next request may go. */
    STAILQ_HEAD(, waiter) line;
    uint64_t waiting;
};

/* In milliseconds. Only reads and writes carry bytes. */
static double worth(const struct limiter *limiter, const struct storm_io *io)
{
    double bytes = io->data ? io->length : 0;

    return MAX(limiter->iops ? 1000.0 / limiter->iops : 0,
               limiter->bandwidth ? 1000 * bytes / limiter->bandwidth : 0);
}

static void release(void *self)
{
    struct limiter *limiter = self;
    double now = storm_now();
    struct waiter *first;

    while ((first = STAILQ_FIRST(&limiter->line)) && limiter->free_at <= now) {
        STAILQ_REMOVE_HEAD(&limiter->line, link);
        limiter->waiting--;
        limiter->free_at += worth(limiter, first->io);
        storm_io_forward(limiter->below, first->io);
        free(first);
    }
    if (first)
        storm_timer_start(limiter->timer, limiter->free_at - now + 1);
}

static void submit(void *self, struct storm_io *io)
{
    struct limiter *limiter = self;
    struct waiter *waiter = storm_allocate(sizeof *waiter);

    /* Idle time is credit, but only up to the burst. */
    if (limiter->waiting++ == 0)
        limiter->free_at =
            MAX(limiter->free_at, (double)storm_now() - limiter->burst);
    waiter->io = io;
    STAILQ_INSERT_TAIL(&limiter->line, waiter, link);
    release(limiter);
}

static void status(void *self, struct storm_report *report)
{
    const struct limiter *limiter = self;

    storm_report_add(report,
                     STORM_FIELDS(STORM_NUMBER("waiting", limiter->waiting)));
}

static int create(struct storm_stage *stage, void **self,
                  struct storm_error *error)
{
    struct limiter new = {.below = storm_stage_below(stage)};

    if (storm_stage_number(stage, "iops", 1, INT64_MAX, &new.iops, error) ||
        storm_stage_number(stage, "bandwidth", 1, INT64_MAX, &new.bandwidth,
                           error) ||
        storm_stage_number(stage, "burst", 1, 60000, &new.burst, error))
        return -error->code;
    if (!new.iops && !new.bandwidth)
        return storm_fail(error, EINVAL, "give iops, bandwidth or both");

    struct limiter *limiter = *self = storm_allocate(sizeof *limiter);
    *limiter = new;
    limiter->timer = storm_timer_new(release, limiter);
    STAILQ_INIT(&limiter->line);
    return 0;
}

static void destroy(void *self)
{
    struct limiter *limiter = self;

    storm_timer_free(limiter->timer);
    free(limiter);
}

static const struct storm_option options[] = {
    {.name = "iops", .description = "Requests a second"},
    {.name = "bandwidth", .description = "Bytes a second, such as 20M"},
    {.name = "burst",
     .description = "Milliseconds of idle time that may be made up for",
     .fallback = "100"},
    {0},
};

const struct storm_service storm_plugin = {
    STORM_ABI,
    .name = "rate-limit",
    .description = "Limits a volume's requests and bytes a second.",
    .options = options,
    .ops = STORM_ALL_OPS,
    .create = create,
    .submit = submit,
    .status = status,
    .destroy = destroy,
};
