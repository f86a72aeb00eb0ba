/* One partial copy: its requests, its state, and what it lacks. */
#pragma once

#include "state.h"

/* sweep is called whenever there may be something to sweep. */
void partial_copy_init(struct partial_copy *copy, struct partial *partial,
                       size_t index, struct storm_disk *leg,
                       storm_callback_fn *sweep);
void partial_copy_clear(struct partial_copy *copy);

/* Takes a new request, and frees it. If it is not done, the copy fails and has
 * missed it; only a read then gives the join an error. */
void partial_copy_submit(struct partial_copy *copy, struct storm_io *io,
                         struct join *join);
void partial_copies_flush(struct partial *partial, struct join *join);
/* The copy fails unless the deadline is ended in time. */
void deadline_begin(struct partial_copy *copy, struct deadline *deadline,
                    uint64_t milliseconds);
void deadline_end(struct partial_copy *copy, struct deadline *deadline);

/* Leaves a range to the sweep. Before anything more is written to the copy, or
 * a write is answered, it must be demoted. */
void partial_copy_miss(struct partial_copy *copy, struct span span);
void partial_copy_miss_all(struct partial_copy *copy);
void partial_copies_miss(struct partial *partial, const struct spans *spans);

/* Tells the host. */
void partial_copy_set(struct partial_copy *copy, enum partial_state state,
                      const char *reason);
void partial_copy_fail(struct partial_copy *copy, const char *reason);
void partial_copy_bar(struct partial_copy *copy, const char *reason);
/* Each whole copy that has doubts is rebuilding from now on. */
void partial_copies_demote(struct partial *partial, const char *reason);
/* Resumes, maybe at once, when the record calls no copy whole that is not. If
 * that takes too long, or io is aborted, the waiter has an error. io may be
 * NULL. */
void after_demotions(struct partial *partial, struct waiter *waiter,
                     const struct storm_io *io,
                     void (*resume)(struct waiter *waiter));
/* For the waiters_timer. */
void waiters_review(void *partial);
