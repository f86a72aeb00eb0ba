/* What a read of one volume or snapshot may return.
 *
 * Each sector has a list of values. A read must give one that had begun when
 * the read ended, and that no other had replaced when it began. A value
 * replaces those that ended before it began, once it is acknowledged or has
 * been read. Unless it is durable, it stops doing so if a cache and the relay
 * are both lost.
 *
 * Only a few windows are used. They lie far apart, and across the edges of the
 * map's nodes, so that a small store has a deep map. Times are ticks.
 */
#pragma once

#include "storage.h"

#define WINDOWS 5
#define WINDOW_BLOCKS 10

/* A volume has one of these sizes, and the windows that fit. */
#define SMALL_VOLUME UINT64_C(0x100000)
#define MEDIUM_VOLUME (8 * SMALL_VOLUME)
#define LARGE_VOLUME (3072 * SMALL_VOLUME)

struct history;

/* One block in repeats_in is written with content that others have too. */
void histories_init(uint32_t block_size, unsigned repeats_in);
uint64_t window_offset(unsigned window);
unsigned windows_within(uint64_t size);

/* All zeroes. The name is for messages, and is not copied. */
struct history *history_new(const char *name);
/* Each sector is one that the original had at some time from since to now. */
struct history *history_copy(const struct history *original, uint64_t since,
                             const char *name, bool is_snapshot);

enum outcome {
    SUCCEEDED,
    /* A read of a store that cannot write, which the next opener may belie. */
    GLIMPSED,
    FAILED,      /* It may yet take effect, at a restart. */
    INTERRUPTED, /* Any part of it took effect, as the next read will show. */
};

/* Fills in the data of a write. Returns the tick to give to history_end. */
uint64_t history_begin(struct history *history, const struct storm_io *io);
/* Checks the data of a read. */
void history_end(struct history *history, const struct storm_io *io,
                 uint64_t began, enum outcome outcome);

/* Likewise. One that is interrupted must happen to all sectors or to none. */
uint64_t history_begin_rollback(struct history *history,
                                const struct history *snapshot);
void history_end_rollback(struct history *history, uint64_t began,
                          enum outcome outcome);

/* A new relay serves. What was written before last_loss need not be there,
 * unless it was flushed. If the relay can write, what it has found is final. */
void history_restart(struct history *history, uint64_t last_loss,
                     bool is_final);
