/* A request, from store_submit to its answer. */
#pragma once

#include "gather.h"

struct request {
    struct store *store;
    unsigned volume;
    struct storm_io *io;
    storm_done_fn *done;
    void *context;
    int err;
    struct tag tag;
    bool is_stream; /* It begins where the volume's last one ended. */
    TAILQ_ENTRY(request) open_link, link;
    struct request_queue *queue; /* Where link is, if anywhere. */

    struct gather gather;
    /* The blocks at its two ends, where it has only a part of them. */
    uint8_t *edges;

    /* A write, zero or discard: */
    struct range_claim claim;
    bool has_claim;
    struct store_write write; /* The pieces that are in no batch yet. */
    unsigned open_parts;      /* In batches. */
    uint64_t sifted_at;       /* The store's sweeps, then. */
    uint64_t starved_at;      /* The store's clock, when it found no room. */

    uint64_t sequence; /* What a flush must cover. */
    uint64_t began_ms; /* Of a read. */
};

/* The blocks that a request touches, and those that it has whole. The second
 * range may be empty, with its end before its start. */
struct extent {
    uint64_t first, end;
    uint64_t whole_first, whole_end;
};

struct extent extent_of(const struct store *store, const struct storm_io *io);

static inline bool is_edge(const struct extent *extent, uint64_t block)
{
    return block < extent->whole_first || block >= extent->whole_end;
}

/* With room for so many wants and pieces. */
struct request *request_make(struct store_volume *volume, struct storm_io *io,
                             size_t wants, size_t pieces);
void request_want(struct request *request, uint64_t block, unsigned goal,
                  void *buffer);
/* Where a block's content is put together: in the request's own data, or in a
 * buffer of the edges. */
uint8_t *request_buffer(struct request *request, const struct extent *extent,
                        uint64_t block);
/* The bytes of a block that are the request's: how many, and where they start
 * in the block and in the request's data. */
size_t request_overlap(const struct request *request, uint64_t block,
                       size_t *in_block, size_t *in_data);

/* For store_sharing's passed. */
void request_tell_passed(const struct request *request, uint64_t first,
                         uint64_t end);

/* Moves it to the end of a queue, or with NULL out of its own. */
void request_queue_in(struct request *request, struct request_queue *queue);
void request_release(struct request *request);
/* Answers and frees it, as soon as it has no open parts. The first error
 * counts. */
void request_finish(struct request *request, int err);
/* Likewise, for the error of a gather. */
void request_fail_unread(struct request *request, int err);
/* Calls back the makers of requests that have ended. */
void requests_answer(struct store *store);
