/* The blocks of a journal that have been written and not yet used. What is
 * left on the disk from earlier laps of the ring is never mistaken for them.
 */
#pragma once

#include "journal.h"

struct jbd2_log;

struct jbd2_log *jbd2_log_new(const struct journal_source *source,
                              uint32_t block_count);
void jbd2_log_free(struct jbd2_log *log);

/* Whether blocks may have been written before the log began to be kept. If so,
 * the disk answers for every block that is not known. */
void jbd2_log_inherit(struct jbd2_log *log, bool inherit);

/* Takes whole sectors of one block. */
void jbd2_log_put(struct jbd2_log *log, uint32_t position, size_t offset,
                  const uint8_t *data, size_t length);
void jbd2_log_forget(struct jbd2_log *log, uint32_t position);

/* A block, if all of it is in memory. Else NULL. */
const uint8_t *jbd2_log_peek(const struct jbd2_log *log, uint32_t position);
/* Forgets such a block, and gives it to the caller to free. Else NULL. */
uint8_t *jbd2_log_take(struct jbd2_log *log, uint32_t position);

/* Copies a block. Returns 1, 0 if not all of it has come, or an error. */
int jbd2_log_get(struct jbd2_log *log, uint32_t position, uint8_t *block,
                 struct storm_error *error);
/* Copies what the disk holds. */
int jbd2_log_read(struct jbd2_log *log, uint32_t position, uint8_t *block,
                  struct storm_error *error);
