/* What the store's simulation seldom or never comes to: its limits, damage that
 * no parity covers, and races that take a held request. */
#include <endian.h>
#include <errno.h>

#include "core/loop.h"
#include "store/pool/label.h"
#include "store_rig.h"

#define LEAF 256 /* Blocks. */
#define SIZE (64 * MIB)

static void collect(struct rig *rig)
{
    CHECK(!store_collect(rig->store, &rig->error));
}

static void reopen(struct rig *rig)
{
    CHECK(!rig_close(rig));
    CHECK(!rig_open(rig, 0));
}

/* ---- Limits ---- */

static void test_the_largest_volume(struct rig *rig)
{
    uint64_t blocks = STORE_MAX_SIZE / BLOCK;

    rig_format(rig, STORE_MAX_SIZE);
    CHECK(!put(rig->main, 0, 1));
    CHECK(!store_snapshot(rig->store, "main", "short", &rig->error));
    CHECK(!put(rig->main, blocks - 1, 2) && !put(rig->main, blocks / 2, 3));
    CHECK(put(rig->main, blocks, 4) == -EINVAL);
    collect(rig);
    CHECK(!run(rig->main, STORM_ZERO, 1, blocks - 2, 0));
    reopen(rig);
    CHECK(get(rig->main, 0) == 1 && get(rig->main, blocks - 1) == 2);
    CHECK(get(rig->main, blocks / 2) == 0);

    CHECK(!run(rig->main, STORM_DISCARD, 0, blocks, 0));
    collect(rig);
    CHECK(rig_status(rig).used ==
          2 * BLOCK); /* The snapshot's, and its leaf. */
}

static int take_snapshot(struct rig *rig, unsigned number)
{
    char name[STORE_NAME_SIZE];

    sprintf(name, "snapshot-%u", number);
    return store_snapshot(rig->store, "main", name, &rig->error);
}

static void test_the_most_versions(struct rig *rig)
{
    unsigned most = STORE_MAX_VERSIONS - 2;
    struct store_version version;

    rig_format(rig, SIZE);
    for (unsigned i = 0; i < most; i++) {
        CHECK(i % 100 || !put(rig->main, 0, 1 + i / 100));
        CHECK(!take_snapshot(rig, i));
    }
    CHECK(take_snapshot(rig, most) == -EMLINK && !take_snapshot(rig, 7));
    CHECK(!store_delete(rig->store, "snapshot-1000", &rig->error));
    CHECK(!take_snapshot(rig, most));
    collect(rig);
    reopen(rig);
    CHECK(store_find_version(rig->store, "snapshot-1001", &version));
    CHECK_TEXT(version.parent, "snapshot-999");

    struct store_volume *snapshot = rig_attach(rig, "snapshot-1001");
    CHECK(get(snapshot, 0) == 11 && put(snapshot, 0, 1) == -EROFS);
    store_detach(snapshot);
}

/* ---- Damage to the map ---- */

static void test_a_lost_page_of_versions(struct rig *rig)
{
    struct store_volume *volume;

    rig_format(rig, SIZE);
    CHECK(!put(rig->main, 0, 1));
    for (unsigned i = 0; i < 40; i++)
        CHECK(!take_snapshot(rig, i));
    collect(rig);
    CHECK(!rig_close(rig));

    uint8_t *name = rig_find(rig, "snapshot-39", 12, 64);
    *name ^= 1;
    CHECK(!rig_open(rig, 0));
    CHECK(get(rig->main, 0) == 1);
    CHECK(store_attach(rig->store, "snapshot-39", &volume, &rig->error) ==
          -EIO);
    CHECK(store_delete(rig->store, "snapshot-39", &rig->error) == -EIO);
    CHECK(store_collect(rig->store, &rig->error) == -EBADMSG);
    CHECK(put(rig->main, 0, 2) == -EIO);

    *name ^= 1;
    collect(rig);
    CHECK(!put(rig->main, 0, 2));
    volume = rig_attach(rig, "snapshot-39");
    CHECK(get(volume, 0) == 1);
    store_detach(volume);
}

/* Returns a byte of the second of three leaves. */
static uint8_t *make_three_leaves(struct rig *rig)
{
    rig_format(rig, SIZE);
    for (unsigned i = 0; i < 3; i++)
        CHECK(!run(rig->main, STORM_WRITE, i * LEAF, 8, 1 + i));
    collect(rig);

    struct pointer pointer = rig_pointer(rig, LEAF);
    uint64_t bytes[] = {htole64(pointer.address), htole64(pointer.checksum)};
    return rig_find(rig, bytes, sizeof bytes, BLOCK);
}

static void note_loss(void *context, const struct store_loss *loss)
{
    CHECK_TEXT(loss->version, "main");
    CHECK(loss->is_map && loss->offset == MIB && loss->length == MIB);
}

static void test_a_lost_leaf_costs_only_its_range(struct rig *rig)
{
    uint8_t *leaf = make_three_leaves(rig);
    struct store_findings findings;

    *leaf ^= 1;
    CHECK(get(rig->main, LEAF) == -EIO && put(rig->main, LEAF, 9) == -EIO);
    CHECK(run(rig->main, STORM_DISCARD, LEAF - 1, 2, 0) == -EIO);
    CHECK(!store_check(rig->store, &findings, note_loss, NULL, &rig->error));
    CHECK(findings.lost_blocks == 1);

    /* What is under it stays, in case it can be read again. */
    CHECK(store_collect(rig->store, &rig->error) == -EBADMSG);
    CHECK(
        strstr(rig_status(rig).trouble.message, "1048576 bytes from 1048576"));
    CHECK(!run(rig->main, STORM_WRITE, 0, LEAF, 9));
    *leaf ^= 1;
    CHECK(run(rig->main, STORM_READ, LEAF, 8, 0) == 2);

    *leaf ^= 1;
    CHECK(!run(rig->main, STORM_DISCARD, LEAF, LEAF, 0));
    CHECK(!put(rig->main, LEAF, 9));
    collect(rig);
    CHECK(!rig_status(rig).trouble.code);
    CHECK(get(rig->main, LEAF) == 9 && get(rig->main, 2 * LEAF) == 3);
}

static void test_a_leaf_lost_under_a_write_holds_checkpoints_up(struct rig *rig)
{
    uint8_t *leaf = make_three_leaves(rig);

    CHECK(!put(rig->main, LEAF, 8) && !put(rig->main, 0, 9));
    *leaf ^= 1;

    uint64_t used = rig_status(rig).used;
    CHECK(take_snapshot(rig, 1) == -EBADMSG);
    CHECK(rig_status(rig).used == used && rig_status(rig).versions == 1);
    CHECK(get(rig->main, LEAF) == 8);

    *leaf ^= 1;
    reopen(rig);
    CHECK(get(rig->main, LEAF) == 8 && get(rig->main, LEAF + 1) == 2);
}

/* ---- Damage after a crash ---- */

static uint8_t *find_record(struct rig *rig, unsigned sequence)
{
    uint8_t *at = rig->image;

    while (memcmp(at, "StorMjr1", 8) || at[24] != sequence)
        CHECK((at += 512) < rig->image + DISK_SIZE);
    return at;
}

static void test_replay_tells_damage_from_torn_writes(struct rig *rig)
{
    struct rig copy;

    rig_format(rig, SIZE);
    CHECK(!run(rig->main, STORM_WRITE, 0, 3, 1));
    collect(rig);
    CHECK(!put(rig->main, 0, 2) && !run(rig->main, STORM_FLUSH, 0, 0, 0));
    CHECK(!put(rig->main, 1, 3) && !put(rig->main, 2, 4));
    CHECK(!put(rig->main, 3, 5));

    rig_init(&copy, rig);
    *rig_find_data(&copy, 2) ^= 1;
    *rig_find_data(&copy, 3) ^= 1;
    find_record(&copy, 4)[60] ^= 1;
    CHECK(!rig_open(&copy, POOL_READ_ONLY));
    CHECK(get(copy.main, 0) == -EIO);
    CHECK(get(copy.main, 1) == 1 && get(copy.main, 2) == 1);
    CHECK(get(copy.main, 3) == 5);
    CHECK(!rig_close(&copy));

    find_record(&copy, 2)[60] ^= 1;
    CHECK(rig_open(&copy, POOL_READ_ONLY) == -EBADMSG);
    CHECK(strstr(copy.error.message, "lost record 2"));
    CHECK(!rig_open(&copy, POOL_SALVAGE));
    CHECK(get(copy.main, 0) == 1 && get(copy.main, 3) == 5);
    rig_end(&copy);
}

/* As if the record were on a member that the first opener could not reach. */
static void test_a_record_of_an_earlier_run_stays_dead(struct rig *rig)
{
    struct rig first, second;

    rig_format(rig, SIZE);
    CHECK(!put(rig->main, 0, 1) && !put(rig->main, 0, 2));

    rig_init(&first, rig);
    find_record(&first, 2)[60] ^= 1;
    CHECK(!rig_open(&first, 0) && get(first.main, 0) == 1);

    rig_init(&second, &first);
    find_record(&second, 2)[60] ^= 1;
    CHECK(!rig_open(&second, POOL_READ_ONLY) && get(second.main, 0) == 1);
    CHECK(!rig_status(&second).counters.replayed_records);
    rig_end(&second);
    rig_end(&first);
}

/* Past that count it stops at a blank stretch, which a discard may leave. */
static void test_an_erase_is_told_of_replayed_rows(struct rig *rig)
{
    static struct table table;
    struct badge badge;
    struct rig copy;

    /* The next checkpoints fit in these gaps, and the large write does not. */
    rig_format(rig, SIZE);
    CHECK(!run(rig->main, STORM_WRITE, 0, 32, 1));
    for (unsigned block = 0; block < 32; block += 2)
        CHECK(!run(rig->main, STORM_DISCARD, block, 1, 0));
    collect(rig);
    reopen(rig);
    CHECK(!run(rig->main, STORM_WRITE, 32, 128, 2));

    uint64_t last_row = address_row(rig_pointer(rig, 159).address);
    rig_init(&copy, rig);
    CHECK(!rig_open(&copy, 0));
    CHECK(!super_decode(&table, &badge, copy.image + SUPER_OFFSET(0)));
    CHECK(table.rows_written > last_row);
    rig_end(&copy);
}

/* Or a torn write would leave none. */
static void test_the_damaged_superblock_is_written_first(struct rig *rig)
{
    rig_format(rig, SIZE);
    for (unsigned copy = 0; copy < SUPER_COPIES; copy++) {
        CHECK(!rig_close(rig));
        rig->image[SUPER_OFFSET(copy) + 100] ^= 1;
        rig->first_super = 0;
        CHECK(!rig_open(rig, 0) && rig->first_super == SUPER_OFFSET(copy));
    }
}

/* Its size would be believed, and memory be spent on that. */
static void test_a_store_must_fit_its_disk(struct rig *rig)
{
    rig_format(rig, SIZE);
    CHECK(!rig_close(rig));
    rig->disk.geometry.size -= BLOCK;
    CHECK(rig_open(rig, POOL_SALVAGE) == -EIO);
    CHECK(strstr(rig->error.message, "it is too small"));
    rig->disk.geometry.size += BLOCK;
    CHECK(!rig_open(rig, 0));
}

/* ---- A disk that fails for a while ---- */

static int refuse_superblocks(const struct storm_io *io)
{
    return writes_superblock(io) ? -ENOSPC : 0;
}

static void test_an_order_in_doubt_is_not_called_refused(struct rig *rig)
{
    rig_format(rig, SIZE);
    rig->fault = refuse_superblocks;
    CHECK(take_snapshot(rig, 1) == -EIO && rig->error.code == EIO);
    CHECK(strstr(rig->error.message, strerror(ENOSPC)));
    rig->fault = NULL;
    while (take_snapshot(rig, 1) < 0)
        fiber_sleep(50);
    CHECK(rig_status(rig).versions == 2);
}

/* Fails a heartbeat, and both superblocks in the survey that follows. */
static int fail_a_survey(const struct storm_io *io)
{
    static struct table table;
    static uint64_t next;
    struct badge badge;

    if (writes_superblock(io)) {
        CHECK(!super_decode(&table, &badge, io->data));
        CHECK(!(table.entries[0].flags & ENTRY_RING_GAP));
    }
    if (io->op != STORM_READ || io->offset != next || next == RING_OFFSET)
        return 0;
    next += next ? SUPER_SIZE : LABEL_SIZE;
    return -EIO;
}

/* With no parity, a crash would then leave a store that never opens. */
static void test_failed_reads_put_no_gap_in_the_journal(struct rig *rig)
{
    rig_format(rig, SIZE);
    CHECK(!put(rig->main, 0, 1));
    rig->fault = fail_a_survey;
    while (!rig_status(rig).findings.checked_blocks)
        fiber_sleep(10);
}

/* ---- Races ---- */

static void collect_aside(void *rig)
{
    collect(rig);
}

static void test_a_sweep_waits_for_a_slow_read(struct rig *rig)
{
    struct job slow;

    rig_format(rig, SIZE);
    CHECK(!put(rig->main, 0, 1));
    rig->slow_block = rig_find_data(rig, 1);
    job_start(&slow, rig->main, STORM_READ, 0, BLOCK, 0);
    CHECK(!put(rig->main, 0, 2));

    fiber_start(collect_aside, rig);
    while (!rig_status(rig).is_collecting &&
           !rig_status(rig).counters.collections)
        fiber_sleep(1);
    CHECK(!run(rig->main, STORM_WRITE, 1, 4, 3));
    rig_carry_out(rig, rig->held);
    CHECK(job_wait(&slow) == 1);
    while (!rig_status(rig).counters.discarded_rows)
        fiber_sleep(1);
}

static void test_an_aborted_write_never_lands(struct rig *rig)
{
    struct job part, aborted;

    rig_format(rig, SIZE);
    CHECK(!put(rig->main, 0, 1));
    rig->slow_block = rig_find_data(rig, 1);
    job_start(&part, rig->main, STORM_WRITE, 512, 512, 1);
    job_start(&aborted, rig->main, STORM_WRITE, 0, BLOCK, 2);
    io_abandon(aborted.io);
    CHECK(job_wait(&aborted) == -ECANCELED);
    rig_carry_out(rig, rig->held);
    CHECK(job_wait(&part) == 0 && get(rig->main, 0) == 1);
}

static void roll_back_aside(void *context)
{
    struct rig *rig = context;

    CHECK(!store_rollback(rig->store, "main", "snapshot-1", 1, &rig->error));
}

static bool is_rolled_back(const struct rig *rig)
{
    struct store_version version;

    return store_find_version(rig->store, "main", &version) &&
           version.generation;
}

/* The write would carry the rest of its block across. */
static void test_a_rollback_waits_for_a_part_write(struct rig *rig)
{
    struct job part;

    rig_format(rig, SIZE);
    CHECK(!put(rig->main, 1, 1) && !take_snapshot(rig, 1));
    CHECK(!put(rig->main, 1, 2));
    rig->slow_block = rig_find_data(rig, 2);
    job_start(&part, rig->main, STORM_WRITE, BLOCK, 512, 3);

    fiber_start(roll_back_aside, rig);
    for (unsigned turns = 0; turns < 20; turns++)
        fiber_sleep(1);
    CHECK(!is_rolled_back(rig));
    rig_carry_out(rig, rig->held);
    CHECK(!job_wait(&part));
    while (!is_rolled_back(rig))
        fiber_sleep(1);
    CHECK(get(rig->main, 1) == 1);
}

static void hold_write(void *held, struct store_write *write)
{
    *(struct store_write **)held = write;
}

static struct store_write *await_sift(struct store_write **held)
{
    while (!*held)
        fiber_sleep(1);

    struct store_write *write = *held;
    *held = NULL;
    return write;
}

/* Writes a block of ones, and discards it while `slow` reads it, if given. */
static struct pointer make_garbage(struct rig *rig, struct store_write **held,
                                   struct job *slow)
{
    struct job job;

    rig->config.sharing =
        (struct store_sharing){.sift = hold_write, .context = held};
    rig_format(rig, SIZE);
    job_start(&job, rig->main, STORM_WRITE, 0, BLOCK, 1);
    store_sifted(await_sift(held));
    CHECK(!job_wait(&job));

    struct pointer dead = rig_pointer(rig, 0);
    if (slow) {
        rig->slow_block = rig_find_data(rig, 1);
        job_start(slow, rig->main, STORM_READ, 0, BLOCK, 0);
    }
    job_start(&job, rig->main, STORM_DISCARD, 0, BLOCK, 0);
    store_sifted(await_sift(held));
    CHECK(!job_wait(&job));
    return dead;
}

static void test_garbage_that_is_shared_in_a_mark_stays(struct rig *rig)
{
    static struct store_write *held;
    struct job job, slow;
    struct pointer dead = make_garbage(rig, &held, &slow);

    fiber_start(collect_aside, rig);
    while (!rig_status(rig).is_collecting)
        fiber_sleep(1);
    job_start(&job, rig->main, STORM_WRITE, BLOCK, BLOCK, 1);

    struct store_write *write = await_sift(&held);
    write->pieces->pointer = dead;
    store_sifted(write);
    CHECK(!job_wait(&job));

    rig_carry_out(rig, rig->held);
    CHECK(job_wait(&slow) == 1);
    while (!rig_status(rig).counters.collections)
        fiber_sleep(1);
    CHECK(store_may_share(rig->store, dead.address));
    collect(rig);
    CHECK(get(rig->main, 1) == 1);
}

static void test_a_share_does_not_outlast_a_sweep(struct rig *rig)
{
    static struct store_write *held;
    struct job job;
    struct pointer dead = make_garbage(rig, &held, NULL);

    job_start(&job, rig->main, STORM_WRITE, BLOCK, BLOCK, 1);
    struct store_write *write = await_sift(&held);
    CHECK(store_may_share(rig->store, dead.address));
    write->pieces->pointer = dead;
    collect(rig);
    CHECK(!store_may_share(rig->store, dead.address));
    store_sifted(write);

    CHECK(await_sift(&held) == write && !write->pieces->pointer.address);
    store_sifted(write);
    CHECK(!job_wait(&job) && get(rig->main, 1) == 1);
}

static void run_tests(void *context)
{
    static void (*const tests[])(struct rig *) = {
        test_the_largest_volume,
        test_the_most_versions,
        test_a_lost_page_of_versions,
        test_a_lost_leaf_costs_only_its_range,
        test_a_leaf_lost_under_a_write_holds_checkpoints_up,
        test_replay_tells_damage_from_torn_writes,
        test_a_record_of_an_earlier_run_stays_dead,
        test_an_erase_is_told_of_replayed_rows,
        test_the_damaged_superblock_is_written_first,
        test_a_store_must_fit_its_disk,
        test_an_order_in_doubt_is_not_called_refused,
        test_failed_reads_put_no_gap_in_the_journal,
        test_a_sweep_waits_for_a_slow_read,
        test_an_aborted_write_never_lands,
        test_a_rollback_waits_for_a_part_write,
        test_garbage_that_is_shared_in_a_mark_stays,
        test_a_share_does_not_outlast_a_sweep,
    };

    for (size_t i = 0; i < COUNT(tests); i++) {
        struct rig rig;

        rig_init(&rig, NULL);
        tests[i](&rig);
        rig_end(&rig);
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
