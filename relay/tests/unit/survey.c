/* survey IMAGE BLOCK_SIZE [LATER_IMAGE]
 *
 * Prints the layout of an image as JSON, for test_layout.py, and whether the
 * writes that turn it into the later image disturb it.
 */
#include <jansson.h>

#include "image.h"
#include "view/layout/layout.h"

static json_t *describe(const struct layout_area *area)
{
    static const char *const contents[] = {"ext", "blank", "foreign"};
    json_t *runs = json_array();
    uint64_t at = 0, where, length;

    for (; (length = layout_map(area, at, &where)); at += length)
        json_array_append_new(
            runs, json_pack("[II]", (json_int_t)where, (json_int_t)length));
    CHECK(at == area->size);
    return json_pack("{ss ss ss? so}", "name", area->name, "content",
                     area->reason ?: contents[area->content], "message",
                     area->message, "runs", runs);
}

static bool is_disturbed(const struct layout *layout, struct image later)
{
    static uint8_t piece[1 << 20];
    bool disturbed = false;

    for (uint64_t at = 0; at < later.size; at += sizeof piece) {
        read_image(&later, at, piece, sizeof piece, NULL);
        disturbed |= layout_disturbed(layout, at, piece, sizeof piece);
    }
    return disturbed;
}

int main(int argc, char **argv)
{
    struct image image = open_image(argv[1]);
    struct layout_source source = {image.size, atoi(argv[2]), read_image,
                                   &image};
    struct storm_error error;
    struct layout *layout;
    json_t *areas = json_array(), *result;

    CHECK(layout_read(&source, &layout, &error) == 0);
    CHECK(!is_disturbed(layout, image));
    for (size_t i = 0; i < layout->area_count; i++)
        json_array_append_new(areas, describe(&layout->areas[i]));
    result = json_pack("{so sb}", "areas", areas, "disturbed",
                       argc > 3 && is_disturbed(layout, open_image(argv[3])));
    json_dumpf(result, stdout, 0);
    json_decref(result);
    layout_free(layout);
    return 0;
}
