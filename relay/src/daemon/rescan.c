#include "daemon/rescan.h"

#include <errno.h>
#include <stdlib.h>

#define POLL_MS 10
#define MAX_WAITING 64

struct rescan {
    struct relay *relay;
    struct storm_report *reply;
    uint64_t deadline;
    struct timer poll;
};

static unsigned waiting;

/* Fails with EAGAIN while something has yet to catch up. */
static int check(const struct relay *relay, struct storm_error *error)
{
    const struct storm_stage *stage = stack_laggard(&relay->stack);

    for (size_t i = 0; i < relay->leg_count; i++) {
        const struct leg *leg = &relay->legs[i]->leg;

        /* One that was taken is asked for its size when it is back. */
        if (leg->state != LEG_READY &&
            (!leg->is_taken || leg->shown.is_connected))
            return storm_fail(error, EAGAIN, "cannot read the size from %s: %s",
                              leg->initiator.url.portal.text,
                              leg->is_lost ? leg->trouble.message
                                           : "the LUN does not answer");
    }
    if (stage && !stage->service.resize)
        return storm_fail(error, ENOTSUP,
                          "%s cannot grow while serving; restart the relay",
                          stage->service.name);
    if (stage)
        return storm_fail(error, EAGAIN, "%s has not grown yet",
                          stage->service.name);
    return 0;
}

static void look(struct timer *timer)
{
    struct rescan *rescan = CONTAINER(timer, struct rescan, poll);
    const struct relay *relay = rescan->relay;
    struct storm_error error;
    int err = check(relay, &error);

    if (err == -EAGAIN && loop_now() < rescan->deadline) {
        timer_start(timer, POLL_MS);
        return;
    }
    if (!err)
        storm_report_add(
            rescan->reply,
            STORM_FIELDS(
                STORM_NUMBER("size", relay->target.lun.disk->geometry.size),
                STORM_NUMBER("backend_size",
                             relay->stack.volume->geometry.size)));
    storm_report_finish(rescan->reply, err < 0 ? &error : NULL);
    free(rescan);
    waiting--;
}

int rescan_start(struct relay *relay, struct storm_report *reply,
                 struct storm_error *error)
{
    if (waiting == MAX_WAITING)
        return storm_fail(error, EAGAIN, "%d rescans are waiting already",
                          MAX_WAITING);

    struct rescan *rescan = NEW(struct rescan);
    *rescan = (struct rescan){
        .relay = relay,
        .reply = reply,
        .deadline = loop_now() + relay->config->backend_timeout * 1000,
        .poll.expired = look,
    };
    waiting++;
    for (size_t i = 0; i < relay->leg_count; i++)
        leg_rescan(&relay->legs[i]->leg);
    storm_report_hold(reply);
    timer_start(&rescan->poll, POLL_MS);
    return 0;
}
