/* Where dedup's index keeps hints in memory, against plain arrays. */
#include "check.h"
#include "index/filter.h"
#include "index/recent.h"
#include "index/sheaf.h"

#define KEYS 2000

static uint64_t keys[KEYS];

static uint64_t random_key(void)
{
    uint64_t key = 0;

    for (unsigned i = 0; i < 4; i++)
        key = key << 16 | random_below(1 << 16);
    return key;
}

/* Also with far more hints than it expects, and with keys that repeat. */
static void test_sheaf(size_t expected)
{
    uint64_t newest[KEYS] = {0};
    struct sheaf sheaf = {0};
    size_t count, distinct = 0;

    for (uint64_t address = 1; address <= KEYS; address++) {
        size_t i = random_below(KEYS);

        CHECK(sheaf_find(&sheaf, keys[i]) == newest[i]);
        distinct += !newest[i];
        newest[i] = address;
        sheaf_add(&sheaf, (struct hint){keys[i], address}, expected);
    }

    struct hint *sorted = sheaf_sorted(&sheaf, &count);
    CHECK(count == distinct);
    for (size_t i = 0; i < count; i++) {
        CHECK(!i || sorted[i - 1].key < sorted[i].key);
        CHECK(sorted[i].address == sheaf_find(&sheaf, sorted[i].key));
    }
    free(sorted);
    sheaf_clear(&sheaf);
}

/* It may forget a key, but never gives an old address, or another key's. */
static void test_recent(uint64_t bytes, unsigned least_percent)
{
    uint64_t newest[KEYS] = {0};
    struct recent recent;
    size_t held = 0;

    recent_init(&recent, bytes);
    for (uint64_t address = 1; address <= 10 * KEYS; address++) {
        size_t i = random_below(KEYS);

        newest[i] = address;
        recent_put(&recent, (struct hint){keys[i], address});
        CHECK(recent_find(&recent, keys[i]) == address);
    }
    for (size_t i = 0; i < KEYS; i++) {
        uint64_t address = recent_find(&recent, keys[i]);

        CHECK(!address || address == newest[i]);
        held += address != 0;
    }
    CHECK(held <= recent.capacity);
    CHECK(held > MIN(recent.capacity, KEYS) * least_percent / 100);
    recent_clear(&recent);
}

static void test_filter(unsigned bits_per_key, unsigned most_in_1000)
{
    struct filter filter;
    unsigned passed = 0;

    filter_init(&filter, KEYS * bits_per_key / 8, KEYS);
    for (size_t i = 0; i < KEYS; i++)
        filter_add(&filter, keys[i]);
    for (size_t i = 0; i < KEYS; i++)
        CHECK(filter_passes(&filter, keys[i]));
    for (unsigned i = 0; i < 100000; i++)
        passed += filter_passes(&filter, random_key());
    CHECK(passed <= 100 * most_in_1000);
    filter_clear(&filter);
}

int main(void)
{
    for (size_t i = 0; i < KEYS; i++)
        keys[i] = random_key();
    keys[0] = 0;
    keys[1] = UINT64_MAX;

    for (size_t expected = 1; expected <= 4096; expected *= 8)
        test_sheaf(expected);
    for (uint64_t bytes = 64; bytes <= 4096; bytes *= 8)
        test_recent(bytes, 90);
    /* With just room for all keys, sets of four keep 81% on average. */
    test_recent(32 << 10, 77);
    test_recent(256 << 10, 90);
    test_filter(0, 1000);
    test_filter(2, 420);
    test_filter(8, 40);
    test_filter(8 * FILTER_BYTES_PER_KEY, 1);
    return 0;
}
