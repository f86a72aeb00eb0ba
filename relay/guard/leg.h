/* The legs that are open: for each a port, and where it leads. */
#pragma once

#include <jansson.h>
#include <netinet/in.h>

#include "core/loop.h"
#include "terms.h"

/* The connections of one leg, logged in or not. */
#define LEG_MAX_LINKS 8

/* Counts what may happen only so often. */
struct allowance {
    uint64_t ends;
    unsigned used;
};

struct leg {
    /* As the agent sent it. The strings of the terms point into it. */
    json_t *description;
    struct terms terms;
    struct sockaddr_in address, client, portal;

    struct watch listener;
    /* The oldest first. */
    TAILQ_HEAD(, link) links;
    struct allowance logins, notes;
    unsigned notes_left_out;

    struct task release;
    TAILQ_ENTRY(leg) entry;
};

/* Makes these the only legs. One whose description is unchanged keeps its
 * connections, and those of any other are reset before this returns. A leg
 * that cannot be opened is an error, but does not hold up the rest. */
int legs_replace(json_t *descriptions, struct storm_error *error);

/* Whether the leg may trouble its target with another login now. */
bool leg_may_log_in(struct leg *leg);

/* Keeps a line for the agent's log, unless the leg has had many of late. */
void leg_note(struct leg *leg, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Returns a new array of the lines kept since the last call. */
json_t *legs_take_notes(void);
