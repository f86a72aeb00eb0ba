/* Brings a file system's model up to date with its next commit, or with its
 * dirty blocks: plans that, has it reviewed, applies it, and tells of it.
 */
#pragma once

#include "view/state.h"

/* Sets view->update. Calls ready, maybe at once, when the plan is made and has
 * been reviewed. Then it is to be finished. With is_resent, the
 * commit is the one that was parked. */
void update_start(struct storm_view *view, struct filesystem *fs,
                  enum plan_source source, bool is_resent,
                  storm_callback_fn *ready);
/* Whether dirty blocks that show half of a change may wait for the rest. */
bool update_may_wait(const struct storm_view *view,
                     const struct filesystem *fs);
/* If planning takes too long, ready is called once more, ahead of its time.
 * Nothing is followed from then on, and no write need wait. */
bool update_is_overdue(const struct update *update);
/* False if the journal had no commit to give, or no plan could be made. */
bool update_has_plan(const struct update *update);
/* The write that would have completed the commit has failed, or is cancelled.
 * The commit is then not applied, but parked until that write comes again. */
void update_lose_write(struct update *update, const struct storm_io *write,
                       int err);
void update_finish(struct storm_view *view);
/* Whether this is the write of a commit that was parked. */
bool update_is_resent(const struct filesystem *fs,
                      const struct storm_io *write);
