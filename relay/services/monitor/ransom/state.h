/* The file in which an incident, a hold and the evidence outlive the relay. It
 * has names of files, and none of their content. */
#pragma once

#include "incident.h"

struct state {
    /* The owner fills in these. */
    const struct storm_stage *stage;
    const char *path; /* NULL to keep nothing. */
    struct incident *incident;
    storm_callback_fn *idle; /* The last save has ended. */
    void *context;

    struct save *running, *next;
};

/* A missing file is an empty one. */
int state_load(struct state *state, struct storm_error *error);
/* Saves in the background. A report, if given, is answered after that. */
void state_save(struct state *state, struct storm_report *report);
