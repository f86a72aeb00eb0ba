/* The ranges whose class may have changed, told a batch at a time. Each gets
 * the class that it has when its turn comes, so none is out of date. */
#pragma once

#include "late.h"

/* Marks the volume from offset on, and returns where that ends. */
typedef uint64_t judge_fn(void *context, uint64_t offset, struct mark *mark);

struct revision;

struct revision *revision_new(struct late *late, judge_fn *judge,
                              void *context);
/* These only take note. If too many ranges wait, all is revised. */
void revision_add(struct revision *revision, uint64_t offset, uint64_t length);
void revision_add_all(struct revision *revision);
/* Tells a batch now, and the rest in later turns. */
void revision_advance(struct revision *revision);
/* The ranges that are yet to be told. */
uint64_t revision_pending(const struct revision *revision);
/* Gives up on those, and on any that follow. */
void revision_stop(struct revision *revision);
void revision_free(struct revision *revision);
