/* What a store tells a cache above it or below it, and when it passes it by. */
#include <endian.h>
#include <errno.h>

#include "core/loop.h"
#include "store/pool/label.h"
#include "store_rig.h"
#include "trusting_shelf.h"

#define SIZE (64 * MIB)
#define LEAF 256 /* Blocks. */
#define SECTORS (DISK_SIZE / 512)
/* trusting_shelf keeps the first, and not the second. */
#define KEPT STORM_CLASS_UNDER_2MB
#define REFUSED STORM_CLASS_UNDER_1MB

static struct trusting_shelf *above;
/* What a cache below has last been told of each sector. */
static struct heard {
    uint32_t op, flags, io_class, hints;
} heard[SECTORS];
static unsigned cached_reads;

static int listen_below(const struct storm_io *io)
{
    for (uint64_t at = io->offset; at < io->offset + io->length; at += 512)
        heard[at / 512] =
            (struct heard){io->op, io->flags, io->io_class, io->hints};
    cached_reads += io->op == STORM_READ && !(io->flags & STORM_UNCACHED);
    return io->op == STORM_CLASSIFY ? -ENOSYS : 0; /* The rig would zero it. */
}

static void format_with_caches(struct rig *rig)
{
    rig->config.pool.shelf = &above->shelf;
    rig->config.pool.is_heeded_below = rig->disk.can_classify = true;
    rig->config.limits.cached_nodes = 16;
    rig->fault = listen_below;
    rig_format(rig, SIZE);
}

static void collect(struct rig *rig)
{
    CHECK(!store_collect(rig->store, &rig->error));
}

static void begin(struct job *job, struct store_volume *volume,
                  struct storm_io asked, int byte)
{
    *job = (struct job){storm_io_new(asked.op, asked.offset * BLOCK,
                                     (asked.length ?: 1) * BLOCK, NULL),
                        {0}};
    job->io->flags = asked.flags;
    job->io->io_class = asked.io_class;
    job->io->hints = asked.hints;
    if (asked.op == STORM_WRITE)
        memset(job->io->data, byte, job->io->length);
    store_submit(volume, job->io, job_done, errand_begin(&job->errands));
}

/* As run, with the request's fields by name. Its range is in blocks. */
#define ASK(volume, byte, ...) ask(volume, (struct storm_io){__VA_ARGS__}, byte)

static int ask(struct store_volume *volume, struct storm_io asked, int byte)
{
    struct job job;

    begin(&job, volume, asked, byte);
    return job_wait(&job);
}

static const struct heard *heard_at(struct rig *rig, const uint8_t *place)
{
    return &heard[(place - rig->image) / 512];
}

static const struct copy *copy_with(int byte)
{
    for (struct copy *at = above->copies; at < above->copies + SHELF_SLOTS;
         at++)
        if (at->is_held && at->data[0] == byte &&
            !memcmp(at->data, at->data + 1, BLOCK - 1))
            return at;
    return NULL;
}

static bool both_know(struct rig *rig, int byte, uint32_t io_class,
                      uint32_t hints)
{
    const struct heard *below = heard_at(rig, rig_find_data(rig, byte));
    const struct copy *copy = copy_with(byte);

    return below->io_class == io_class && below->hints == hints && copy &&
           copy->io_class == io_class && copy->hints == hints;
}

/* ---- Tags ---- */

static void test_neighbours_keep_their_own_classes(struct rig *rig)
{
    static const uint32_t classes[] = {0, 5, 32, 2, 2, 33};
    struct job jobs[COUNT(classes)];

    format_with_caches(rig);
    for (unsigned i = 0; i < COUNT(jobs); i++)
        begin(
            &jobs[i], rig->main,
            (struct storm_io){STORM_WRITE, .offset = i, .io_class = classes[i]},
            i + 1);
    for (unsigned i = 0; i < COUNT(jobs); i++) {
        CHECK(!job_wait(&jobs[i]));
        CHECK(both_know(rig, i + 1, classes[i] % 33, 0));
    }
}

static void test_the_map_and_the_journal_are_marked(struct rig *rig)
{
    struct pointer pointer;
    uint8_t leaf[BLOCK] = {0};

    format_with_caches(rig);
    CHECK(!put(rig->main, 0, 1));
    CHECK(heard_at(rig, rig_find(rig, "StorMjr1", 8, 512))->hints ==
          STORM_HINT_JOURNAL);
    CHECK(heard[rig->first_super / 512].hints == STORM_HINT_JOURNAL);
    collect(rig);
    pointer = rig_pointer(rig, 0);
    memcpy(leaf,
           &(uint64_t[]){htole64(pointer.address), htole64(pointer.checksum)},
           16);

    const struct heard *node = heard_at(rig, rig_find(rig, leaf, BLOCK, BLOCK));
    CHECK(node->op == STORM_WRITE && node->hints == STORM_HINT_MAP);

    /* The shelf outlives the store here, which shows that it has the map. */
    CHECK(!rig_close(rig) && !rig_open(rig, 0));
    cached_reads = 0;
    CHECK(get(rig->main, 0) == 1 && !cached_reads);
    rig->config.pool.shelf = NULL;
    CHECK(!rig_close(rig) && !rig_open(rig, 0));
    CHECK(get(rig->main, 0) == 1 && cached_reads == 2);
    CHECK(node->op == STORM_READ && node->hints == STORM_HINT_MAP);
}

static bool reads_as_base(struct store_volume *volume, uint64_t block, int byte)
{
    CHECK(get(volume, block) == byte);
    return copy_with(byte)->hints == STORM_HINT_BASE;
}

static void test_base_is_what_the_snapshot_has(struct rig *rig)
{
    format_with_caches(rig);
    CHECK(!put(rig->main, 0, 1) && !put(rig->main, 1, 2));
    CHECK(!put(rig->main, LEAF, 3));
    collect(rig);
    CHECK(!reads_as_base(rig->main, 0, 1));
    CHECK(!store_snapshot(rig->store, "main", "base", &rig->error));
    CHECK(!store_clone(rig->store, "base", "clone", &rig->error));

    struct store_volume *base = rig_attach(rig, "base");
    struct store_volume *clone = rig_attach(rig, "clone");
    CHECK(!put(clone, 1, 4) && !put(clone, 2 * LEAF, 5));
    for (unsigned round = 0; round < 2; round++) { /* The log, and the tree. */
        CHECK(reads_as_base(clone, 0, 1) && reads_as_base(clone, LEAF, 3));
        CHECK(!reads_as_base(clone, 1, 4));
        CHECK(!reads_as_base(clone, 2 * LEAF, 5));
        CHECK(reads_as_base(base, 1, 2) && reads_as_base(rig->main, 1, 2));
        collect(rig);
    }
    store_detach(clone);
    store_detach(base);

    /* The first answer is a guess, for want of the snapshot's map. */
    CHECK(!rig_close(rig) && !rig_open(rig, 0));
    clone = rig_attach(rig, "clone");
    for (unsigned level = 0; level < 2; level++)
        CHECK(reads_as_base(clone, 1, 4));
    CHECK(!reads_as_base(clone, 1, 4));
    store_detach(clone);
}

static void test_a_late_class_finds_the_places(struct rig *rig)
{
    format_with_caches(rig);
    CHECK(!put(rig->main, 7, 1));
    CHECK(!store_snapshot(rig->store, "main", "base", &rig->error));
    CHECK(!put(rig->main, LEAF, 2));
    collect(rig);
    CHECK(!put(rig->main, 3 * LEAF, 3) && !put(rig->main, 3, 4));

    CHECK(!ASK(rig->main, 0, STORM_CLASSIFY, .offset = 4,
               .length = SIZE / BLOCK - 4, .io_class = KEPT));
    CHECK(both_know(rig, 1, KEPT, STORM_HINT_BASE));
    CHECK(both_know(rig, 2, KEPT, 0) && both_know(rig, 3, KEPT, 0));
    CHECK(both_know(rig, 4, 0, 0));
    CHECK(ASK(rig->main, 0, STORM_CLASSIFY, .offset = SIZE / BLOCK) == -EINVAL);
    CHECK(get(rig->main, 7) == 1 && get(rig->main, 3 * LEAF) == 3);
}

static void test_the_dead_are_given_up(struct rig *rig)
{
    rig->config.limits.discard_rows = 1024;
    format_with_caches(rig);
    for (int byte = 1; byte <= 100; byte++)
        CHECK(!ASK(rig->main, byte, STORM_WRITE, .offset = byte,
                   .io_class = KEPT));
    for (int byte = 1; byte <= 100; byte++)
        CHECK(byte % 7 < 2 || !run(rig->main, STORM_DISCARD, byte, 1, 0));
    collect(rig);
    for (int byte = 1; byte <= 100; byte++)
        CHECK(byte % 7 < 2
                  ? both_know(rig, byte, KEPT, 0)
                  : !copy_with(byte) &&
                        heard_at(rig, rig_find_data(rig, byte))->hints ==
                            STORM_HINT_JOURNAL);
}

/* ---- Safety ---- */

static void test_a_place_that_is_written_anew_has_no_copy(struct rig *rig)
{
    format_with_caches(rig);
    CHECK(!ASK(rig->main, 1, STORM_WRITE, .io_class = KEPT));

    /* The next place has one, as if no collection had told of its death. */
    struct shelf_block stale = {.place = copy_with(1)->place + (1 << 16),
                                .data = rig_find_data(rig, 1)};
    shelf_keep(&above->shelf, &stale, 1);
    CHECK(!ASK(rig->main, 2, STORM_WRITE, .offset = 1, .io_class = REFUSED));
    CHECK(rig_find_data(rig, 2) == (uint8_t *)stale.data + BLOCK);
    CHECK(get(rig->main, 1) == 2);
}

static void test_only_the_guests_reads_take_a_copy(struct rig *rig)
{
    struct store_findings found;

    format_with_caches(rig);
    CHECK(!put(rig->main, 0, 1));
    collect(rig);

    uint8_t *block = rig_find_data(rig, 1);
    block[9] = 0;
    CHECK(get(rig->main, 0) == 1 && above->hits == 1);
    CHECK(ASK(rig->main, 0, STORM_READ, .flags = STORM_UNCACHED) == -EIO);
    CHECK(!store_check(rig->store, &found, NULL, NULL, &rig->error));
    CHECK(found.lost_blocks == 1);
    block[9] = 1;

    /* A replay, and a collection with no node in memory. */
    struct rig crashed;
    CHECK(!put(rig->main, 1, 2));
    rig_init(&crashed, rig);
    crashed.fault = listen_below;
    CHECK(!rig_open(&crashed, POOL_READ_ONLY));
    CHECK(rig_status(&crashed).counters.replayed_records);
    rig_end(&crashed);
    CHECK(!rig_close(rig) && !rig_open(rig, 0));
    collect(rig);
    CHECK(above->hits == 1 && !cached_reads);
}

static void run_tests(void *context)
{
    static void (*const tests[])(struct rig *) = {
        test_neighbours_keep_their_own_classes,
        test_the_map_and_the_journal_are_marked,
        test_base_is_what_the_snapshot_has,
        test_a_late_class_finds_the_places,
        test_the_dead_are_given_up,
        test_a_place_that_is_written_anew_has_no_copy,
        test_only_the_guests_reads_take_a_copy,
    };

    for (size_t i = 0; i < COUNT(tests); i++) {
        struct rig rig;

        above = trusting_shelf_new();
        cached_reads = 0;
        rig_init(&rig, NULL);
        tests[i](&rig);
        rig_end(&rig);
        trusting_shelf_free(above);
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
