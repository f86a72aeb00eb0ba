/* Passive mode: each initiator's own session goes through to the storage, and
 * the services see its data on the way.
 *
 * The relay's own session, the leg, carries no data. Before a new session may
 * send a command, the leg asks the LUN what it is. That proves it to be the
 * same volume, and waits for the writes of sessions that have ended.
 */
#pragma once

#include "passive/passage.h"
#include "target/target.h"

struct passive {
    /* The owner fills in these. The target lends its port and its counters,
     * and answers discovery. */
    struct target *target;
    struct leg *leg;
    struct export export;

    TAILQ_HEAD(, passage) passages; /* Oldest first. */
    struct timer poll;              /* While anything waits for the leg. */
    storm_callback_fn *stopped;
    void *stopped_context;
};

void passive_init(struct passive *passive);
/* Takes a connection that the target has diverted. */
void passive_accept(struct passive *passive, int socket);
/* Refuses a stack, once open, that shows another disk than the one below. */
int passive_check(const struct passive *passive, struct storm_error *error);
/* Drains every session, and calls done when the storage is through with them.
 */
void passive_stop(struct passive *passive, storm_callback_fn *done,
                  void *context);
/* Tells each session, with its next command. */
void passive_raise_attention(struct passive *passive, enum sense sense);

/* For a passage whose login has just succeeded: opens it in due course. Fails
 * if there are too many sessions. */
int passive_admit(struct passive *passive, struct passage *passage,
                  struct storm_error *error);
/* For one that has closed. */
void passive_forget(struct passive *passive, struct passage *passage);
