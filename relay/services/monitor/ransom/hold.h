/* The two reasons for which writes wait: an incident, and a snapshot. */
#pragma once

#include <storm/service.h>

struct hold {
    struct storm_gate *gate;
    bool is_held, is_frozen;
    struct storm_timer *lapse;
    struct storm_report *freezing; /* The answer that waits for the drain. */
};

int hold_create(struct hold *hold, struct storm_disk *disk,
                struct storm_error *error);
void hold_destroy(struct hold *hold);

void hold_set(struct hold *hold, bool is_held);
/* Answers the report once no write is in flight. */
int hold_freeze(struct hold *hold, unsigned seconds,
                struct storm_report *report, struct storm_error *error);
/* Fails if there is no freeze, or none any more. */
int hold_thaw(struct hold *hold, struct storm_error *error);
