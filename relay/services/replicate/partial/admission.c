/* Which copies may be written: at the start, and when one comes back. */
#include <errno.h>
#include <stdlib.h>

#include "copy.h"
#include "kinship.h"

/* ---- Holding a copy against the original, within a time ---- */

typedef void trial_fn(void *context, struct partial_copy *copy,
                      const struct kinship *kinship);

struct trial {
    struct partial_copy *copy;
    trial_fn *done;
    void *context;
    struct deadline deadline;
};

static void copy_was_read(void *context)
{
    struct trial *trial = context;

    deadline_end(trial->copy, &trial->deadline);
}

static void trial_is_over(void *context, const struct kinship *kinship)
{
    struct trial *trial = context;
    struct partial *partial = trial->copy->partial;

    trial->done(trial->context, trial->copy, kinship);
    free(trial);
    work_end(partial);
}

static void try(struct partial_copy *copy, trial_fn *done, void *context)
{
    struct partial *partial = copy->partial;
    struct trial *trial = storm_allocate(sizeof *trial);

    *trial = (struct trial){copy, done, .context = context};
    work_begin(partial);
    deadline_begin(copy, &trial->deadline,
                   MAX(PARTIAL_VET_MS, partial->host.timeout_ms));
    kinship_test(&(struct kinship_case){partial->original, copy->leg,
                                        copy->trail.durable, trial,
                                        copy_was_read, trial_is_over});
}

/* ---- Opening ---- */

struct opening {
    struct partial *partial;
    uint32_t known, whole;
    partial_done_fn *done;
    void *context;
    struct join tests;
    struct storm_error error;
};

static void opened(struct join *tests)
{
    struct opening *opening = CONTAINER(tests, struct opening, tests);
    struct partial *partial = opening->partial;

    opening->done(opening->context,
                  opening->error.code ? &opening->error : NULL);
    free(opening);
    work_end(partial);
}

/* A copy that was not whole may have missed the guest's own mkfs. It is kept
 * when it joins, but is no reason to stop unless the original is blank. */
static void first_test_is_done(void *context, struct partial_copy *copy,
                               const struct kinship *kinship)
{
    struct opening *opening = context;

    if (kinship->doubt.code &&
        (opening->whole & 1u << copy->index || kinship->original_is_blank))
        opening->error = kinship->doubt;
    join_end(&opening->tests, 0);
}

static void index_original(void *context)
{
    struct opening *opening = context;

    storm_view_open(opening->partial->view, &opening->error);
}

static void original_is_indexed(void *context)
{
    struct opening *opening = context;

    join_begin(&opening->tests, opened);
    EACH_COPY(copy, opening->partial) {
        if (opening->known & 1u << copy->index) {
            opening->tests.pending++;
            try(copy, first_test_is_done, opening);
        }
    }
    join_end(&opening->tests, 0);
}

void partial_open(struct partial *partial, uint64_t size, uint32_t known,
                  uint32_t whole, partial_done_fn *done, void *context)
{
    struct opening *opening = storm_allocate(sizeof *opening);

    *opening =
        (struct opening){partial, known, whole, done, .context = context};
    partial->size = size;
    EACH_COPY(copy, partial)
        partial_copy_miss_all(copy);
    work_begin(partial);
    storm_work(index_original, original_is_indexed, opening);
}

/* ---- Copies that come and go ---- */

static void go_live(struct partial_copy *copy, const char *reason)
{
    copy->phase = COPY_LIVE;
    copy->is_kin = true;
    copy->is_held = false;
    copy->total = 0;
    storm_timer_start(copy->sweep_timer, 0);
    partial_copy_set(copy, PARTIAL_REBUILDING, reason);
}

/* A guest may have formatted the volume while a copy was away. So one that the
 * sentinels vouch for is doubted only if it has changed meanwhile. */
static void admit(struct partial_copy *copy, const struct kinship *kinship)
{
    struct partial *partial = copy->partial;
    bool is_known = copy->is_kin && !kinship->copy_lacks_mark;

    if (!copy->is_kin)
        copy->is_precious = kinship->copy_has_filesystem;
    if (kinship->failure.code) {
        partial_copy_fail(copy, kinship->failure.message);
    } else if (partial->is_lost) {
        partial_copy_fail(copy, PARTIAL_KEPT "the original is lost");
    } else if (kinship->doubt.code && !is_known) {
        partial_copy_bar(copy, kinship_plea(kinship).message);
    } else if (copy->is_precious &&
               storm_view_condition(partial->view) == STORM_VIEW_DAMAGED) {
        partial_copy_fail(copy, PARTIAL_KEPT
                          "the original's file system is damaged; rebuild the "
                          "copy to overwrite it");
    } else {
        if (!is_known || kinship->copy_lacks_filesystem) {
            mark_clear(&copy->trail.durable);
            partial_copy_miss_all(copy);
        }
        go_live(copy, is_known       ? "it was away"
                      : copy->is_kin ? "it has changed while it was away"
                                     : "the relay has started");
    }
}

static void vet(struct partial_copy *copy);

static void copy_is_vetted(void *context, struct partial_copy *copy,
                           const struct kinship *kinship)
{
    copy->is_vetting = false;
    if (copy->phase != COPY_JOINING || copy->partial->is_closing)
        return;
    if (copy->vetted_failures == copy->failures)
        admit(copy, kinship);
    else
        vet(copy);
}

static void vet(struct partial_copy *copy)
{
    copy->is_vetting = true;
    copy->vetted_failures = copy->failures;
    try(copy, copy_is_vetted, NULL);
}

void partial_copy_joined(struct partial *partial, size_t index, bool overwrite)
{
    struct partial_copy *copy = &partial->copies[index];

    if (partial->is_closing)
        return;
    if (overwrite && !partial->is_lost) {
        copy->is_precious = false;
        copy->trail = (struct trail){0};
        partial_copy_miss_all(copy);
        go_live(copy, "it is made anew");
    } else if (copy->phase == COPY_OUT) {
        copy->phase = COPY_JOINING;
        if (!copy->is_vetting)
            vet(copy);
    }
}

void partial_copy_left(struct partial *partial, size_t index, const char *why)
{
    partial_copy_fail(&partial->copies[index], why);
}

/* ---- Without only= ---- */

struct vetting {
    partial_done_fn *done;
    void *context;
};

static void tell_verdict(void *context, const struct kinship *kinship)
{
    struct vetting vetting = *(struct vetting *)context;
    struct storm_error error = kinship->failure;

    free(context);
    if (error.code)
        error.code = EIO;
    else if (kinship->doubt.code)
        error = kinship_plea(kinship);
    vetting.done(vetting.context, error.code ? &error : NULL);
}

void partial_vet(struct storm_disk *current, struct storm_disk *copy,
                 partial_done_fn *done, void *context)
{
    struct vetting *vetting = storm_allocate(sizeof *vetting);

    *vetting = (struct vetting){done, context};
    kinship_test(&(struct kinship_case){current, copy, .context = vetting,
                                        .done = tell_verdict});
}
