/* Holds what the view sees against the rules, and emits the events. */
#pragma once

#include "alerts.h"
#include "merges.h"
#include "progress.h"
#include "verdicts.h"

struct watcher {
    struct storm_view *view;
    struct rules rules;
    struct progress *progress[RULES_MAX_RULES];
    struct verdicts verdicts;
    struct merges merges;
    struct alerts alerts;
    struct outlet log, gaps;
};

/* rate bounds the events a second, and apart from them the alerts. */
void watcher_init(struct watcher *watcher, const struct storm_stage *stage,
                  struct storm_view *view, uint64_t rate);
/* Takes over the rules. One that is as it was keeps its progress. */
void watcher_set_rules(struct watcher *watcher, struct rules *rules);

void watcher_accessed(struct watcher *watcher,
                      const struct storm_access *access);
void watcher_changed(struct watcher *watcher,
                     const struct storm_change *change);
void watcher_gap(struct watcher *watcher, const struct storm_gap *gap);

void watcher_status(const struct watcher *watcher, struct storm_report *report);
/* Emits all that waits to be merged or counted. */
void watcher_flush(struct watcher *watcher);
void watcher_free(struct watcher *watcher);
