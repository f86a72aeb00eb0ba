/* Compares the copies that are in-sync with the original, a step at a time. */
#include <errno.h>
#include <stdlib.h>

#include "chunk.h"
#include "requests.h"

#define CHUNK_BYTES MIB

struct comparison {
    struct partial *partial;
    uint64_t *next, *bytes;
    partial_differs_fn *differs;
    partial_done_fn *done;
    void *context;

    struct range_claim claim;
    struct chunk chunk;
    uint8_t *theirs[PARTIAL_MAX_COPIES];
    size_t copy; /* That is being told of. */
    struct waiter turn;
    struct join reads;
};

static void end(struct comparison *comparison, const char *failure)
{
    struct partial *partial = comparison->partial;
    struct storm_error error;

    range_release(&partial->lock, &comparison->claim);
    if (failure)
        storm_fail(&error, EIO, "%s", failure);
    comparison->done(comparison->context, failure ? &error : NULL);
    for (size_t i = 0; i < PARTIAL_MAX_COPIES; i++)
        free(comparison->theirs[i]);
    chunk_clear(&comparison->chunk);
    free(comparison);
    work_end(partial);
}

static void tell(void *context, struct span span, uint8_t *data)
{
    struct comparison *comparison = context;

    comparison->differs(comparison->context, span.offset,
                        span.end - span.offset, 1u << comparison->copy);
}

static bool is_comparable(const struct partial_copy *copy)
{
    return copy->is_whole && !copy->has_doubts;
}

static void all_are_read(struct join *reads)
{
    struct comparison *comparison = CONTAINER(reads, struct comparison, reads);
    const char *failure = "no partial copy is in-sync";

    if (reads->err) {
        end(comparison, "a read failed");
        return;
    }
    EACH_COPY(copy, comparison->partial) {
        if (!comparison->theirs[copy->index] || !is_comparable(copy))
            continue;
        comparison->copy = copy->index;
        chunk_visit(&comparison->chunk, comparison->theirs[copy->index], tell,
                    comparison);
        failure = NULL;
    }
    end(comparison, failure);
}

static void read_all(struct waiter *turn)
{
    struct comparison *comparison = CONTAINER(turn, struct comparison, turn);
    struct chunk *chunk = &comparison->chunk;

    join_begin(&comparison->reads, all_are_read);
    chunk_read(chunk, comparison->partial, NULL, &comparison->reads);
    EACH_COPY(copy, comparison->partial)
        if (is_comparable(copy))
            comparison->theirs[copy->index] =
                chunk_read_copy(chunk, copy, &comparison->reads);
    join_end(&comparison->reads, 0);
}

static void range_is_still(struct range_claim *claim)
{
    struct comparison *comparison = CONTAINER(claim, struct comparison, claim);
    struct partial *partial = comparison->partial;

    if (is_indexing(partial)) {
        end(comparison, "the volume is being indexed anew");
        return;
    }
    *comparison->next =
        chunk_fill(&comparison->chunk, partial->choice,
                   (struct span){claim->offset, claim->offset + claim->length},
                   CHUNK_BYTES);
    *comparison->bytes = comparison->chunk.bytes;
    after_commits(partial, &comparison->turn, read_all);
}

void partial_verify(struct partial *partial, uint64_t offset, uint64_t *next,
                    uint64_t *bytes, partial_differs_fn *differs,
                    partial_done_fn *done, void *context)
{
    struct comparison *comparison = storm_allocate(sizeof *comparison);
    struct chunk trial = {0};
    uint64_t end =
        chunk_fill(&trial, partial->choice,
                   (struct span){offset, partial->size}, CHUNK_BYTES);

    *comparison = (struct comparison){
        partial,
        next,
        bytes,
        differs,
        done,
        context,
        .claim = {offset, end - offset, .is_shared = true,
                  .granted = range_is_still},
    };
    work_begin(partial);
    range_acquire(&partial->lock, &comparison->claim);
}
