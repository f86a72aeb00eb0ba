/* Reads one full commit from the ring. */
#pragma once

#include "log.h"
#include "super.h"

/* Fills in the commit, whose sequence is set, from the blocks at *position, and
 * moves that past them. It keeps at most budget bytes of content. Returns 1, 0
 * if the commit is incomplete, or an error: EBADMSG if all is there but a
 * checksum is wrong. */
int jbd2_read_transaction(const struct jbd2_super *super, struct jbd2_log *log,
                          size_t budget, uint32_t *position,
                          struct journal_commit *commit,
                          struct storm_error *error);

/* Content that begins like a header is logged with zeroes in that place. */
void jbd2_unescape(uint8_t *block);
