/* What the tap says of the chunks that are written and read. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/mman.h>

#include "iio/tag.h"
#include "rig.h"

#define FD 3
#define OTHER_FD 4

static uint8_t data[1 << 16];

static uint64_t start_with_file(int flags)
{
    RIG_START();
    return new_file(new_entry(new_entry(mount_root, "a"), "b"), FD, flags);
}

static uint64_t on_disk(uint64_t file, size_t size)
{
    fill_randomly(page_content(file, 0), size);
    set(inode_of(file), INODE_SIZE, size);
    return file;
}

static void go_to_disk(void)
{
    set(first_task, TASK_BYTES_READ, get(first_task, TASK_BYTES_READ) + 4096);
}

static uint64_t scatter(size_t length, size_t count)
{
    uint64_t vector[8][2];

    for (size_t i = 0, at = 0; i < count; at += vector[i++][1]) {
        vector[i][1] =
            i + 1 < count ? random_below(length - at + 1) : length - at;
        vector[i][0] = to_user(data + at, vector[i][1]);
    }
    /* A program has just made its vector, so that is there. */
    uint64_t address = to_user(vector, count * sizeof *vector);
    user_page_is_absent[(address - USER_START) / 4096] = false;
    user_page_is_absent[(address - USER_START + count * 16 - 1) / 4096] = false;
    return address;
}

/* Returns where the bytes will go. */
static uint64_t enter_any_write(uint64_t file, size_t length, bool *moves)
{
    uint64_t offset = random_below(500000),
             size = get(inode_of(file), INODE_SIZE);
    bool appends = size < 600000 && random_below(3) == 0;
    size_t count = 1 + random_below(8);

    if (random_below(4) == 0)
        offset -= offset % 4096;
    *moves = random_below(2);
    set(file, FILE_FLAGS, O_WRONLY | (appends ? O_APPEND : 0));
    set(file, FILE_POSITION, *moves ? offset : 77);
    if (random_below(2))
        ENTER(tap, *moves ? CALL_WRITE : CALL_PWRITE, FD, to_user(data, length),
              length, offset);
    else
        ENTER(tap, *moves ? CALL_WRITEV : CALL_PWRITEV, FD,
              scatter(length, count), count, offset);
    return appends ? size : offset;
}

static bool knows_dirty_pages(uint64_t file)
{
    relay_read();
    for (uint64_t index = 0; index < FILE_PAGES; index++)
        if (page_presence(file, index) == DIRTY &&
            class_told(TAP_WRITING, page_content(file, index)) != 4)
            return false;
    return true;
}

static void write_back(uint64_t file, bool evicts)
{
    for (uint64_t index = 0; index < FILE_PAGES; index++)
        if (page_presence(file, index) != ABSENT)
            set_page(file, index, evicts && random_below(2) ? ABSENT : CLEAN);
}

/* In good times, before any other thread can run, and in any case before a call
 * of its own can write them out. */
static void test_dirty_pages_are_known_in_time(bool times_are_hard)
{
    uint64_t file = start_with_file(O_WRONLY);

    for (int round = 0; round < 1500; round++) {
        size_t length = 1 + random_below(random_below(2) ? 300 : 20000);
        bool moves;

        fill_randomly(data, length);
        for (size_t i = 0; times_are_hard && i < USER_SIZE / 4096; i++)
            user_page_is_absent[i] = random_below(6) == 0;
        uint64_t offset = enter_any_write(file, length, &moves);
        memset(user_page_is_absent, 0, sizeof user_page_is_absent);
        if (times_are_hard && random_below(4) == 0)
            length = 1 + random_below(length);
        store(file, offset, data, length);
        if (moves)
            set(file, FILE_POSITION, offset + length);
        if (!times_are_hard) {
            tap_switch(tap);
            CHECK(knows_dirty_pages(file));
        }
        leave_call(tap, length);

        ENTER(tap, CALL_FSYNC, FD);
        CHECK(knows_dirty_pages(file));
        leave_call(tap, 0);
        write_back(file, times_are_hard);
        settle();
        CHECK(heard.range_count == 1 && count_ranges(TAP_WROTE) == 1);
        CHECK(heard.ranges[0].offset == offset);
        CHECK(heard.ranges[0].length == length);
        CHECK_TEXT(heard.path, "/a/b");
        forget();
    }
    rig_stop();
}

static void test_a_synchronous_write_is_told_before_it_starts(bool sleeps)
{
    uint64_t file = on_disk(start_with_file(O_WRONLY | O_SYNC), 8192);
    uint8_t after[4096];

    memcpy(after, page_content(file, 0), sizeof after);
    memcpy(after + 10, "new", 3);
    ENTER(tap, CALL_PWRITE, FD, to_user("new", 3), 3, 10);
    relay_read();
    CHECK(heard.sum_count == 0);
    /* The kernel has fetched the old bytes, and may or may not say so. */
    set_page(file, 0, sleeps ? CLEAN : COMING);
    if (sleeps)
        tap_switch(tap);
    else
        interrupt_after(tap, 1);
    relay_read();
    CHECK(class_told(TAP_WRITING, after) == 4);
    rig_stop();
}

static void test_a_truncated_file_is_told_before_it_is_closed(void)
{
    uint64_t file = start_with_file(O_WRONLY);

    ENTER(tap, CALL_OPENAT, AT_FDCWD, 0, O_TRUNC);
    leave_call(tap, FD);
    write_some(file, FD, 0, 100);
    ENTER(tap, CALL_CLOSE, FD);
    CHECK(knows_dirty_pages(file) && count_ranges(TAP_CUT) == 1);
    rig_stop();
}

static void test_a_new_file_is_not_taken_for_truncated(void)
{
    uint64_t file = start_with_file(O_WRONLY);

    set(file, FILE_MODE, 1 << 20);
    ENTER(tap, CALL_OPENAT, AT_FDCWD, 0, O_CREAT | O_TRUNC);
    leave_call(tap, FD);
    write_some(file, FD, 0, 100);
    ENTER(tap, CALL_CLOSE, FD);
    CHECK(!knows_dirty_pages(file));
    settle();
    CHECK(knows_dirty_pages(file) && count_ranges(TAP_CUT) == 0);
    rig_stop();
}

/* The kernel first writes out what it has of those bytes. */
static void test_dirty_pages_are_told_before_a_direct_read(void)
{
    uint64_t file = start_with_file(O_WRONLY);

    ENTER(tap, CALL_OPENAT, AT_FDCWD, 0, 040000);
    leave_call(tap, OTHER_FD);
    write_some(file, FD, 0, 100);
    ENTER(tap, CALL_PREAD, OTHER_FD, USER_START, 4096);
    CHECK(knows_dirty_pages(file));
    rig_stop();
}

static void test_appends_that_race(void)
{
    uint64_t file = start_with_file(O_WRONLY | O_APPEND);
    uint64_t tasks[] = {first_task, new_task(first_task, "other")};

    fill_randomly(data, 6000);
    for (int i = 0; i < 2; i++) {
        run_task(tasks[i]);
        ENTER(tap, CALL_WRITE, FD, to_user(data + 3000 * i, 3000), 3000);
    }
    for (int i = 0; i < 2; i++) {
        run_task(tasks[i]);
        store(file, 3000 * i, data + 3000 * i, 3000);
        set(file, FILE_POSITION, 3000 * (i + 1));
        leave_call(tap, 3000);
    }
    settle();
    CHECK(knows_dirty_pages(file) && heard.range_count == 1);
    CHECK(heard.ranges[0].offset == 0 && heard.ranges[0].length == 6000);
    rig_stop();
}

static void test_results(void)
{
    start_with_file(O_WRONLY);
    ENTER(tap, CALL_WRITE, FD, to_user("x", 1), 1);
    leave_call(tap, -28);
    settle();
    CHECK(count_ranges(TAP_WROTE) == 0);
    ENTER(tap, CALL_WRITE, FD, to_user("x", 1), 1);
    leave_to_signal_handler(tap);
    settle();
    CHECK(count_ranges(TAP_WROTE) == 1);
    rig_stop();
}

static void test_classes(void)
{
    static const struct {
        uint64_t end, tag;
        int io_class, flags;
    } cases[] = {
        {(1 << 20) - 1, 0, 4, 0},     {1 << 20, 0, 3, 0},
        {2 << 20, 0, 2, 0},           {5 << 20, 0, 1, 0},
        {(10 << 20) - 1, 0, 1, 0},    {10 << 20, 0, 0, 0},
        {100, IIO_TAG, 0, TAP_NAMED}, {100, IIO_TAG + 32, 32, TAP_NAMED},
        {100, IIO_TAG + 33, 4, 0},    {100, 7, 4, 0},
    };

    start_with_file(O_WRONLY);
    for (size_t i = 0; i < COUNT(cases); i++) {
        ENTER(tap, CALL_PWRITE, FD, to_user("x", 1), 1, cases[i].end - 1,
              cases[i].tag);
        leave_call(tap, 1);
        settle();
        CHECK(heard.sum_count == i + 1);
        CHECK(heard.sums[i].io_class == cases[i].io_class);
        CHECK(heard.sums[i].flags == cases[i].flags);
    }
    rig_stop();
}

static void test_direct_io_has_zeroes_for_other_sectors(void)
{
    uint64_t file = on_disk(start_with_file(O_RDWR | 040000), 16384);
    uint8_t chunks[2][4096] = {0};

    set_page(file, 0, CLEAN);
    fill_randomly(data, 1024);
    memcpy(&chunks[0][3584], data, 512);
    memcpy(chunks[1], data + 512, 512);
    ENTER(tap, CALL_PWRITE, FD, to_user(data, 1024), 1024, 3584);
    relay_read();
    CHECK(told_of(TAP_WRITING, chunks[0]) && told_of(TAP_WRITING, chunks[1]));
    leave_call(tap, 1024);

    ENTER(tap, CALL_PREAD, FD, to_user(data, 1024), 1024, 3584);
    go_to_disk();
    leave_call(tap, 1024);
    settle();
    CHECK(told_of(TAP_READ, chunks[0]) && told_of(TAP_READ, chunks[1]));
    rig_stop();
}

static void test_reads_and_what_is_read_ahead(void)
{
    uint64_t file = on_disk(start_with_file(O_RDONLY), 100 * 4096 - 9);

    set_folio(file, 60, 4);
    set_folio(file, 64, 16);
    for (int index = 80; index < 100; index++)
        set_page(file, index, COMING);
    set(file, FILE_AHEAD_START, 80);
    set(file, FILE_AHEAD_SIZE, 32);
    ENTER(tap, CALL_PREAD, FD, USER_START, 10, 61 * 4096 + 5);
    leave_call(tap, 10);
    settle();
    CHECK(heard.messages == 0); /* It came from the guest's own cache. */

    for (int again = 0; again < 2; again++) {
        ENTER(tap, CALL_PREAD, FD, USER_START, 10, 61 * 4096 + 5);
        go_to_disk();
        leave_call(tap, 10);
        settle();
        CHECK(heard.sum_count == 80 - 61);
    }
    for (int index = 80; index < 100; index++)
        set_page(file, index, CLEAN);
    settle();
    for (int index = 61; index < 100; index++)
        CHECK(class_told(TAP_READ, page_content(file, index)) == 4);
    CHECK(heard.sum_count == 100 - 61 && heard.copying == 0);

    ENTER(tap, CALL_PREAD, FD, USER_START, 10, 99 * 4096, IIO_TAG + 9);
    leave_call(tap, 10);
    settle();
    CHECK(class_told(TAP_READ, page_content(file, 99)) == 9);
    rig_stop();
}

static void test_a_mapped_file(void)
{
    uint64_t file = on_disk(start_with_file(O_RDWR), 70 * 4096);
    uint64_t mapping = get(file, FILE_MAPPING), window = 0x7000000;

    ENTER(tap, CALL_MMAP, 0, 60 * 4096, PROT_READ, MAP_SHARED, FD, 10 * 4096);
    set(mapping, MAPPING_USERS, 1);
    leave_call(tap, window);
    set_page(file, 12, CLEAN);
    settle();
    CHECK(told_of(TAP_READ, page_content(file, 12)));

    store(file, 65 * 4096, "synced", 6);
    store(file, 20 * 4096, "left", 4);
    ENTER(tap, CALL_MSYNC, window + 55 * 4096, 4096, MS_SYNC);
    relay_read();
    CHECK(told_of(TAP_WRITING, page_content(file, 65)));
    CHECK(!told_of(TAP_WRITING, page_content(file, 20)));
    leave_call(tap, 0);

    set(mapping, MAPPING_USERS, 0);
    settle();
    CHECK(knows_dirty_pages(file) && count_ranges(TAP_WROTE) == 2);
    forget();
    settle();
    CHECK(heard.messages == 0);
    rig_stop();
}

static void test_a_long_copy_is_told_as_its_source_arrives(void)
{
    uint64_t target = start_with_file(O_WRONLY);
    uint64_t source = new_file(new_entry(mount_root, "c"), OTHER_FD, O_RDONLY);

    on_disk(source, 100 * 4096 + 5);
    ENTER(tap, CALL_COPY_FILE_RANGE, OTHER_FD, 0, FD, 0, INT64_MAX);
    relay_read();
    CHECK(heard.copying == 1 && heard.sum_count == 0);
    for (int index = 0; index <= 100; index++) {
        set_page(source, index, CLEAN);
        tap_switch(tap);
        store(target, index * 4096, page_content(source, index),
              index < 100 ? 4096 : 5);
        CHECK(knows_dirty_pages(target));
    }
    go_to_disk();
    set(source, FILE_POSITION, 100 * 4096 + 5);
    leave_call(tap, 100 * 4096 + 5);
    settle();
    CHECK(told_of(TAP_READ, page_content(source, 100))->flags == TAP_COPY);
    CHECK(heard.sum_count == 102);
    rig_stop();
}

static void test_a_program_that_writes_what_it_read_is_copying(void)
{
    uint64_t source = on_disk(start_with_file(O_RDONLY), 12 * 4096);

    new_file(new_entry(mount_root, "c"), OTHER_FD, O_WRONLY);
    for (int index = 0; index < 12; index++) {
        uint8_t *page = page_content(source, index);

        ENTER(tap, CALL_PREAD, FD, USER_START, 4096, index * 4096);
        set_page(source, index, CLEAN);
        go_to_disk();
        leave_call(tap, 4096);
        ENTER(tap, CALL_WRITE, OTHER_FD, to_user(page, 4096), 4096);
        leave_call(tap, 4096);
        settle();
        CHECK(told_of(TAP_READ, page)->flags == (index < 8 ? 0 : TAP_COPY));
    }
    CHECK(heard.copying == 4);
    rig_stop();
}

static void test_an_asynchronous_read_is_told_with_its_result(void)
{
    start_with_file(O_RDONLY | 040000);
    struct iocb block = {.aio_fildes = FD, .aio_nbytes = 4096};

    block.aio_buf = to_user(data, 4096);
    uint64_t address = to_user(&block, sizeof block);
    ENTER(tap, CALL_IO_SUBMIT, 99, 1, to_user(&address, sizeof address));
    leave_call(tap, 1);
    settle();
    CHECK(heard.messages == 0);

    struct io_event event = {.obj = address, .res = 4096};
    fill_randomly(guest_memory(block.aio_buf), 4096);
    ENTER(tap, CALL_IO_GETEVENTS, 99, 1, 1, to_user(&event, sizeof event));
    leave_call(tap, 1);
    settle();
    CHECK(told_of(TAP_READ, guest_memory(block.aio_buf)));
    rig_stop();
}

static void test_a_ring_that_wraps(void)
{
    uint64_t file = start_with_file(O_WRONLY);
    uint64_t context = new_object(), shared = new_object();
    uint64_t ring = new_file(new_entry(0, "[io_uring]"), OTHER_FD, O_RDWR);

    set(ring, FILE_PRIVATE, context);
    set(context, RING_SHARED, shared);
    set(context, RING_REQUESTS, new_object());
    set(context, RING_REQUEST_SLOTS, 2);
    set(context, RING_RESULT_SLOTS, 4);
    for (uint32_t i = 0, turn = UINT32_MAX - 2; i < 6; i++, turn++) {
        uint64_t request[] = {23 | (uint64_t)FD << 32, i, to_user("x", 1), 1,
                              i};
        uint64_t result[] = {i, 1};

        memcpy(guest_memory(get(context, RING_REQUESTS) + turn % 2 * 64),
               request, sizeof request);
        set(context, RING_REQUESTS_TAKEN, turn);
        set(shared, SHARED_REQUESTS_MADE, turn + 1);
        set(shared, SHARED_RESULTS_MADE, turn);
        ENTER(tap, CALL_IO_URING_ENTER, OTHER_FD, 1);
        store(file, i, "x", 1);
        CHECK(knows_dirty_pages(file));
        leave_call(tap, 1);

        /* The result comes with no call to wait for it. */
        memcpy(guest_memory(address_of(shared, SHARED_RESULTS) + turn % 4 * 16),
               result, sizeof result);
        set(shared, SHARED_RESULTS_MADE, turn + 1);
        settle();
        CHECK(count_ranges(TAP_WROTE) == i + 1);
    }
    rig_stop();
}

int main(void)
{
    CHECK(crc64_ecma_refl(0, (uint8_t *)"123456789", 9) == 0x995dc9bbdf1939fa);
    test_dirty_pages_are_known_in_time(false);
    test_dirty_pages_are_known_in_time(true);
    test_a_synchronous_write_is_told_before_it_starts(true);
    test_a_synchronous_write_is_told_before_it_starts(false);
    test_a_truncated_file_is_told_before_it_is_closed();
    test_a_new_file_is_not_taken_for_truncated();
    test_dirty_pages_are_told_before_a_direct_read();
    test_appends_that_race();
    test_results();
    test_classes();
    test_direct_io_has_zeroes_for_other_sectors();
    test_reads_and_what_is_read_ahead();
    test_a_mapped_file();
    test_a_long_copy_is_told_as_its_source_arrives();
    test_a_program_that_writes_what_it_read_is_copying();
    test_an_asynchronous_read_is_told_with_its_result();
    test_a_ring_that_wraps();
    return 0;
}
