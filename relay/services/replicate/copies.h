/* How a copy goes from one state to another.
 *
 *   OUTSIDE -> BEHIND -> REBUILDING -> TRUSTED <-> SUSPECT
 *                ^-----------+------------+-----------+   (dropped)
 */
#pragma once

#include "volume.h"

/* Its connection has ended. A trusted copy becomes suspect. */
void copy_lose(struct copy *copy, const char *why);
/* Ends its connection, and loses it. */
void copy_hang_up(struct copy *copy, const char *why);
/* It has failed, and is kept out for longer each time. If it is current,
 * another must be trusted. */
void copy_drop(struct copy *copy, const char *why);
/* Likewise, for a request that ended with err. */
void copy_drop_for(struct copy *copy, enum storm_op op, int err);
void copy_back_off(struct copy *copy);
/* A trusted copy has answered, so the suspects are not needed. */
void copies_drop_suspects(struct volume *volume);

/* A copy has been admitted: a suspect, or one that is behind. */
void copy_trust(struct copy *copy);
void copy_start_rebuild(struct copy *copy);
/* Whatever it holds. If it is current, another must be trusted. */
void copy_rebuild_whole(struct copy *copy);
/* Takes it out of the record. If it is current, another must be trusted. */
void copy_expel(struct copy *copy, const char *why);

/* The trusted copies may differ in this range, which is in the intent. */
void copies_doubt(struct volume *volume, uint64_t offset, uint64_t length);
/* It has failed a flush or a write with FUA, and may have lost all that was not
 * flushed. That cannot wait for the other copies' answers: reads would see it,
 * and another flush would cover it up. */
void copy_fail_flush(struct copy *copy, enum storm_op op, int err);

/* Promotes the copies that are rebuilt, and expels those that are retired. */
void copies_advance(struct volume *volume);
