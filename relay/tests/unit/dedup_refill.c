/* A refill of dedup's index, beside a guest that writes. The warden rests, so
 * that hints are saved only when a test says so. */
#include "core/loop.h"
#undef NEW /* The store has its own. */
#include "index/refill.h"
#include "index/tidy.h"
#include "sift.h"
#include "store_rig.h"

#define STORED 600 /* Blocks: over two batches, and two fifths of the disk. */

static void start_new_write(struct job *job, struct rig *rig, uint64_t block)
{
    static uint64_t serial;

    *job = (struct job){storm_io_new(STORM_WRITE, block * BLOCK, BLOCK, NULL),
                        {0}};
    serial++;
    memcpy(memset(job->io->data, 1, BLOCK), &serial, sizeof serial);
    store_submit(rig->main, job->io, job_done, errand_begin(&job->errands));
}

static void write_new(struct rig *rig, uint64_t first, uint64_t count)
{
    struct job job;

    for (uint64_t block = first; block < first + count; block++) {
        start_new_write(&job, rig, block);
        CHECK(!job_wait(&job));
    }
}

/* Returns once it has taken a batch, and waits for that to be saved. */
static void begin_refill(struct rig *rig, struct index *index)
{
    write_new(rig, 0, STORED);
    CHECK(index->unsaved.hints.count == STORED && STORED > 2 * index->batch);
    index->missing = STORED;
    refill_start(index);
    while (index->is_collecting && index->unsaved.hints.count == STORED)
        fiber_sleep(1);
    CHECK(index->refiller);
}

static void test_a_guest_does_not_crowd_it_out(struct rig *rig,
                                               struct index *index)
{
    begin_refill(rig, index);
    while (index->is_collecting) {
        CHECK(!tidy_save(index));
        fiber_sleep(1);
    }
    CHECK(index->refills == 1 && !index->missing);
}

static void test_it_gives_way_to_a_write(struct rig *rig, struct index *index)
{
    struct job job;

    index->believes_runs = false;
    begin_refill(rig, index);
    while (index->refiller) {
        start_new_write(&job, rig, 0);
        while (job.errands.open && !rig_status(rig).is_starved)
            fiber_sleep(1);
        if (job.errands.open) {
            /* Its very next look is its last. */
            condition_signal(&index->changed);
            fiber_sleep(1);
            CHECK(!index->refiller);
        }
        CHECK(!job_wait(&job));
    }
    while (index->is_collecting)
        fiber_sleep(1);
    /* It is still owed, but its collection has been of use. */
    CHECK(!index->refills && index->missing && index->believes_runs);
}

static void run_tests(void *context)
{
    static void (*const tests[])(struct rig *, struct index *) = {
        test_a_guest_does_not_crowd_it_out,
        test_it_gives_way_to_a_write,
    };

    for (size_t i = 0; i < COUNT(tests); i++) {
        struct sifter sifter = {0};
        struct rig rig;

        rig_init(&rig, NULL);
        rig.config.sharing = sifter_hooks(&sifter);
        rig_format(&rig, DISK_SIZE);
        sifter.store = rig.store;
        sifter.index = index_new(rig.store, INDEX_LEAST_MEMORY);
        index_start(sifter.index);
        sifter.index->rest_until = storm_now() + 3600000;
        tests[i](&rig, sifter.index);
        index_stop(sifter.index);
        rig_end(&rig);
        index_free(sifter.index);
    }
    loop_stop();
}

int main(void)
{
    loop_init();
    fiber_start(run_tests, NULL);
    loop_run();
    return 0;
}
