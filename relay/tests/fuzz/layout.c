/* The view's reader of partition tables and LVM metadata.
 *
 * The input is a byte of options, and steps (see steps.h) that fill a volume.
 */
#include "view/layout/layout.h"

#include <errno.h>
#include <isa-l/crc.h>

#include "steps.h"

#define MAX_READS 5000

enum option {
    LARGE_BLOCKS = 1 << 0,
    HUGE_VOLUME = 1 << 1, /* The image repeats. */
    READS_FAIL = 1 << 2,
};

static uint8_t options, image[256 * KIB];
static unsigned reads;

/* In place of the library's, so that changed metadata stays valid. */
uint32_t crc32_gzip_refl(uint32_t start, const unsigned char *data,
                         uint64_t length)
{
    return 0;
}

static int read_volume(void *context, uint64_t offset, void *data,
                       size_t length, struct storm_error *error)
{
    const struct layout_source *source = context;

    REQUIRE((offset | length) % source->block_size == 0);
    REQUIRE(offset < source->size && length <= source->size - offset);
    REQUIRE(++reads < MAX_READS);
    if (options & READS_FAIL && reads > options >> 3u)
        return storm_fail(error, EIO, "no");
    for (size_t at = 0; at < length; at += 512)
        memcpy((uint8_t *)data + at, image + (offset + at) % sizeof image, 512);
    return 0;
}

static bool overlap(const struct layout_area *area,
                    const struct layout_segment *with)
{
    for (size_t i = 0; i < area->segment_count; i++) {
        const struct layout_segment *own = &area->segments[i];

        if (own != with &&
            own->volume_offset < with->volume_offset + with->length &&
            with->volume_offset < own->volume_offset + own->length)
            return true;
    }
    return false;
}

static void check_area(const struct layout *layout,
                       const struct layout_area *area, uint64_t size)
{
    uint64_t at = 0, where;

    REQUIRE(area->content == LAYOUT_FOREIGN ? area->reason && area->message
                                            : area->size > 0);
    for (size_t i = 0; i < area->segment_count; i++) {
        const struct layout_segment *segment = &area->segments[i];

        REQUIRE(layout_map(area, at, &where) == segment->length);
        REQUIRE(where == segment->volume_offset);
        REQUIRE((where | segment->length) % 512 == 0);
        REQUIRE(where < size && segment->length <= size - where);
        for (size_t j = 0; j < layout->area_count; j++)
            REQUIRE(!overlap(&layout->areas[j], segment));
        at += segment->length;
    }
    REQUIRE(at == area->size && layout_map(area, at, &where) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    struct storm_error error;
    struct layout *layout;

    options = take_byte(&input);
    reads = 0;
    memset(image, 0, sizeof image);
    while (input.size)
        take_step(&input, image, sizeof image);

    struct layout_source source = {
        .size = options & HUGE_VOLUME ? UINT64_C(1) << 44 : sizeof image,
        .block_size = options & LARGE_BLOCKS ? 4096 : 512,
        .read = read_volume,
        .context = &source,
    };

    if (layout_read(&source, &layout, &error) < 0) {
        REQUIRE(options & READS_FAIL);
        return 0;
    }
    for (size_t i = 0; i < layout->area_count; i++)
        check_area(layout, &layout->areas[i], source.size);
    REQUIRE(!layout_disturbed(layout, 0, image, sizeof image));
    REQUIRE(layout_disturbed(layout, 0, NULL, 512));
    layout_free(layout);
    return 0;
}
