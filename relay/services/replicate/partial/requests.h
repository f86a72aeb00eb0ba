/* The guest's requests. A write goes to the original first, so that the view
 * can tell what it is, and then what is wanted of it goes to the copies.
 *
 * Each write is judged by the last commit that the view has taken in. So it
 * waits until the copies have that commit, which in turn waits for its arrears.
 */
#pragma once

#include "state.h"

void requests_submit(struct partial *partial, struct storm_io *io);
/* Queues what the view has told, when no write has come back to carry it. */
void requests_take_update(struct partial *partial);
/* Resumes when the copies have all the commits that the view has now. */
void after_commits(struct partial *partial, struct waiter *waiter,
                   void (*resume)(struct waiter *waiter));
