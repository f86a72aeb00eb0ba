/* Sets of regions, landmarks and the encoding, on random records. */
#include <sys/param.h>

#include "../check.h"
#include "format.h"

static uint64_t random_blocks(uint64_t below)
{
    return ((uint64_t)random() << 31 | random()) % (below / 512) * 512;
}

static uint64_t random_size(void)
{
    return 512 + random_blocks(UINT64_C(1024) << random_below(48));
}

static void init(struct record *record, uint64_t size)
{
    uint8_t identity[RECORD_IDENTITY_SIZE];
    for (size_t i = 0; i < sizeof identity; i++)
        identity[i] = random();
    record_init(record, size, 512, identity);
}

static void regions_scale_with_the_volume(void)
{
    const unsigned shifts[][2] = {{9, 12},  {17, 12}, {20, 15}, {29, 24},
                                  {37, 24}, {38, 25}, {40, 27}, {62, 49}};
    for (size_t i = 0; i < sizeof shifts / sizeof *shifts; i++) {
        struct record record;
        init(&record, UINT64_C(1) << shifts[i][0]);
        CHECK(record.region_shift == shifts[i][1]);
    }
}

static void adding_rounds_out_and_removing_in(void)
{
    struct record record;
    init(&record, random_size());
    uint64_t region = UINT64_C(1) << record.region_shift;
    uint64_t offset = random_blocks(record.size);
    uint64_t end = offset + 512 + random_blocks(record.size - offset);

    struct regions set = {0};
    regions_add(&record, &set, offset, end - offset);
    uint64_t from = offset / region * region;
    uint64_t to = MIN(roundup(end, region), record.size);
    CHECK(regions_bytes(&record, &set) == to - from);
    CHECK(regions_cover(&record, &set, from, to - from));
    CHECK(!regions_touch(&record, &set, 0, from));
    CHECK(!regions_touch(&record, &set, to, record.size - to));

    uint64_t at = offset, length;
    CHECK(regions_next(&record, &set, &at, &length) && at == offset);
    CHECK(at + length == MIN(from + region, record.size));
    CHECK(!regions_next(&record, &set, &to, &length));

    regions_add(&record, &set, 0, record.size);
    regions_remove(&record, &set, offset, end - offset);
    CHECK(regions_cover(&record, &set, 0, offset));
    CHECK(regions_cover(&record, &set, end, record.size - end));
    CHECK(regions_bytes(&record, &set) <
          record.size - (end - offset) + 2 * region);
    regions_remove(&record, &set, 0, record.size);
    CHECK(!regions_bytes(&record, &set));
}

static void growth_forgets_nothing(void)
{
    struct record record;
    init(&record, random_size());
    struct record_copy *current = record_add(&record, "a", RECORD_IN_SYNC);
    struct record_copy *behind = record_add(&record, "b", RECORD_BEHIND);
    CHECK(regions_bytes(&record, &behind->missed) == record.size);
    uint64_t old_size = record.size, more = random_size();
    uint64_t written = random_blocks(old_size);
    uint64_t missed = random_blocks(old_size);
    record_intend(&record, written, 512);
    behind->missed = (struct regions){0};
    regions_add(&record, &behind->missed, missed, 512);
    CHECK(!record_allows(&record, old_size, 512));

    record_grow(&record, old_size + more);
    CHECK(record_allows(&record, written, 512));
    CHECK(record_allows(&record, old_size, more));
    CHECK(regions_cover(&record, &behind->missed, missed, 512));
    CHECK(regions_cover(&record, &behind->missed, old_size, more));
    CHECK(!regions_bytes(&record, &current->missed));
    CHECK(regions_bytes(&record, &record.intent) <=
          more + (UINT64_C(2) << record.region_shift));
}

static void the_first_landmark_outlasts_others(void)
{
    struct record record;
    uint8_t block[512] = {0};
    init(&record, 1 << 20);
    record_intend(&record, 0, record.size);
    for (uint64_t i = 0; i < 100; i++)
        record_add_landmark(&record, landmark_of(512 * i, block, 512));
    CHECK(record.landmark_count == RECORD_LANDMARKS);
    CHECK(!record_allows(&record, 0, 512));
    CHECK(record_allows(&record, 512, 84 * 512));
    CHECK(!record_allows(&record, 99 * 512, 512));

    record_intend(&record, 0, 99 * 512);
    CHECK(record.landmark_count == 1 && record_allows(&record, 0, 99 * 512));
}

static void copies_come_and_go(void)
{
    struct record record;
    init(&record, 512);
    for (char name[] = "a"; *name < 'a' + RECORD_COPIES; ++*name)
        CHECK(record_add(&record, name, RECORD_IN_SYNC));
    CHECK(!record_add(&record, "z", RECORD_IN_SYNC));
    record_remove(&record, record_find(&record, "b"));
    CHECK(!record_find(&record, "b") && record_find(&record, "f"));
    CHECK(record_add(&record, "z", RECORD_IN_SYNC));
}

static const char *random_name(size_t number)
{
    static char name[RECORD_NAME_SIZE];
    size_t length = random_below(2) ? sizeof name - 1 : 1 + random_below(9);
    memset(name, 'a' + number, length);
    name[length] = '\0';
    return name;
}

static void scatter(const struct record *record, struct regions *set)
{
    for (size_t left = random_below(20); left; left--)
        regions_add(record, set, random_blocks(record->size), 512);
}

static void invent(struct snapshot *snapshot)
{
    memset(snapshot, 0, sizeof *snapshot);
    snapshot->set = 1 + random();
    snapshot->term = 1 + random();
    snapshot->sequence = random_size();
    for (size_t i = 1 + random_below(RECORD_WITNESSES); i; i--)
        voters_add(&snapshot->voters, i, random_name(i));
    for (size_t i = random_below(RECORD_WITNESSES + 1); i; i--)
        voters_add(&snapshot->next, i, random_name(i));

    struct record *record = &snapshot->record;
    init(record, random_size());
    scatter(record, &record->intent);
    for (size_t i = random_below(RECORD_COPIES + 1); i; i--) {
        struct record_copy *copy =
            record_add(record, random_name(i), 1 + random_below(2));
        copy->is_partial = random_below(2);
        copy->is_whole = random_below(2);
        copy->is_barred = random_below(2);
        copy->selection = random_size();
        scatter(record, &copy->missed);
    }
    for (size_t i = random_below(RECORD_LANDMARKS + 1); i; i--) {
        struct landmark *mark = &record->landmarks[record->landmark_count++];
        mark->offset = random_blocks(record->size);
        mark->length = 512;
        mark->checksum = random_size();
    }
}

static void a_snapshot_reads_back_whole_or_not_at_all(void)
{
    static struct snapshot old, new, found;
    static uint8_t slot[SLOT_SIZE], fresh[SLOT_SIZE];
    invent(&old);
    invent(&new);
    size_t length = snapshot_encode(&old, slot);
    CHECK(snapshot_extent(slot) == length);
    CHECK(snapshot_decode(&found, slot, length) == DECODED);
    CHECK(!memcmp(&found, &old, sizeof old));

    length = snapshot_encode(&new, fresh);
    for (size_t at = 0; at < length; at += 512)
        if (random_below(4))
            memcpy(slot + at, fresh + at, 512);
    enum decoded result = snapshot_decode(&found, slot, snapshot_extent(slot));
    CHECK(result == DECODED_TORN ||
          (result == DECODED && (!memcmp(&found, &old, sizeof old) ||
                                 !memcmp(&found, &new, sizeof new))));
}

int main(void)
{
    regions_scale_with_the_volume();
    the_first_landmark_outlasts_others();
    copies_come_and_go();
    for (int i = 0; i < 1000; i++) {
        adding_rounds_out_and_removing_in();
        growth_forgets_nothing();
        a_snapshot_reads_back_whole_or_not_at_all();
    }
    return 0;
}
