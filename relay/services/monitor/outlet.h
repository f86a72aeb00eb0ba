/* A bounded flow of events. What it has to drop, it owns up to with a gap. */
#pragma once

#include "event.h"

/* An outlet that was idle lets so many seconds' worth through at once. */
#define OUTLET_BURST_SECONDS 60

struct outlet {
    const struct storm_stage *stage;
    const char *what; /* Such as "alerts". */
    uint64_t rate;    /* Events a second. */
    int64_t credit;   /* In thousandths of an event. */
    uint64_t credited_at;
    uint64_t sent, dropped, untold;
    struct storm_timer *timer;
};

void outlet_init(struct outlet *outlet, const struct storm_stage *stage,
                 const char *what, uint64_t rate);
bool outlet_has_room(struct outlet *outlet);
void outlet_send(struct outlet *outlet, const struct event *event);
/* Sends an event that does not count against the rate. */
void outlet_insist(struct outlet *outlet, const struct event *event);
/* Emits the gap that is due, without waiting for its second to end. */
void outlet_flush(struct outlet *outlet);
void outlet_free(struct outlet *outlet);
