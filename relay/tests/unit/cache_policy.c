/* What each policy keeps: shares and lending, classes, LIRS and prefetches. */
#include "blocks/policy.h"
#include "check.h"

#define SLOTS 1000
#define MAP ((struct label){.hints = STORM_HINT_MAP})
#define BASE ((struct label){.hints = STORM_HINT_BASE})
#define AHEAD ((struct label){.is_ahead = true})
#define CLASS(number) ((struct label){.io_class = (number)})

static struct table table;
static struct policy policy;

static void begin(bool is_lru)
{
    policy_free(&policy);
    table_free(&table);
    policy = (struct policy){.is_lru = is_lru, .percent = {25, 50, 25}};
    table_init(&table, SLOTS);
    policy_init(&policy, &table);
}

static void drop(uint32_t slot)
{
    policy_remove(&policy, slot);
    table_remove(&table, slot);
}

/* Reads each key in turn, and returns the hits. */
static unsigned read_keys(uint64_t first, unsigned count, struct label label)
{
    unsigned hits = 0;

    for (uint64_t key = first; key < first + count; key++) {
        uint32_t slot = table_find(&table, key);

        hits += slot > 0;
        if (slot && !label.is_ahead)
            policy_use(&policy, slot, label);
        if (slot || !policy_wants(&policy, label))
            continue;
        if (table.count == SLOTS)
            drop(policy_choose(&policy, label));
        policy_add(&policy, table_add(&table, key), label);
    }
    return hits;
}

static unsigned held(uint64_t first, unsigned count)
{
    unsigned found = 0;

    while (count--)
        found += table_find(&table, first + count) > 0;
    return found;
}

static bool shares_are(int map, int base, int active)
{
    return abs((int)policy.by_share[SHARE_MAP] - map) <= 2 &&
           abs((int)policy.by_share[SHARE_BASE] - base) <= 2 &&
           abs((int)policy.by_share[SHARE_ACTIVE] - active) <= 2;
}

static void test_shares_are_lent_and_taken_back(void)
{
    begin(false);
    read_keys(0, 5000, CLASS(5));
    CHECK(shares_are(0, 0, 1000));
    read_keys(10000, 100, MAP);
    CHECK(shares_are(100, 0, 900));
    read_keys(20000, 5000, BASE);
    CHECK(shares_are(100, 600, 300));
    read_keys(10000, 5000, MAP);
    CHECK(shares_are(250, 500, 250));
    read_keys(30000, 5000, CLASS(5));
    CHECK(shares_are(250, 500, 250));
}

static void test_a_share_of_nothing_only_borrows(void)
{
    begin(false);
    memcpy(policy.percent, (unsigned[]){0, 0, 100}, sizeof policy.percent);
    read_keys(0, 2000, BASE);
    CHECK(shares_are(0, 1000, 0));
    read_keys(10000, 2000, CLASS(0));
    read_keys(0, 2000, BASE);
    CHECK(shares_are(0, 0, 1000));
}

static void test_higher_classes_outlast_a_stream(void)
{
    for (int is_lru = 0; is_lru < 2; is_lru++) {
        begin(is_lru);
        read_keys(0, 300, CLASS(5));
        read_keys(1000, 5000, CLASS(4));
        CHECK(held(0, 300) == (is_lru ? 0 : 300));
        read_keys(10000, 5000, CLASS(STORM_CLASS_UNIQUE));
        CHECK(held(0, 300) == (is_lru ? 0 : 300));
        CHECK(held(1000, 5000) >= (is_lru ? 0 : 650));
    }
}

static void test_a_guess_yields_to_the_class_that_is_known(void)
{
    const struct label guess = {.io_class = 4, .hints = STORM_HINT_PROVISIONAL};

    begin(false);
    read_keys(0, 800, CLASS(4));
    read_keys(1000, 800, guess);
    CHECK(held(0, 800) == 800 && held(1600, 200) == 200);
    for (uint64_t key = 1600; key < 1800; key++)
        policy_relabel(&policy, table_find(&table, key), CLASS(4));
    read_keys(2000, 100, CLASS(4));
    CHECK(held(1600, 200) == 200);
}

static void test_a_class_that_is_never_read_gives_way(void)
{
    begin(false);
    read_keys(0, SLOTS, CLASS(5));
    for (int round = 0; round < 40; round++)
        read_keys(10000, 400, CLASS(4));
    CHECK(read_keys(10000, 400, CLASS(4)) == 400);
}

static void test_a_late_class_counts(void)
{
    begin(false);
    read_keys(0, 200, CLASS(3));
    for (uint64_t key = 0; key < 200; key++)
        policy_relabel(&policy, table_find(&table, key),
                       CLASS(key < 100 ? 5 : 0));
    read_keys(1000, 3000, CLASS(3));
    CHECK(held(0, 100) == 100 && held(100, 100) == 0);
    read_keys(0, 1, (struct label){.hints = STORM_HINT_PROVISIONAL});
    CHECK(policy.by_class[5] == 100);
}

static void test_only_lru_keeps_the_journal(void)
{
    for (int is_lru = 0; is_lru < 2; is_lru++) {
        begin(is_lru);
        read_keys(0, 10, label_of(5, STORM_HINT_JOURNAL));
        CHECK(table.count == (is_lru ? 10 : 0));
    }
}

static void test_lirs_survives_loops_and_scans(void)
{
    for (int is_lru = 0; is_lru < 2; is_lru++) {
        begin(is_lru);
        read_keys(0, 1200, BASE);
        read_keys(0, 1200, BASE);

        unsigned hits = read_keys(0, 1200, BASE);
        CHECK(is_lru ? hits == 0 : hits > 900);
        read_keys(10000, 20000, BASE);
        CHECK(is_lru ? held(0, 1200) == 0 : held(0, 1200) > 900);
    }
    /* What is read again and again does replace them. */
    begin(false);
    read_keys(0, 1200, BASE);
    for (int round = 0; round < 6; round++)
        read_keys(5000, 500, BASE);
    CHECK(held(5000, 500) > 480);
}

static void test_prefetches_get_in_but_take_little(void)
{
    begin(false);
    read_keys(0, SLOTS, CLASS(5));
    read_keys(10000, 60, AHEAD);
    CHECK(read_keys(10000, 60, CLASS(0)) == 60);
    read_keys(20000, 5000, AHEAD);
    CHECK(held(0, SLOTS) >= SLOTS - SLOTS / 8 - 2);
}

static void test_the_counts_hold_whatever_the_labels(void)
{
    for (int is_lru = 0; is_lru < 2; is_lru++) {
        uint32_t by_class = 0, by_share = 0, queued = 0;

        begin(is_lru);
        for (int i = 0; i < 100000; i++) {
            struct label label = label_of(random_below(40), random_below(32));
            uint64_t key = random_below(3000);
            uint32_t slot = table_find(&table, key);

            if (slot && !random_below(4))
                policy_relabel(&policy, slot, label);
            else if (slot && !random_below(8))
                drop(slot);
            else
                read_keys(key, 1, random_below(8) ? label : AHEAD);
        }
        for (size_t i = 0; i < CLASSES; i++)
            by_class += policy.by_class[i];
        for (size_t i = 0; i <= SHARES; i++)
            by_share += policy.by_share[i];
        for (size_t i = 0; i < QUEUES; i++)
            queued += policy.queues[i].count;
        CHECK(by_class == table.count && by_share == table.count &&
              queued == table.count && held(0, 3000) == table.count);
        while (table.count)
            drop(policy_choose(&policy, BASE));
    }
}

int main(void)
{
    test_shares_are_lent_and_taken_back();
    test_a_share_of_nothing_only_borrows();
    test_higher_classes_outlast_a_stream();
    test_a_guess_yields_to_the_class_that_is_known();
    test_a_class_that_is_never_read_gives_way();
    test_a_late_class_counts();
    test_only_lru_keeps_the_journal();
    test_lirs_survives_loops_and_scans();
    test_prefetches_get_in_but_take_little();
    test_the_counts_hold_whatever_the_labels();
    return 0;
}
