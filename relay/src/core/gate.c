/* What waits here is bounded by the sessions' budgets, and by the rule that
 * nothing new starts until what was aborted has ended. */
#include "core/gate.h"

#include <errno.h>
#include <stdlib.h>

#include "core/blame.h"
#include "core/disk.h"
#include "core/loop.h"

struct waiter {
    struct storm_io *io;
    TAILQ_ENTRY(waiter) link;
};

struct storm_gate {
    struct storm_disk *disk;
    const char *service;
    bool is_closed;
    unsigned in_flight;
    TAILQ_HEAD(, waiter) waiters;
    struct task sweep;
    storm_callback_fn *drained; /* Until it has been called. */
    void *context;
};

static struct storm_gate *only_gate;

/* Ends what was abandoned, and passes on the rest if the gate is open. */
static void dismiss_waiters(struct storm_gate *gate)
{
    struct waiter *waiter, *next;
    BLAME(NULL);

    for (waiter = TAILQ_FIRST(&gate->waiters); waiter; waiter = next) {
        struct storm_io *io = waiter->io;

        next = TAILQ_NEXT(waiter, link);
        if (gate->is_closed && !storm_io_is_aborted(io))
            continue;
        TAILQ_REMOVE(&gate->waiters, waiter, link);
        free(waiter);
        if (storm_io_is_aborted(io))
            storm_io_complete(io, -ECANCELED);
        else
            storm_io_forward(gate->disk, io);
    }
}

static void sweep(struct task *task)
{
    struct storm_gate *gate = CONTAINER(task, struct storm_gate, sweep);
    storm_callback_fn *drained = gate->drained;

    dismiss_waiters(gate);
    if (drained && !gate->in_flight) {
        BLAME(gate->service);

        gate->drained = NULL;
        drained(gate->context);
    }
}

/* ---- For the relay ---- */

bool gate_is_closed(void)
{
    return only_gate && only_gate->is_closed;
}

bool gate_admits(struct storm_gate *gate, struct storm_io *io)
{
    if (!gate->is_closed) {
        gate->in_flight++;
        return true;
    }

    struct waiter *waiter = NEW(struct waiter);
    waiter->io = io;
    TAILQ_INSERT_TAIL(&gate->waiters, waiter, link);
    task_defer(&gate->sweep); /* It may have been abandoned on its way here. */
    return false;
}

void gate_leave(struct storm_gate *gate)
{
    if (--gate->in_flight == 0 && gate->drained)
        task_defer(&gate->sweep);
}

void gate_recheck(void)
{
    if (gate_is_closed())
        task_defer(&only_gate->sweep);
}

/* ---- For a service ---- */

int storm_gate_new(struct storm_disk *disk, struct storm_gate **gate,
                   struct storm_error *error)
{
    if (only_gate)
        return storm_fail(error, EBUSY, "%s holds this volume's writes already",
                          only_gate->service);
    *gate = only_gate = disk->gate = NEW(struct storm_gate);
    only_gate->disk = disk;
    only_gate->service = blamed;
    only_gate->sweep.run = sweep;
    TAILQ_INIT(&only_gate->waiters);
    return 0;
}

void storm_gate_close(struct storm_gate *gate, storm_callback_fn *drained,
                      void *context)
{
    REQUIRE_LOOP();
    gate->is_closed = true;
    if (drained) {
        gate->drained = drained;
        gate->context = context;
        task_defer(&gate->sweep);
    }
}

void storm_gate_open(struct storm_gate *gate)
{
    REQUIRE_LOOP();
    gate->is_closed = false;
    gate->drained = NULL;
    task_defer(&gate->sweep);
}

void storm_gate_free(struct storm_gate *gate)
{
    task_cancel(&gate->sweep);
    only_gate = gate->disk->gate = NULL;
    free(gate);
}
