/* The tap between a relay that fails it, and a guest that makes no sense. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/mman.h>

#include "calls.h"
#include "guest/code.h"
#include "names.h"
#include "rig.h"
#include "state.h"

#define FD 3

static uint64_t some_file(void)
{
    return new_file(new_entry(mount_root, "an-odd-length"), FD, O_RDWR);
}

static bool is_watched(uint64_t file)
{
    write_some(file, FD, 0, 100);
    settle();
    return told_of(TAP_WRITING, page_content(file, 0));
}

static void flood(uint64_t messages)
{
    for (uint64_t i = 0; i < messages; i++) {
        outbox_range(&tap->outbox, TAP_WROTE, 1, 2 * i, 1);
        if (i % 1000 == 0) {
            outbox_copying(&tap->outbox); /* It shifts the boundaries. */
            outbox_flush(&tap->outbox);
        }
    }
}

static void test_a_relay_that_does_not_read(void)
{
    RIG_START();
    flood(200000);
    for (int i = 0; i < 20; i++)
        settle();
    flood(100000);
    for (int i = 0; i < 500; i++)
        settle();
    CHECK(heard.lost > 0 && heard.messages + heard.lost == 300300);
    forget();
    CHECK(is_watched(some_file()));
    rig_stop();
}

static void test_relays_that_come_and_go(void)
{
    RIG_START();
    uint64_t file = some_file();

    relay_stop();
    CHECK(!is_watched(file) && strstr(guest_said, "no relay at /tmp/tap-"));
    relay_start();
    CHECK(is_watched(file));
    for (int round = 0; round < 5; round++) {
        flood(90000 + round); /* The socket fills within a message. */
        relay_stop();
        relay_start();
        outbox_flush(&tap->outbox);
        relay_read();
        CHECK(heard.messages > 0);
    }
    rig_stop();
}

static void boot_again(enum field lacking)
{
    guest_boot(lacking);
    run_task(first_task = new_task(0, "init"));
    tap_doubt_kernel(tap);
}

static void test_other_kernels(void)
{
    size_t size;

    RIG_START();
    CHECK(is_watched(some_file()));
    boot_again(INODE_SIZE);
    CHECK(!is_watched(some_file()));
    CHECK(strstr(guest_said, "no i_size in struct inode"));
    CHECK(tap->outbox.socket < 0);
    boot_again(FIELD_COUNT);
    *guest_btf(&size) = 0;
    CHECK(!is_watched(some_file()) && strstr(guest_said, "no BTF"));
    relay_stop();
    relay_start();
    boot_again(RING_SHARED);
    CHECK(is_watched(some_file()));
    rig_stop();
}

static void test_hooks(void)
{
    static const char code[] =
        "\x51\x6a\xda\x41\x50\x41\x51\x41\x52\x41\x53\x53\x55\x41\x54\x41\x55"
        "\x41\x56\x41\x57"                         /* 19: an entry */
        "\x41\x5f\x41\x5e\x41\x5d\x41\x5c\x5d\x5b" /* 21 */
        "\x41\x5f\x41\x5e\x41\x5d\x41\x5c\x5b\x5d" /* 31 */
        "\x41\x57\x41\x56\x41\x5e\x41\x5f\xc3";    /* A compiler's. */
    uint8_t *place = memcpy(guest_memory(HOOK_ADDRESS), code, sizeof code);

    for (size_t at = 0; at < sizeof code; at++)
        CHECK(code_hook(HOOK_ADDRESS + at, place + at) ==
              (at == 19   ? HOOK_ENTER
               : at == 21 ? HOOK_LEAVE
               : at == 31 ? HOOK_SWITCH
                          : HOOK_NONE));
}

static void test_damaged_descriptions(void)
{
    int loaded = 0;

    for (int round = 0; round < 2000; round++) {
        struct btf_member member;
        struct btf btf;
        uint32_t value;
        size_t size;

        guest_boot(FIELD_COUNT);
        uint8_t *bytes = guest_btf(&size);
        for (int i = random_below(20); i >= 0; i--)
            bytes[random_below(size)] = random_below(2) ? random() : 1;
        uint64_t address =
            HOOK_ADDRESS + (bytes - (uint8_t *)guest_memory(HOOK_ADDRESS));
        memory_begin_stop();
        if (!btf_load(&btf, address))
            continue;
        loaded++;
        btf_member(&btf, "task_struct", "ioac.nothing", &member);
        btf_constant(&btf, "nothing", &value);
        btf_variable(&btf, "nothing", &value);
        btf_free(&btf);
    }
    CHECK(loaded > 100);
}

static void make_any_call(void)
{
    uint64_t arguments[6];
    uint32_t number;

    while (!calls_handler(number = random_below(500)))
        ;
    for (int i = 0; i < 6; i++)
        arguments[i] = random_below(3) ? guest_any_value() : FD;
    if (random_below(2))
        arguments[0] = FD;
    if (random_below(2))
        arguments[1] = USER_START + random_below(USER_SIZE);
    enter_call(tap, number, arguments);
    if (random_below(8) == 0)
        tap_switch(tap);
    if (random_below(8))
        leave_call(tap, random_below(2) ? 0 : guest_any_value());
    interrupt_after(tap, random_below(100 * MILLISECOND));
}

/* It survives, and the relay finds no fault with what it says. */
static void test_a_guest_that_makes_no_sense(void)
{
    RIG_START("path=/mnt", "process=init");
    for (int boot = 0; boot < 300; boot++) {
        boot_again(FIELD_COUNT);
        uint64_t tasks[] = {first_task, new_task(first_task, "gpg -c")};
        uint64_t ring = new_file(new_entry(0, "[io_uring]"), FD + 1, O_RDWR);
        set(ring, FILE_PRIVATE, new_object());
        write_some(some_file(), FD, 0, 60000);

        for (int round = 0; round < 200; round++) {
            guest_damage();
            run_task(tasks[random_below(2)]);
            make_any_call();
            relay_read();
        }
    }
    CHECK(heard.messages > 1000);
    rig_stop();
}

/* The kernel would refuse this call at once. Its requests add up to 64 GiB. */
static void test_no_call_holds_the_guest_for_long(void)
{
    static uint64_t addresses[65536];
    struct iocb block = {.aio_lio_opcode = IOCB_CMD_PWRITE,
                         .aio_fildes = FD,
                         .aio_buf = USER_START,
                         .aio_nbytes = USER_SIZE};

    RIG_START();
    uint64_t file = some_file(), address = to_user(&block, sizeof block);
    for (size_t i = 0; i < COUNT(addresses); i++)
        addresses[i] = address;
    guest_reads = 0;
    ENTER(tap, CALL_IO_SUBMIT, 99, COUNT(addresses),
          to_user(addresses, sizeof addresses));
    CHECK(guest_reads > MAX_READS / 2 && guest_reads <= MAX_READS);
    leave_call(tap, -22);

    relay_stop();
    settle();
    relay_start();
    CHECK(is_watched(file));
    rig_stop();
}

static void test_a_mapping_outlasts_a_stop_with_no_reads_left(void)
{
    RIG_START();
    uint64_t file = some_file();

    ENTER(tap, CALL_MMAP, 0, 4096, PROT_WRITE, MAP_SHARED, FD);
    set(get(file, FILE_MAPPING), MAPPING_USERS, 1);
    leave_call(tap, 0x7000000);
    while (!memory_is_spent())
        kernel_word(0);
    followed_sync_all(tap);
    store(file, 0, "mapped", 6);
    settle();
    CHECK(told_of(TAP_WRITING, page_content(file, 0)));
    rig_stop();
}

static void test_more_names_than_fit(void)
{
    char path[32];

    RIG_START();
    for (uint64_t id = 1; id < NAME_SLOTS + 1000; id++) {
        sprintf(path, "/%d/%d", (int)id % 3, (int)id / 3);
        names_add(tap, path, &(struct inode){.id = id});
        CHECK(names_file(tap, path) == id);
    }
    CHECK(names_file(tap, "/1/0") == 0 && names_file(tap, "/1/500") == 1501);
    rig_stop();
}

int main(void)
{
    test_a_relay_that_does_not_read();
    test_relays_that_come_and_go();
    test_other_kernels();
    test_hooks();
    test_damaged_descriptions();
    test_a_guest_that_makes_no_sense();
    test_no_call_holds_the_guest_for_long();
    test_a_mapping_outlasts_a_stop_with_no_reads_left();
    test_more_names_than_fit();
    return 0;
}
