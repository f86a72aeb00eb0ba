/* An incident, and how it is told. */
#pragma once

#include "evidence.h"

#define INCIDENT_ID_ROOM 37

struct incident {
    char id[INCIDENT_ID_ROOM]; /* Empty if none is open. */
    int64_t opened_ms;
    bool is_held;
    char dismissed[INCIDENT_ID_ROOM]; /* The last one that was. */
    struct evidence evidence;
};

bool incident_id_is_valid(const char *id);
/* Opens one with a new ID, and raises its alert. */
void incident_open(struct incident *incident, const struct storm_stage *stage);
/* Closes it as a false alarm. */
void incident_dismiss(struct incident *incident);

void incident_status(const struct incident *incident,
                     struct storm_report *report);
/* The evidence, and as many files from offset on as an answer has room for. */
void incident_describe(const struct incident *incident, size_t offset,
                       struct storm_report *report);
