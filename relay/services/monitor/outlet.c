#include "outlet.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define GAP_EVERY_MS 1000
#define BURST_MS (1000 * OUTLET_BURST_SECONDS)
#define EVENT_PRICE 1000
/* A larger event costs once more for each so many bytes. */
#define ORDINARY_SIZE 1024

void outlet_flush(struct outlet *outlet)
{
    char message[128];

    if (!outlet->untold)
        return;
    snprintf(message, sizeof message,
             "%" PRIu64 " %s were dropped: more than %" PRIu64 " came a second",
             outlet->untold, outlet->what, outlet->rate);
    storm_stage_event(outlet->stage, STORM_WARNING, "gap",
                      STORM_FIELDS(STORM_TEXT("path", "/"),
                                   STORM_TEXT("filesystem", "volume"),
                                   STORM_TEXT("reason", "flood"),
                                   STORM_TEXT("message", message),
                                   STORM_NUMBER("dropped", outlet->untold)));
    outlet->untold = 0;
}

static void gap_is_due(void *context)
{
    outlet_flush(context);
}

void outlet_init(struct outlet *outlet, const struct storm_stage *stage,
                 const char *what, uint64_t rate)
{
    *outlet = (struct outlet){
        .stage = stage,
        .what = what,
        .rate = rate,
        .credit = rate * BURST_MS,
        .timer = storm_timer_new(gap_is_due, outlet),
    };
}

bool outlet_has_room(struct outlet *outlet)
{
    uint64_t idle = MIN(storm_now() - outlet->credited_at, BURST_MS);

    outlet->credit = MIN(outlet->credit + (int64_t)(idle * outlet->rate),
                         (int64_t)(outlet->rate * BURST_MS));
    outlet->credited_at = storm_now();
    return outlet->credit >= EVENT_PRICE;
}

void outlet_insist(struct outlet *outlet, const struct event *event)
{
    event_send(outlet->stage, event);
    outlet->sent++;
}

void outlet_send(struct outlet *outlet, const struct event *event)
{
    if (outlet_has_room(outlet)) {
        size_t size = event_send(outlet->stage, event);

        outlet->credit -= (int64_t)(EVENT_PRICE * (1 + size / ORDINARY_SIZE));
        outlet->sent++;
        return;
    }
    outlet->dropped++;
    if (!outlet->untold++)
        storm_timer_start(outlet->timer, GAP_EVERY_MS);
}

void outlet_free(struct outlet *outlet)
{
    storm_timer_free(outlet->timer);
}
