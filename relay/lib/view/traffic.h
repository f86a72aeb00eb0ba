/* Works out what reads and writes touch. It tells the observer of content, and
 * marks metadata that is written in place as dirty.
 */
#pragma once

#include "view/state.h"

void traffic_read(struct storm_view *view, const struct storm_io *io);
/* Takes a write, zero or discard that is over. One that failed may have landed
 * in part. */
void traffic_written(struct storm_view *view, const struct storm_io *io,
                     bool failed);
/* Stops recording races, and marks the metadata among them as dirty. */
void traffic_settle_races(struct storm_view *view);
void traffic_mark_dirty(struct filesystem *fs, uint64_t block);
void traffic_disturb_layout(struct storm_view *view);

/* Tells of an access that has its offset in the area. */
void traffic_tell(struct storm_view *view, const struct filesystem *fs,
                  struct storm_access access);
/* Holds a write to a block back, until traffic_resolve. */
void traffic_doubt_block(struct filesystem *fs, uint64_t block);
/* Tells of the doubtful writes whose owners an applied plan has just read, if
 * the blocks are still theirs. */
void traffic_resolve(struct storm_view *view, struct filesystem *fs,
                     const struct plan *plan);
/* Likewise for those that have waited long enough, or for all. */
void traffic_expire(struct storm_view *view, struct filesystem *fs, bool all);
