/* The log's index against a plain array, and its format against any bytes. */
#include <isa-l/crc64.h>

#include "check.h"
#include "log/format.h"

#define SECTORS 300

static void test_extents(void)
{
    struct extents map = {0};
    uint64_t positions[SECTORS] = {0}, next = SECTOR;

    for (int round = 0; round < 5000; round++) {
        size_t first = random_below(SECTORS);
        size_t end = first + 1 + random_below(MIN(SECTORS - first, 40));
        uint64_t tail = next - random_below(MIN(next, 4000 * SECTOR));
        extent_list list = {0};

        if (random_below(4)) {
            extents_put(&map,
                        (struct extent){first * SECTOR, (end - first) * SECTOR,
                                        next, .op = STORM_WRITE});
            for (size_t i = first; i < end; i++, next += SECTOR)
                positions[i] = next;
            next = roundup(next, 64 * SECTOR);
        } else {
            tail -= tail % (64 * SECTOR);
            extents_retire(&map, first * SECTOR, end * SECTOR, tail);
            for (size_t i = first; i < end; i++)
                positions[i] *= positions[i] >= tail;
        }

        size_t at = random_below(SECTORS);
        extents_list(&map, at * SECTOR, UINT64_MAX, &list);
        EACH(extent, list) {
            CHECK(extent->length && extent->offset >= at * SECTOR);
            for (; at * SECTOR < extent->offset; at++)
                CHECK(!positions[at]);
            for (; at * SECTOR < extent_end(extent); at++)
                CHECK(positions[at] ==
                      extent->position + at * SECTOR - extent->offset);
        }
        for (; at < SECTORS; at++)
            CHECK(!positions[at]);
        CLEAR(list);
    }
    extents_clear(&map);
}

static void seal(uint8_t *bytes, size_t length)
{
    put_le64(bytes + 8, crc64_ecma_norm(0, bytes + 16, length - 16));
}

static void test_records(void)
{
    struct record made = {.id = 7, .position = 5 * LOG_BLOCK}, found = made;
    size_t size = 3 * LOG_BLOCK;
    uint8_t *good = zeroed(size), *bytes = zeroed(size);

    record_append(&made, (struct extent){0, 4608, .op = STORM_WRITE});
    record_append(&made, (struct extent){8192, 1 << 30, .op = STORM_DISCARD});
    record_append(&made, (struct extent){512, 512, .op = STORM_WRITE});
    record_seal(&made, good);
    CHECK(record_parse(&found, good, size) && found.count == 3);
    CHECK(found.entries[2].position == 6 * LOG_BLOCK + 4608);
    CHECK(!record_parse(&found, good, size - LOG_BLOCK));

    for (int round = 0; round < 20000; round++) {
        memcpy(bytes, good, size);
        bytes[random_below(round % 2 ? size : 140)] ^= 1 << random_below(8);
        CHECK(!record_parse(&found, bytes, size));
        seal(bytes, size);
        if (!record_parse(&found, bytes, size))
            continue;
        for (const struct extent *at = found.entries;
             at < found.entries + found.count; at++)
            CHECK(extent_end(at) > at->offset &&
                  (at->op != STORM_WRITE ||
                   at->position + at->length <= found.position + size));
    }
    free(good);
    free(bytes);
}

static void test_headers(void)
{
    struct header header = {.ring_size = MIB, .generation = 4}, found;
    static uint8_t copies[RING_OFFSET];
    struct storm_error error;

    CHECK(header_decode(&found, copies, &error) == -ENODATA);
    header_encode(&header, copies);
    header.generation++;
    header_encode(&header, copies + LOG_BLOCK);
    CHECK(!header_decode(&found, copies, &error) && found.generation == 5);
    copies[LOG_BLOCK + 3000]++;
    CHECK(!header_decode(&found, copies, &error) && found.generation == 4);
    put_le64(copies + 32, 0);
    seal(copies, LOG_BLOCK);
    CHECK(header_decode(&found, copies, &error) == -EBADMSG);
    copies[LOG_BLOCK + 7] = '2';
    CHECK(header_decode(&found, copies, &error) == -ENOTSUP);
}

int main(void)
{
    test_extents();
    test_records();
    test_headers();
    return 0;
}
