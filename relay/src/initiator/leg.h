/* A remote LUN as a disk that rides out lost connections.
 *
 * While the target is away, requests are held and the leg keeps dialling. What
 * was in flight is sent again, once the LUN has proved to be the same one.
 *
 * A leg that a service has taken dials just so, but fails its requests instead:
 * see storm_leg_take.
 */
#pragma once

#include "core/disk.h"
#include "initiator/initiator.h"
#include "initiator/probe.h"

TAILQ_HEAD(leg_requests, leg_request);

struct leg {
    /* The owner fills in these, and the initiator's own. opened runs once;
     * error is NULL on success. */
    struct initiator initiator;
    uint64_t patience_ms; /* How long a request may take before it fails. */
    bool never_writes;    /* The disk is read-only, whatever the LUN is. */
    void (*opened)(struct leg *leg, const struct storm_error *error);
    /* May be NULL. Runs each time a different volume is found. */
    storm_callback_fn *misled;
    void *misled_context;

    /* Set by storm_leg_take. Then opened never runs, and news does instead. */
    bool is_taken;
    struct task news;
    storm_callback_fn *changed;
    void *changed_context;

    struct storm_disk disk;
    enum {
        LEG_CONNECTING,
        LEG_PROBING,
        LEG_READY,
    } state;
    bool was_ready, is_lost;
    bool owes_probe; /* One that starts after the latest leg_rescan. */
    struct storm_error trouble; /* Why it is not connected. */
    struct probe probe;
    struct lun_facts facts;
    struct storm_leg_state shown;
    char url_text[URL_TEXT_SIZE];

    struct leg_requests requests; /* Oldest first. */
    struct timer redial, probe_deadline, retry, overdue;
    uint64_t redial_ms;
    uint64_t cache_losses; /* How often the LUN may have lost its cache. */
};

void leg_init(struct leg *leg);
/* A failure of the first connection is reported, not retried, unless the leg
 * is taken. */
void leg_open(struct leg *leg);
/* Asks the LUN for its size anew, now or as soon as it can be reached. The
 * disk has that size when the state is next LEG_READY. */
void leg_rescan(struct leg *leg);
/* Gives up the connection, if it has one, and logs in anew. */
void leg_redial(struct leg *leg, const char *why);
/* For two that have connected. The portals tell nothing, since one LUN can have
 * many. */
bool leg_may_be_same(const struct leg *a, const struct leg *b);
/* No request may be open. Free the leg only after deferred tasks have run. */
void leg_close(struct leg *leg);
