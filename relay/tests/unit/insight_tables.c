/* Insight's bounded tables, each against a plain model. */
#include "births.h"
#include "check.h"
#include "tap/ages.h"
#include "tap/sums.h"

#define PLACES 200
#define FILES 3
#define TICK 100

static struct tally seen, expected;

static uint64_t all_deaths(const struct tally *tally)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < TALLY_BUCKETS; i++)
        for (size_t cause = 0; cause < CAUSES; cause++)
            sum += tally->deaths[i][cause];
    return sum;
}

/* One random step on places of a size. Returns CAUSES for a write. */
static enum cause step(uint64_t *born, uint64_t size, uint64_t now,
                       size_t *start, size_t *end)
{
    enum cause cause = random_below(2) ? CAUSES : random_below(CAUSES);

    *start = random_below(PLACES);
    *end = *start + random_below(MIN(PLACES - *start, 40) + 1);
    for (size_t i = *start; i < *end; i++) {
        if (born[i])
            tally_death(&expected, cause == CAUSES ? OVERWRITTEN : cause,
                        now - born[i], size);
        born[i] = cause == CAUSES ? now : 0;
    }
    return cause;
}

static uint64_t count_live(const uint64_t *born, size_t count)
{
    uint64_t live = 0;

    while (count--)
        live += born[count] != 0;
    return live;
}

static void test_births_are_exact_on_a_small_volume(void)
{
    struct births births = {.tally = &seen};
    uint64_t born[PLACES] = {0};
    size_t start, end;

    seen = expected = (struct tally){0};
    births_cover(&births, PLACES * GRAIN);
    for (uint64_t now = TICK; now < 2000000; now += TICK * random_below(9)) {
        enum cause cause = step(born, GRAIN, now, &start, &end);

        if (cause == CAUSES)
            births_write(&births, start * GRAIN, end * GRAIN, now);
        else
            births_end(&births, start * GRAIN, end * GRAIN, cause, now);
        if (!random_below(500))
            births_cover(&births, (births.count + 1) * GRAIN);
        CHECK(births.live == count_live(born, PLACES));
    }
    CHECK(all_deaths(&seen) && !memcmp(&seen, &expected, sizeof seen));
    births_free(&births);
}

/* The writes have the stride of the spans themselves. */
static void test_births_are_fair_on_a_large_one(void)
{
    const uint64_t size = UINT64_C(1) << 36, count = 100000;
    struct births births = {.tally = &seen};

    seen = (struct tally){0};
    births_cover(&births, size);
    CHECK(births.span == 8 * GRAIN);
    for (uint64_t i = 0; i < count; i++)
        births_write(&births, i * births.span, i * births.span + GRAIN, 1);
    births_end(&births, 0, size, DELETED, 30001);
    CHECK(!births.live);
    CHECK(all_deaths(&seen) > count * GRAIN * 0.95);
    CHECK(all_deaths(&seen) < count * GRAIN * 1.05);
    births_free(&births);
}

static void test_ages_are_exact(void)
{
    uint64_t born[FILES * PLACES] = {0};
    struct ages ages;
    size_t start, end;

    seen = expected = (struct tally){0};
    ages_init(&ages, &seen);
    for (uint64_t now = TICK; now < 1000000; now += TICK * random_below(4)) {
        size_t file = random_below(FILES);
        enum cause cause = step(born + file * PLACES, 1, now, &start, &end);

        if (cause == CAUSES)
            ages_write(&ages, file + 1, start, end, now);
        else
            ages_end(&ages, file + 1, start, end, cause, now);
        CHECK(ages.live == count_live(born, FILES * PLACES));
    }
    CHECK(all_deaths(&seen) && !memcmp(&seen, &expected, sizeof seen));
    ages_free(&ages);
}

static void test_ages_are_bounded(void)
{
    const uint64_t holes = AGES_MAX_RUNS + 100;
    struct ages ages;

    seen = (struct tally){0};
    ages_init(&ages, &seen);
    ages_write(&ages, 1, 0, 4 * holes, 1);
    for (uint64_t i = 0; i < holes; i++)
        ages_end(&ages, 1, 4 * i + 1, 4 * i + 2, TRUNCATED, 2);
    CHECK(ages.count == AGES_MAX_RUNS && ages.forgotten);
    ages_end(&ages, 1, 0, INT64_MAX, DELETED, 3);
    CHECK(!ages.count && !ages.live);
    CHECK(all_deaths(&seen) + ages.forgotten == 4 * holes);
    ages_free(&ages);
}

static void test_sums_keep_the_latest(void)
{
    enum {
        BITS = 6,
        KEPT = 1 << BITS,
        KEYS = 100,
        STEPS = 20000
    };
    static int keys[STEPS]; /* -1 once taken. */
    struct sums sums;
    struct note note;
    int count = 0;

    sums_init(&sums, BITS);
    for (int i = 0; i < STEPS; i++) {
        int key = random_below(KEYS), latest = -1;

        for (int at = MAX(count - KEPT, 0); at < count; at++)
            latest = keys[at] == key ? at : latest;

        bool takes = !random_below(3);
        bool is_there = (takes ? sums_take : sums_find)(&sums, key, &note);

        CHECK(is_there == (latest >= 0));
        CHECK(!is_there || (int)note.sector == latest);
        if (takes && is_there)
            keys[latest] = -1;
        if (!takes) {
            sums_add(&sums, key, (struct note){.sector = count});
            keys[count++] = key;
        }
    }
    sums_free(&sums);
}

int main(void)
{
    test_births_are_exact_on_a_small_volume();
    test_births_are_fair_on_a_large_one();
    test_ages_are_exact();
    test_ages_are_bounded();
    test_sums_keep_the_latest();
}
