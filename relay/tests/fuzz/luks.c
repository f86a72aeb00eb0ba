/* The LUKS header parser, and what is done with a header that it accepts.
 *
 * The input is a byte of options, and two copies of a header with 0xff between
 * them. Each is the first 512 bytes, and then the JSON. A LUKS1 header is given
 * as it is.
 */
#include "header.h"
#include "layout.h"
#include "rewrite.h"
#include "rig.h"

#define COPY_SIZE LUKS2_MIN_COPY
#define FIELDS_SIZE 512

enum option {
    AS_IT_IS = 1 << 0,
    BAD_CHECKSUM = 1 << 1,
    HUGE_VOLUME = 0xfc, /* Seldom, since it is slow to search for a copy. */
};

/* The rest of the volume is zeroes. */
static uint8_t start[2 * COPY_SIZE];
static uint64_t volume_size;

static int read_volume(void *source, uint64_t offset, void *data, size_t length,
                       struct storm_error *error)
{
    REQUIRE((offset | length) % LUKS_BLOCK == 0);
    REQUIRE(offset + length <= MIN(volume_size, LUKS_MAX_AREA_END));
    memset(data, 0, length);
    if (offset < sizeof start)
        memcpy(data, start + offset, MIN(length, sizeof start - offset));
    return 0;
}

static void lay_out_copy(struct input *input, struct luks2 *copy)
{
    struct input fields = take(input, FIELDS_SIZE);
    const uint8_t *end = memchr(input->bytes, 0xff, input->size);
    struct input json =
        take(input, end ? (size_t)(end - input->bytes) : SIZE_MAX);

    take_byte(input);
    memcpy(copy, fields.bytes, fields.size);
    memcpy(copy->json, json.bytes, MIN(json.size, COPY_SIZE - sizeof *copy));
    luks2_seal(copy, COPY_SIZE);
}

static void check_layout(const struct luks_header *header)
{
    struct extent used[LUKS_MAX_SLOTS + 1];
    size_t count = luks_header_extents(header, used);

    REQUIRE(used[0].start == 0 && used[count - 1].end <= header->slots_end);
    for (size_t i = 0; i < count; i++)
        REQUIRE(used[i].start <= used[i].end &&
                (i == 0 || used[i - 1].end < used[i].start));
    REQUIRE(header->slots_end <= header->area_end);
    REQUIRE(header->area_end <= MIN(volume_size, LUKS_MAX_AREA_END));
    REQUIRE(header->area_end < header->data_offset + LUKS_BLOCK);
    REQUIRE(header->data_offset < volume_size);
    REQUIRE(header->data_size <= volume_size - header->data_offset);
    REQUIRE(header->sector_size >= 512 && powerof2(header->sector_size));
}

static void check_rewriting(const struct luks_header *header)
{
    static uint8_t alone[sizeof start];
    struct luks_header mended;
    struct storm_error error;

    luks_header_mend(header, start);
    REQUIRE(luks_header_read(&mended, read_volume, NULL, volume_size, &error) ==
            0);
    REQUIRE(mended.bad_copy < 0 && mended.data_offset == header->data_offset);
    for (unsigned slot = 0; slot < header->slot_count; slot++)
        if (header->slots[slot].holds_key)
            luks_header_isolate(header, memcpy(alone, start, sizeof start),
                                slot);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    uint8_t options = take_byte(&input);
    struct luks_header header;
    struct storm_error error;

    volume_size =
        (options & HUGE_VOLUME) == HUGE_VOLUME ? UINT64_C(3) << 40 : 128 * KIB;
    memset(start, 0, sizeof start);
    if (options & AS_IT_IS) {
        memcpy(start, input.bytes, MIN(input.size, sizeof start));
    } else {
        lay_out_copy(&input, (void *)start);
        lay_out_copy(&input, (void *)(start + COPY_SIZE));
        ((struct luks2 *)start)->checksum[0] ^= options & BAD_CHECKSUM;
    }
    if (luks_header_read(&header, read_volume, NULL, volume_size, &error) ==
        0) {
        check_layout(&header);
        check_rewriting(&header);
    }
    return 0;
}
