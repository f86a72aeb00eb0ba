/* Replicate's sets of places, against a flag for every grain. */
#include <sys/param.h>

#include "check.h"
#include "grains.h"

#define GRAIN 4096
#define TIB (UINT64_C(1) << 40)
/* Enough for several words of the summary. */
#define MAX_GRAINS 9000

struct model {
    uint64_t size;
    bool has[MAX_GRAINS];
};

static void put(struct model *model, struct extent range, bool is_in)
{
    uint64_t end = range.offset + range.length;

    for (uint64_t at = 0; at < model->size; at += GRAIN) {
        uint64_t stop = MIN(at + GRAIN, model->size);

        if (is_in ? range.length && at < end && range.offset < stop
                  : range.offset <= at && stop <= end)
            model->has[at / GRAIN] = is_in;
    }
}

static struct extent random_range(uint64_t size)
{
    uint64_t offset = random_below(size / 512) * 512;
    uint64_t length = random_below(1 << random_below(16)) * 512;

    return (struct extent){offset, MIN(length, size - offset)};
}

static void check_equal(const struct grains *set, const struct model *model)
{
    struct model listed = {.size = model->size};
    struct extent probe = random_range(model->size);
    uint64_t bytes = 0, last = 0;
    bool touches = false;

    EACH_EXTENT(extent, set) {
        CHECK(!last || extent.offset > last);
        last = extent.offset + extent.length;
        bytes += extent.length;
        memset(listed.has + extent.offset / GRAIN, true,
               howmany(extent.length, GRAIN));
    }
    CHECK(last <= model->size && bytes == grains_bytes(set));
    CHECK(!memcmp(listed.has, model->has, sizeof model->has));

    for (uint64_t at = 0; at < probe.length; at += 512)
        touches |= model->has[(probe.offset + at) / GRAIN];
    CHECK(grains_touch(set, probe.offset, probe.length) == touches);

    struct extent next = grains_next(set, probe.offset, probe.length);
    CHECK(next.length <= MAX(probe.length, GRAIN));
    CHECK(!touches ||
          (next.length && next.offset < probe.offset + probe.length));
}

static void test_against_a_model(void)
{
    struct model model = {.size = 512 * (1 + random_below(MAX_GRAINS * 8))};
    struct grains set = {0}, other = {0};

    grains_resize(&set, model.size);
    grains_resize(&other, model.size);
    for (int step = 0; step < 60; step++) {
        struct extent range = random_range(model.size);
        size_t choice = random_below(3);

        if (choice == 0) {
            grains_remove(&set, range.offset, range.length);
        } else if (choice == 1) {
            grains_add(&set, range.offset, range.length);
        } else {
            grains_add(&other, range.offset, range.length);
            grains_merge(&set, &other);
            grains_clear(&other);
            CHECK(!other.count && !grains_next(&other, 0, 1).length);
        }
        put(&model, range, choice);
        check_equal(&set, &model);
    }
    grains_free(&set);
    grains_free(&other);
}

static void test_a_huge_volume_has_larger_grains(void)
{
    struct grains set = {0};

    grains_resize(&set, 1 << 30);
    grains_add(&set, 9 << 20, 512);
    CHECK(grains_bytes(&set) == GRAIN);

    grains_resize(&set, 64 * TIB);
    struct extent grain = grains_next(&set, 0, 1);
    CHECK(grain.offset == 8 << 20 && grain.length == 8 << 20);
    grains_remove(&set, 9 << 20, 512);
    CHECK(set.count == 1);

    grains_add(&set, 0, 64 * TIB);
    CHECK(grains_bytes(&set) == 64 * TIB && set.count / 8 == 1 << 20);
    grains_free(&set);
}

int main(void)
{
    for (int round = 0; round < 40; round++)
        test_against_a_model();
    test_a_huge_volume_has_larger_grains();
}
