/* A checkpoint merges the log into new trees, and makes them the store's root.
 * It is the only way in which the catalogue changes. Writes go on meanwhile. */
#pragma once

#include "draft.h"

/* What a checkpoint is to do besides. */
struct amendment {
    /* It runs after the merge. It leaves an error in the scribe. */
    void (*apply)(struct draft *draft, void *context);
    void *context;
    /* A volume whose tree it replaces, so that its writes need no merging. */
    const struct version *replaces;
    bool is_forced; /* It commits even if nothing has changed. */
    bool is_last;   /* Of a clean stop. */
};

/* Whether the log or a ring is half full. */
bool checkpoint_is_pressing(const struct store *store);

/* Fiber, with store->checkpointing locked. It has every write that was sent
 * before the call. amendment may be NULL. */
int checkpoint_take_locked(struct store *store,
                           const struct amendment *amendment,
                           struct storm_error *error);
/* Fiber. The same, but it takes the lock. */
int checkpoint_take(struct store *store, const struct amendment *amendment,
                    struct storm_error *error);

/* For store_employ: takes them when they are due. */
void checkpoint_keep_taking(void *store);
