#include "hold.h"

#include <errno.h>

static void answer_freeze(struct hold *hold, const struct storm_error *error)
{
    if (hold->freezing)
        storm_report_finish(hold->freezing, error);
    hold->freezing = NULL;
}

static void drained(void *context)
{
    answer_freeze(context, NULL);
}

static void end_freeze(void *context)
{
    struct hold *hold = context;
    struct storm_error error;

    storm_fail(&error, ETIMEDOUT,
               "the freeze ended before the writes in flight did");
    answer_freeze(hold, &error);
    hold->is_frozen = false;
    hold_set(hold, hold->is_held);
}

int hold_create(struct hold *hold, struct storm_disk *disk,
                struct storm_error *error)
{
    *hold = (struct hold){0};
    if (storm_gate_new(disk, &hold->gate, error) < 0)
        return -error->code;
    hold->lapse = storm_timer_new(end_freeze, hold);
    return 0;
}

void hold_destroy(struct hold *hold)
{
    storm_timer_free(hold->lapse);
    storm_gate_free(hold->gate);
}

void hold_set(struct hold *hold, bool is_held)
{
    hold->is_held = is_held;
    if (hold->is_held || hold->is_frozen)
        storm_gate_close(hold->gate, NULL, NULL);
    else
        storm_gate_open(hold->gate);
}

int hold_freeze(struct hold *hold, unsigned seconds,
                struct storm_report *report, struct storm_error *error)
{
    if (hold->is_frozen)
        return storm_fail(error, EAGAIN, "the volume is frozen already");
    hold->is_frozen = true;
    hold->freezing = report;
    storm_report_hold(report);
    storm_timer_start(hold->lapse, seconds * 1000);
    storm_gate_close(hold->gate, drained, hold);
    return 0;
}

int hold_thaw(struct hold *hold, struct storm_error *error)
{
    bool was_still = hold->is_frozen && !hold->freezing;

    end_freeze(hold);
    if (!was_still)
        return storm_fail(error, EINVAL,
                          "the volume is not frozen: the freeze has lapsed, "
                          "or never took hold");
    return 0;
}
