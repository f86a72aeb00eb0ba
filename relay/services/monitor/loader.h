/* Gets the rules from the options and the rule file, at first and again. */
#pragma once

#include "watcher.h"

struct loader {
    const struct storm_stage *stage;
    struct watcher *watcher;

    /* The rest is for a reload that is under way. */
    struct storm_report *report;
    struct rules rules;
    struct storm_error error;
    int result;
    storm_callback_fn *quiet;
    void *quiet_context;
};

/* In create. */
int loader_load(struct loader *loader, struct storm_error *error);
/* The reload command. If the file is bad, the rules stay as they were. */
int loader_reload(struct loader *loader, struct storm_report *report,
                  struct storm_error *error);
void loader_quiesce(struct loader *loader, storm_callback_fn *done,
                    void *context);
