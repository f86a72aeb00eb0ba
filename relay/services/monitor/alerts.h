/* Alerts leave at once. Their repeats are counted, and follow as one. */
#pragma once

#include <sys/queue.h>

#include "outlet.h"
#include "type.h"

struct alert {
    const char *rule;   /* NULL for an alert line. */
    const char *detail; /* A rule's evidence, or the line's glob. */
    enum type access;
    const char *filesystem, *path;
    const char *old_path, *link; /* May be NULL. */
};

struct alerts {
    /* The second keeps a flood of alert lines from costing a rule its alert. */
    struct outlet of_lines, of_rules;
    void *tree; /* For tsearch. */
    TAILQ_HEAD(, recent) by_age;
    size_t size;
    struct storm_timer *timer;
    /* The globs that have had their alert in this second of a flood. */
    void *spared;
    uint64_t spared_until;
};

void alerts_init(struct alerts *alerts, const struct storm_stage *stage,
                 uint64_t rate);
void alerts_raise(struct alerts *alerts, const struct alert *alert);
void alerts_flush(struct alerts *alerts);
/* Follows alerts_flush. */
void alerts_free(struct alerts *alerts);
