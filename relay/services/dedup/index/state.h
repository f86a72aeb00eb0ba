/* What the parts of the index share.
 *
 *   sheaf, recent, run, filter  where hints are kept
 *   trail                       what was just read
 *   manifest                    the list of runs, on the store
 *   tidy                        saving, merging and scanning runs
 *   refill                      making it all anew, from the store's map
 *   warden                      when each of those is due
 *   search, index               what the service calls
 */
#pragma once

#include "index.h"
#include "recent.h"
#include "run.h"
#include "sheaf.h"
#include "store/fiber.h"
#include "trail.h"

#define MANIFEST_REGION 0
#define MAX_RUNS 24
/* The most hints that are gathered for one run, */
#define LARGEST_BATCH 16384
/* and that are held if runs cannot be written. */
#define MAX_UNSAVED (8 * LARGEST_BATCH)

struct index {
    struct store *store;
    struct store_volume *hidden; /* From the start to the stop. */
    uint64_t memory;             /* As it was given. */
    uint64_t salt;
    bool expects_classes;

    struct recent recent;
    struct trail trail;
    struct sheaf unsaved, saving; /* For the next run, and the one under way. */
    size_t batch;
    uint64_t unsaved_since;

    VECTOR(struct run *) runs; /* Oldest first. A newer one overrules. */
    uint64_t regions;          /* A bit for each that is taken. */
    uint64_t filter_bytes;
    uint64_t missing; /* At most so many stored blocks have no hint. */

    /* Runs that are no longer listed here, but may be in the manifest. */
    VECTOR(struct run) retired;
    bool is_manifest_stale;

    /* After an open, a free place may pass for used. If it was discarded, it
     * can read as its old content now and as another later, as on replicas that
     * differ. So no run is believed until a collection has told them apart. */
    bool believes_runs;

    struct condition changed, settled;
    unsigned fibers; /* Those that use the hidden volume. */
    bool is_stopping, is_settled, is_scanning;
    uint64_t rest_until; /* After an error. */

    bool is_collecting;     /* On a fiber of the index's own. */
    struct fiber *refiller; /* That fiber, while it takes what is seen. */
    size_t refilled;        /* Its part of the unsaved hints. */
    bool is_thinning;       /* It takes only what seems to have a hint. */
    uint64_t collect_after;

    uint64_t page_reads, refills;
};

uint64_t index_key(const struct index *index, uint64_t checksum);
uint64_t index_count(const struct index *index);
/* Whether any run's filter lets the key through. */
bool index_filters_pass(const struct index *index, uint64_t key);
/* The memory that is set aside for hints. Filters have the rest. */
uint64_t index_hint_bytes(const struct index *index);

/* The blocks in use in the store, garbage included. */
uint64_t index_used_blocks(const struct index *index);
/* Whether so many pages can be written, and leave the guest some room. */
bool index_has_room(const struct index *index, uint64_t pages);

/* ---- Runs ---- */

/* With a region and pages for so many hints, but in no list. NULL if there is
 * no region or no room. */
struct run *index_new_run(struct index *index, uint64_t count);
/* Takes it out of the list, if it is there, and frees it. */
void index_retire(struct index *index, struct run *run);

/* The bytes that a filter may have for so many keys, once `freed` are. */
uint64_t index_filter_share(const struct index *index, uint64_t keys,
                            uint64_t freed);
void index_make_filter(struct index *index, struct filter *filter,
                       uint64_t keys);
void index_drop_filter(struct index *index, struct filter *filter);
