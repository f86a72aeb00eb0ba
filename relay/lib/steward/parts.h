/* What the steward's files offer each other. */
#pragma once

#include "steward.h"

/* ---- opened.c ---- */

/* As store_find_version, with the reason if there is none. */
int steward_find(const struct steward *steward, const char *name,
                 struct store_version *version, struct storm_error *error);
void steward_label(const struct store_version *version,
                   char label[STORM_LABEL_SIZE]);
/* Tells those who have a version open of its size. */
void steward_follow_growth(struct steward *steward);

/* ---- size.c ---- */

int steward_read_size(struct steward *steward, struct storm_error *error);
/* Fiber. Grows the volume that is served, if size= says so. */
int steward_settle_size(struct steward *steward, struct storm_error *error);
/* Has that done in the background, and tells the relay. */
void steward_follow_room(struct steward *steward);

/* ---- listing.c ---- */

/* Adds the fields of one version, or nothing if there is none. */
void steward_describe(const struct steward *steward, const char *name,
                      struct storm_report *report);
/* Adds a page of the tree, from its first'th line. */
void steward_list(const struct steward *steward, uint64_t first,
                  struct storm_report *report);
/* Another number whenever the tree is another. */
uint64_t steward_revision(const struct steward *steward);

/* ---- check.c ---- */

/* Fiber. */
int steward_check(struct steward *steward, struct storm_error *error);
