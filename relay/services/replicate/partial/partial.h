/* The data path with only=: the original is the one full copy, and the others
 * get the chosen files and what it takes to mount them.
 *
 * This is all that the rest of the service sees. The host keeps the records,
 * admits copies and reports on them; every request is handled here. All runs on
 * the loop, and a callback may come inside the call that asks for it.
 */
#pragma once

#include <storm/service.h>

#define PARTIAL_MAX_COPIES 8

/* Starts the reason of a failed copy that may hold what the original has lost.
 * Nothing but a person's word may overwrite or replace it. */
#define PARTIAL_KEPT "kept: "

/* How long a copy may take to be read, with its journals, before it joins. */
#define PARTIAL_VET_MS 30000

struct partial;

enum partial_state {
    PARTIAL_FAILED,
    /* Failed, and it must not join until a person asks: an original that is
     * older than the copy will not always look so. */
    PARTIAL_BARRED,
    PARTIAL_REBUILDING,
    PARTIAL_IN_SYNC, /* Only such a copy is whole. */
};

struct partial_host {
    void *context;
    uint64_t timeout_ms;
    uint64_t patience_ms;  /* How long a request may wait for the record. */
    uint64_t rebuild_rate; /* Bytes a second. */

    /* Records and reports a change, and calls done once that is durable. The
     * leg of a copy that failed has been reset: let it join again later. */
    void (*set_state)(void *context, size_t copy, enum partial_state state,
                      const char *reason, storm_callback_fn *done,
                      void *done_context);
    /* The original no longer holds what was written to it. From now on every
     * request fails, and the copies are left as they are. Record that the
     * original is not current. */
    void (*lost_original)(void *context, const char *reason);
};

struct partial_progress {
    uint64_t left, total; /* Bytes of the volume to look through. */
    uint64_t repaired;
};

typedef void partial_done_fn(void *context, const struct storm_error *error);
/* copies has a bit for each that differs from the original. */
typedef void partial_differs_fn(void *context, uint64_t offset, uint64_t length,
                                uint32_t copies);

/* In create. Reads the only= options. The original is the disk below. */
int partial_create(struct storm_stage *stage, const struct partial_host *host,
                   struct partial **partial, struct storm_error *error);
/* Before partial_open. The leg has been taken. The copy starts as failed. */
void partial_add_copy(struct partial *partial, size_t copy,
                      struct storm_disk *leg);

/* Indexes the original, and holds it against some copies: a bit for each that
 * the record knows, is connected and is not to be overwritten; and for those of
 * them that the record calls whole. Writes nothing. Fails with ESTALE if the
 * original is not what they were made from. */
void partial_open(struct partial *partial, uint64_t size, uint32_t known,
                  uint32_t whole, partial_done_fn *done, void *context);
/* After an open that succeeded, once the record calls no copy whole; and before
 * all that follows here. */
void partial_start(struct partial *partial);
void partial_submit(struct partial *partial, struct storm_io *io);

/* The copy is connected and admitted: brings it up to date. With overwrite, a
 * person has asked for it, so all is compared whatever the copy holds; it may
 * then have joined already. */
void partial_copy_joined(struct partial *partial, size_t copy, bool overwrite);
/* Its connection broke, or it is retired. Calls set_state, unless it had
 * failed. */
void partial_copy_left(struct partial *partial, size_t copy, const char *why);

/* The original has grown, or the export has: size is the export's. */
void partial_resize(struct partial *partial, uint64_t size);

/* Compares what the in-sync copies should have, from offset on, for one step of
 * at most 1 MiB of reading. Sets *next, and *bytes to what it read. */
void partial_verify(struct partial *partial, uint64_t offset, uint64_t *next,
                    uint64_t *bytes, partial_differs_fn *differs,
                    partial_done_fn *done, void *context);

struct partial_progress partial_progress(struct partial *partial, size_t copy);
/* Adds the fields of the view. */
void partial_status(struct partial *partial, struct storm_report *report);

/* At any time after create. May still call set_state. */
void partial_quiesce(struct partial *partial, storm_callback_fn *done,
                     void *context);
void partial_destroy(struct partial *partial);

/* Without only=, and with no struct partial: may a partial copy be overwritten
 * from a current one? ESTALE says that it is to be barred, and any other error
 * that one could not be read. */
void partial_vet(struct storm_disk *current, struct storm_disk *copy,
                 partial_done_fn *done, void *context);
