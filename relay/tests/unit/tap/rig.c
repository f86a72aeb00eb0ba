#include "rig.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct tap *tap;
uint64_t first_task;
struct heard heard;

static char directory[32], option[64];
static struct sockaddr_un address = {AF_UNIX, ""};
static int door = -1, connection = -1;
static bool is_greeted;
static _Alignas(8) uint8_t input[4 * TAP_MAX_MESSAGE];
static size_t input_length;

void relay_start(void)
{
    door = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    CHECK(!bind(door, (void *)&address, sizeof address) && !listen(door, 1));
    is_greeted = heard.is_partial = false;
    input_length = 0;
    forget();
}

void relay_stop(void)
{
    close(door);
    close(connection);
    door = connection = -1;
    unlink(address.sun_path);
}

void rig_start(char **options, int count)
{
    CHECK(mkdtemp(strcpy(directory, "/tmp/tap-XXXXXX")));
    sprintf(address.sun_path, "%s/socket", directory);
    sprintf(option, "socket=%s/socket", directory);
    options[0] = option;
    relay_start();
    guest_boot(FIELD_COUNT);
    CHECK((tap = tap_new(count, options)));
    tap_doubt_kernel(tap);
    run_task(first_task = new_task(0, "init"));
    ENTER(tap, CALL_CLOSE, 0);
    leave_call(tap, 0);
    CHECK(strstr(guest_said, "watching"));
}

void rig_stop(void)
{
    tap_free(tap);
    relay_stop();
    CHECK(rmdir(directory) == 0);
}

static void take_chunks(const struct tap_chunks *chunks)
{
    const uint64_t *sums = (const uint64_t *)(chunks + 1);
    size_t size = sizeof *chunks + 8 * chunks->count + chunks->path_length;

    CHECK(chunks->io_class <= 32 && chunks->flags < 4 && !chunks->reserved);
    CHECK(chunks->count > 0 && chunks->count <= TAP_MAX_SUMS);
    CHECK(chunks->path_length <= TAP_MAX_PATH);
    CHECK(chunks->header.length == roundup(size, 8));
    for (size_t i = 0; i < chunks->count; i++)
        heard.sums[heard.sum_count++ % COUNT(heard.sums)] = (struct told){
            sums[i], chunks->header.type, chunks->io_class, chunks->flags};
    memcpy(heard.path, sums + chunks->count, chunks->path_length);
    heard.path[chunks->path_length] = 0;
}

static void take_range(const struct tap_range *range)
{
    CHECK(range->header.length == sizeof *range && range->file);
    CHECK(range->offset <= INT64_MAX);
    CHECK(range->length == TAP_TO_THE_END ||
          range->length <= INT64_MAX - range->offset);
    heard.ranges[heard.range_count++ % COUNT(heard.ranges)] = *range;
}

/* Returns the length of what it took. */
static size_t take(const void *bytes, size_t length)
{
    const struct tap_header *header = bytes;

    if (!is_greeted && length >= 16) {
        CHECK(!memcmp(bytes, "StorMtap\1\0\0\0\0\x10\0\0", 16));
        is_greeted = true;
        return 16;
    }
    if (!is_greeted || length < sizeof *header)
        return 0;
    CHECK(header->length && header->length % 8 == 0);
    CHECK(header->length <= TAP_MAX_MESSAGE);
    CHECK(header->type >= TAP_WRITING && header->type <= TAP_PARTIAL);
    if (length < header->length)
        return 0;

    if (header->type <= TAP_READ)
        take_chunks(bytes);
    else if (header->type <= TAP_DELETED)
        take_range(bytes);
    else if (header->type == TAP_COPYING)
        heard.copying++;
    else if (header->type == TAP_PARTIAL)
        heard.is_partial = true;
    else
        heard.lost += ((const struct tap_lost *)bytes)->messages;
    heard.messages += header->type < TAP_LOST;
    return header->length;
}

void relay_read(void)
{
    ssize_t length;

    if (connection < 0)
        connection = accept4(door, NULL, NULL, SOCK_NONBLOCK);
    while ((length = read(connection, input + input_length,
                          sizeof input - input_length)) > 0) {
        size_t at = 0, step;

        input_length += length;
        while ((step = take(input + at, input_length - at)))
            at += step;
        memmove(input, input + at, input_length -= at);
    }
}

void settle(void)
{
    interrupt_after(tap, 300 * MILLISECOND);
    relay_read();
}

void forget(void)
{
    heard.messages = heard.lost = heard.copying = 0;
    heard.sum_count = heard.range_count = 0;
}

const struct told *told_of(enum tap_type type, const uint8_t *page)
{
    uint64_t sum = tap_checksum(page);

    CHECK(heard.sum_count <= COUNT(heard.sums));
    for (size_t i = heard.sum_count; i-- > 0;)
        if (heard.sums[i].sum == sum && heard.sums[i].type == type)
            return &heard.sums[i];
    return NULL;
}

int class_told(enum tap_type type, const uint8_t *page)
{
    const struct told *told = told_of(type, page);
    return told ? told->io_class : UNHEARD;
}

size_t count_ranges(enum tap_type type)
{
    size_t count = 0;

    CHECK(heard.range_count <= COUNT(heard.ranges));
    for (size_t i = 0; i < heard.range_count; i++)
        count += heard.ranges[i].header.type == type;
    return count;
}

void fill_randomly(uint8_t *data, size_t length)
{
    uint64_t seed = random();

    for (size_t i = 0; i < length; i++)
        data[i] = (seed + i) * (seed + i) * 0x9e3779b97f4a7c15 >> 56;
}

void store(uint64_t file, uint64_t offset, const void *data, size_t length)
{
    uint64_t inode = inode_of(file);

    memcpy(page_content(file, 0) + offset, data, length);
    for (uint64_t at = offset / 4096; at * 4096 < offset + length; at++)
        set_page(file, at, DIRTY);
    set(inode, INODE_SIZE, MAX(get(inode, INODE_SIZE), offset + length));
}

void write_some(uint64_t file, int descriptor, uint64_t offset, size_t length)
{
    static uint8_t data[1 << 16];

    fill_randomly(data, length);
    ENTER(tap, CALL_PWRITE, descriptor, to_user(data, length), length, offset);
    store(file, offset, data, length);
    leave_call(tap, length);
}
