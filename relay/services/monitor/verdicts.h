/* What the rules make of a file under all its names, remembered by file. */
#pragma once

#include <storm/view.h>

#include "rules.h"

#define VERDICT_MAX_STEP_NAMES 8

/* Names are indexes for storm_view_path. */
struct verdict {
    bool is_logged;
    uint8_t step_name_count;
    uint16_t name; /* The one that alerts, or else the first that is watched. */
    uint16_t step_names[VERDICT_MAX_STEP_NAMES];
    const char *alert;   /* The glob of the alert line, or NULL. */
    uint64_t stepped_at; /* When the rules last heard of this access. */
};

struct verdicts {
    struct storm_view *view;
    const struct rules *rules;
    struct verdict_slot *slots;
};

void verdicts_init(struct verdicts *verdicts, struct storm_view *view,
                   const struct rules *rules);
/* The answer lasts until the next call. */
struct verdict *verdicts_get(struct verdicts *verdicts, struct storm_file file,
                             enum type type);
/* The rules have changed. */
void verdicts_forget(struct verdicts *verdicts);
void verdicts_free(struct verdicts *verdicts);
