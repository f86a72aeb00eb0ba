/* Where a block with some checksum may be. It is only a hint: what is stale or
 * missing here costs space, and never data.
 *
 * The index is a log-structured merge tree in the store's hidden volume. Memory
 * has the hints that were used last, and a filter for each run. Read state.h
 * first; doc/source/contributor/dedup.rst has the reasons and the format.
 */
#pragma once

#include "store/store.h"

#define INDEX_LEAST_MEMORY (64 * 1024)

struct index;

/* ---- Its life ---- */

/* With a memory of 0, it takes some more as the store fills. */
struct index *index_new(struct store *store, uint64_t memory);
/* Before the start: requests will have classes, so it is to keep a trail of
 * what is read, and some blocks are meant to have no hint. */
void index_expect_classes(struct index *index);
/* Fiber. Once the store is open for writing. It cannot fail: what cannot be
 * read is made anew from the map. */
void index_start(struct index *index);
/* Fiber. Saves it. Once no request is open, and before store_close. */
void index_stop(struct index *index);
/* After store_close. */
void index_free(struct index *index);

/* ---- What the store tells: see struct store_sharing ---- */

void index_placed(struct index *index, struct pointer pointer);
void index_seen(struct index *index, struct pointer pointer);
void index_swept(struct index *index);
/* These blocks may be copied soon. */
void index_note_read(struct index *index, uint64_t position, uint64_t count);
/* Takes back index_placed, if that hint is yet to be saved. Returns whether. */
bool index_withdraw(struct index *index, struct pointer pointer);

/* ---- Asking ---- */

/* Keeps in memory what is in the index already, for it may be wanted soon. */
void index_remember(struct index *index, struct pointer pointer);
/* Has the processor fetch what the next two will look at. */
void index_prefetch(const struct index *index, uint64_t checksum);
/* From memory alone: the address, or 0. */
uint64_t index_recall(const struct index *index, uint64_t checksum);
/* Likewise, from what was just read: an address or 0 for each piece, or NULL if
 * there is none. Free it. */
uint64_t *index_retrace(struct index *index, const struct store_write *write);
/* Likewise: whether a search may find it. */
bool index_may_have(const struct index *index, uint64_t checksum);

typedef void index_found_fn(void *context, uint64_t address);

/* Looks on the store. If it returns true, found follows later, with the newest
 * address or 0. If tie is aborted, it waits for no absent storage. */
bool index_search(struct index *index, uint64_t checksum,
                  const struct storm_io *tie, index_found_fn *found,
                  void *context);

struct index_status {
    uint64_t hints, runs;
    uint64_t bytes, memory;
    uint64_t page_reads, refills; /* Since the start. */
    bool is_refilling;
};

struct index_status index_status(const struct index *index);
