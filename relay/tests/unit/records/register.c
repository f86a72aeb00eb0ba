/* The register, case by case. Its argument is the frozen sample of format 1. */
#include <errno.h>

#include "format.h"
#include "landmarks.h"
#include "world.h"

enum {
    A,
    B,
    C,
    D,
    E
};

#define SIZE (UINT64_C(1) << 30)
#define SETTLE_MS (3 * TIMEOUT_MS)
#define CHECK_HAS(text, part) CHECK(strstr(text, part))

/* The tests tell records apart by one number in them. */
static uint64_t *version(struct relay *relay)
{
    return &records_draft(relay->records)->copies[0].selection;
}

static struct relay *force(const char *letters, uint64_t first_version)
{
    struct relay *relay = relay_new(letters);
    struct record *draft = records_draft(relay->records);
    record_init(draft, SIZE, 512, (uint8_t[RECORD_IDENTITY_SIZE]){0});
    record_add(draft, "original", RECORD_IN_SYNC)->selection = first_version;
    relay_begin(relay, records_force);
    relay_wait(relay);
    return relay;
}

static struct relay *format(const char *letters)
{
    world_reset(1);
    struct relay *relay = force(letters, 1);
    CHECK(relay->outcome == RECORDS_OK);
    return relay;
}

static struct relay *open_with(const char *letters)
{
    struct relay *relay = relay_new(letters);
    relay_begin(relay, records_open);
    relay_wait(relay);
    return relay;
}

static bool commits(struct relay *relay, uint64_t new_version)
{
    *version(relay) = new_version;
    uint64_t ticket = records_commit(relay->records);
    CHECK(!records_is_durable(relay->records, ticket));
    world_run(300);
    return records_is_durable(relay->records, ticket);
}

static void check_opens(const char *letters, uint64_t expected)
{
    struct relay *relay = open_with(letters);
    CHECK(relay->outcome == RECORDS_OK && *version(relay) == expected);
    relay_close(relay);
}

static void check_refuses(const char *letters, int code, const char *words)
{
    static struct volume before[VOLUMES];
    memcpy(before, volumes, sizeof before);
    struct relay *relay = open_with(letters);
    CHECK(relay->outcome == RECORDS_UNPROVEN && relay->error.code == code);
    CHECK_HAS(relay->error.message, words);
    relay_close(relay);
    CHECK(!memcmp(before, volumes, sizeof before));
}

/* A letter for each witness: joining, voting, failed or retired. */
static void check_states(struct relay *relay, const char *expected)
{
    char states[2 * RECORD_WITNESSES + 1] = "";
    struct witness_status status;
    for (size_t i = 0; records_witness(relay->records, i, &status); i++)
        states[i] = "jvfr"[status.state];
    CHECK_TEXT(states, expected);
}

static const char *reason(struct relay *relay, size_t index)
{
    struct witness_status status;
    CHECK(records_witness(relay->records, index, &status));
    return status.reason;
}

static void wipe(int volume)
{
    memset(volumes[volume].bytes, 0, RECORDS_SIZE);
}

static void blank_witnesses_are_not_opened(void)
{
    world_reset(1);
    struct relay *relay = open_with("abc");
    CHECK(relay->outcome == RECORDS_NONE && !records_exist(relay->records));
    CHECK(!records_newest(relay->records) && !volumes[A].writes);
    relay_close(relay);

    world_set_reachable(C, false);
    check_refuses("abc", EAGAIN, "c cannot be reached: it is away");
}

static void reading_writes_nothing(void)
{
    struct relay *live = format("abc");
    CHECK(commits(live, 2));
    world_run(SETTLE_MS);
    unsigned writes = volumes[A].writes;

    struct relay *reader = relay_new("abc");
    relay_begin(reader, records_read);
    CHECK(relay_wait(reader) == RECORDS_OK && *version(reader) == 2);
    CHECK(records_exist(reader->records));
    relay_close(reader);
    world_run(SETTLE_MS);
    CHECK(volumes[A].writes == writes && commits(live, 3));
    relay_close(live);
}

static void commits_are_grouped(void)
{
    struct relay *relay = format("a");
    unsigned writes = volumes[A].writes;
    for (uint64_t number = 2; number < 100; number++) {
        *version(relay) = number;
        records_commit(relay->records);
    }
    CHECK(commits(relay, 100) && volumes[A].writes == writes + 2);
    relay_crash(relay);
    check_opens("a", 100);
}

static void a_clearing_commit_holds_writes_back(void)
{
    struct relay *relay = format("a");
    struct records *records = relay->records;
    CHECK(!records_intend(records, 0, 512));
    world_run(300);
    CHECK(records_intend(records, 0, 512));

    records_draft(records)->intent = (struct regions){0};
    records_commit(records);
    CHECK(record_allows(records_durable(records), 0, 512));
    CHECK(!records_intend(records, 0, 512));
    world_run(300);
    CHECK(records_allow(records, 0, 512));
    relay_close(relay);
}

static void of_two_a_live_relay_needs_one_and_a_new_one_both(void)
{
    relay_close(format("ab"));
    world_set_reachable(B, false);
    check_refuses("ab", EAGAIN, "2 of the 2 witnesses that last voted; b ");
    check_refuses("a", ENODATA, "b is not among the options");
    world_set_reachable(B, true);

    struct relay *relay = open_with("ab");
    world_set_reachable(A, false);
    CHECK(commits(relay, 2));
    relay_crash(relay);
    check_opens("ab", 2);

    world_set_reachable(A, true);
    world_set_reachable(B, false);
    check_refuses("ab", EAGAIN, "b cannot be reached");
}

static void witnesses_leave_and_return_while_idle(void)
{
    struct relay *relay = format("abc");
    world_set_reachable(A, false);
    world_run(300);
    world_set_reachable(B, false);
    world_run(300);
    check_states(relay, "ffv");
    CHECK(commits(relay, 2));

    world_set_reachable(C, false);
    world_set_reachable(A, true);
    CHECK(!commits(relay, 3));
    CHECK_HAS(records_trouble(relay->records), "c cannot be reached");
    world_set_reachable(C, true);
    world_run(SETTLE_MS);
    CHECK(!records_trouble(relay->records));
    CHECK(records_durable(relay->records)->copies[0].selection == 3);
    world_set_reachable(B, true);
    world_run(SETTLE_MS);
    check_states(relay, "vvv");
    CHECK_TEXT(relay->events, "a-b-c-c+a+b+");
    relay_crash(relay);

    world_set_reachable(C, false);
    check_opens("abc", 3);
}

static void a_hung_witness_delays_no_commit(void)
{
    struct relay *relay = format("abc");
    volumes[B].hangs = true;
    CHECK(commits(relay, 2));
    check_states(relay, "vvv");
    world_run(SETTLE_MS);
    check_states(relay, "vfv");
    relay_close(relay);

    relay = open_with("abc");
    CHECK(relay->outcome == RECORDS_OK);
    CHECK_TEXT(reason(relay, 1), "has not answered for 2 s");
    volumes[B].hangs = false;
    world_run(SETTLE_MS);
    check_states(relay, "vvv");
    relay_close(relay);
}

static void a_full_witness_is_voted_out(void)
{
    struct relay *relay = format("ab");
    volumes[A].refuses_writes = true;
    CHECK(commits(relay, 2));
    world_run(SETTLE_MS);
    CHECK_HAS(reason(relay, 0), "cannot be written: No space");
    CHECK_TEXT(relay->events, "a-");
    relay_close(relay);
    check_opens("b", 2);
}

static void a_forgetful_witness_never_counts(void)
{
    struct relay *relay = format("abc");
    volumes[C].hangs = true;
    CHECK(commits(relay, 2));
    relay_crash(relay);
    world_drop_late_writes();
    volumes[C].hangs = false;

    memset(volumes[B].bytes + HEAD_SIZE, 0, RECORDS_SIZE - HEAD_SIZE);
    check_refuses("bc", ENODATA, "b has lost its records");
    wipe(B);
    check_refuses("bc", ENODATA, "b is blank");

    relay = open_with("abc");
    world_run(SETTLE_MS);
    check_states(relay, "vvv");
    wipe(A);
    volumes[B].bytes[20] ^= 1;
    world_run(SETTLE_MS);
    CHECK(!commits(relay, 3));
    CHECK_HAS(records_trouble(relay->records), "b has lost its label");
    relay_close(relay);
}

static void a_wiped_witness_rejoins(void)
{
    struct relay *relay = format("abc");
    world_run(SETTLE_MS);
    wipe(A);
    world_run(SETTLE_MS);
    wipe(B);
    CHECK(commits(relay, 2)); /* That writes to it before it is missed. */
    world_run(SETTLE_MS);
    CHECK_TEXT(relay->events, "a-a+b-b+");
    relay_close(relay);
    check_opens("ab", 2);
}

static void check_never_written(const char *words)
{
    unsigned writes = volumes[C].writes;
    struct relay *relay = open_with("abc");
    CHECK(relay->outcome == RECORDS_OK);
    world_run(SETTLE_MS);
    check_states(relay, "vvf");
    CHECK_HAS(reason(relay, 2), words);
    relay_close(relay);

    relay = force("abc", 2);
    CHECK(relay->outcome == RECORDS_UNPROVEN);
    CHECK_HAS(relay->error.message, words);
    relay_close(relay);
    CHECK(volumes[C].writes == writes);
    check_opens("ab", 1);
}

static void what_is_not_ours_is_never_overwritten(void)
{
    const size_t places[] = {0, 1024, HEAD_SIZE, RECORDS_SIZE - 1};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        relay_close(format("ab"));
        volumes[C].bytes[places[i]] = 1;
        check_never_written("holds other data");
    }

    const size_t frames[] = {0, CLAIM_OFFSET(1), SLOT_OFFSET(2)};
    for (size_t i = 0; i < sizeof frames / sizeof *frames; i++) {
        relay_close(format("abc"));
        volumes[C].bytes[frames[i] + 8] = FORMAT_VERSION + 1;
        check_never_written("this version of StorM cannot read");
    }

    relay_close(format("ab"));
    volumes[C].size = RECORDS_SIZE - 512;
    check_never_written("smaller than 288 KiB");
}

static void witnesses_of_two_volumes_are_not_mixed(void)
{
    relay_close(format("ab"));
    relay_close(force("c", 7));
    check_refuses("abc", EINVAL, "a and c hold the records of different");

    world_set_reachable(C, false);
    struct relay *relay = open_with("abc");
    world_set_reachable(C, true);
    world_run(SETTLE_MS);
    CHECK_TEXT(reason(relay, 2), "holds the records of another volume");
    relay_close(relay);
    check_opens("c", 7);
}

static void one_volume_has_one_vote(void)
{
    relay_close(format("abc"));
    check_refuses("aA", EINVAL, "a and A are one witness");

    struct relay *relay = open_with("abcdD");
    world_run(SETTLE_MS);
    CHECK(!*reason(relay, 3) != !*reason(relay, 4));
    relay_close(relay);

    relay = force("eE", 2);
    CHECK_HAS(relay->error.message, "is given twice");
    relay_close(relay);
}

static void a_witness_is_known_by_its_label(void)
{
    relay_close(format("ab"));
    struct relay *relay = open_with("BA");
    world_run(SETTLE_MS);
    check_states(relay, "vv");
    relay_close(relay);
    check_refuses("a", ENODATA, "B is not among the options");
}

static void witnesses_are_replaced(void)
{
    relay_close(format("ab"));
    struct relay *relay = relay_new("abcd");
    records_retire(relay->records, "a");
    records_retire(relay->records, "b");
    relay_begin(relay, records_open);
    CHECK(relay_wait(relay) == RECORDS_OK);
    check_states(relay, "vvjj");
    world_run(SETTLE_MS);
    check_states(relay, "rrvv");
    unsigned writes = volumes[A].writes;
    CHECK(commits(relay, 2) && volumes[A].writes == writes);
    relay_crash(relay);

    check_refuses("ab", ENODATA, "is not among the options");
    check_opens("cd", 2);
}

static void the_last_voter_does_not_retire(void)
{
    relay_close(format("ab"));
    struct relay *relay = relay_new("ab");
    records_retire(relay->records, "a");
    relay_begin(relay, records_open);
    relay_wait(relay);
    world_run(SETTLE_MS);
    check_states(relay, "rv");
    relay_close(relay);

    relay = relay_new("b");
    records_retire(relay->records, "b");
    relay_begin(relay, records_open);
    relay_wait(relay);
    CHECK(commits(relay, 2));
    check_states(relay, "v");
    relay_close(relay);
}

static void an_earlier_relay_is_fenced(void)
{
    struct relay *idle = format("abc");
    struct relay *busy = open_with("abc");
    world_run(SETTLE_MS);
    CHECK(idle->is_fenced && !busy->is_fenced);
    CHECK_HAS(records_trouble(idle->records), "another relay has taken over");

    struct relay *last = open_with("abc");
    CHECK(commits(last, 2) && !commits(busy, 3) && busy->is_fenced);
    CHECK(!records_intend(busy->records, 0, 512));
    relay_close(idle);
    relay_close(busy);
    relay_crash(last);
    check_opens("abc", 2);
}

static void a_failed_opening_fences_nobody(void)
{
    relay_close(format("abc"));
    volumes[B].refuses_writes = volumes[C].refuses_writes = true;
    for (int i = 0; i < 2 * BANKS; i++) {
        struct relay *relay = open_with("abc");
        CHECK_HAS(relay->error.message, "cannot be written");
        relay_close(relay);
    }
    volumes[B].refuses_writes = volumes[C].refuses_writes = false;

    world_set_reachable(A, false);
    struct relay *relay = open_with("abc");
    world_set_reachable(A, true);
    world_run(SETTLE_MS);
    check_states(relay, "vvv");
    CHECK(commits(relay, 2));
    relay_crash(relay);
    check_opens("ab", 2);
}

static void a_choice_supersedes_what_it_did_not_reach(void)
{
    struct relay *old = format("abc");
    world_set_reachable(A, false);
    world_run(300);
    world_set_reachable(B, false);
    CHECK(commits(old, 2));
    relay_crash(old);
    world_set_reachable(A, true);
    world_set_reachable(B, true);
    world_set_reachable(C, false);

    struct relay *relay = force("abc", 3);
    CHECK(relay->outcome == RECORDS_UNPROVEN && relay->error.code == EAGAIN);
    CHECK(records_newest(relay->records)->copies[0].selection == 1);
    relay_close(relay);
    relay_close(force("ab", 3));

    world_set_reachable(C, true);
    check_refuses("ac", ENODATA, "b is not among the options");
    relay = open_with("abc");
    CHECK(*version(relay) == 3);
    world_run(SETTLE_MS);
    check_states(relay, "vvv");

    relay_close(force("abc", 4));
    CHECK(!commits(relay, 5) && relay->is_fenced);
    relay_close(relay);
    check_opens("abc", 4);
}

static void a_first_format_that_is_cut_short_is_whole_or_none(void)
{
    unsigned outcomes[3] = {0};
    for (unsigned seed = 0; seed < 200; seed++) {
        world_reset(seed);
        struct relay *relay = relay_new("abc");
        record_init(records_draft(relay->records), SIZE, 512,
                    (uint8_t[RECORD_IDENTITY_SIZE]){0});
        relay_begin(relay, records_force);
        world_run(seed);
        relay_crash(relay);
        world_run(1000);

        relay = open_with("abc");
        outcomes[relay->outcome]++;
        relay_close(relay);
    }
    CHECK(outcomes[RECORDS_OK] && outcomes[RECORDS_NONE]);
    CHECK(!outcomes[RECORDS_UNPROVEN]);
}

static void one_decayed_slot_loses_nothing(void)
{
    for (int slot = 0; slot < SLOTS; slot++) {
        struct relay *relay = format("a");
        CHECK(commits(relay, 2));
        world_run(SETTLE_MS);
        relay_crash(relay);
        volumes[A].bytes[SLOT_OFFSET(slot) + 40] ^= 1;
        check_opens("a", 2);
    }
}

static void compared(void *context, const struct landmarks_result *result)
{
    *(struct landmarks_result *)context = *result;
}

static struct landmarks_result compare(const struct record *record,
                                       const struct regions *skip,
                                       struct storm_disk *copy)
{
    struct landmarks_result result = {.matched = SIZE_MAX};
    landmarks_check(record, skip, copy, compared, &result);
    CHECK(result.matched == SIZE_MAX);
    world_run(1000);
    return result;
}

static void landmarks_expose_a_changed_copy(void)
{
    world_reset(1);
    struct relay *relay = relay_new("a");
    struct storm_disk *copy = &relay->legs[0];
    uint8_t *bytes = volumes[A].bytes;
    struct record record;
    record_init(&record, RECORDS_SIZE, 512, bytes);
    CHECK(compare(&record, NULL, copy).verdict == LANDMARKS_MATCH);

    const size_t far = 100 << 10;
    bytes[0] = bytes[far] = 1;
    record_add_landmark(&record, landmark_of(0, bytes, 512));
    record_add_landmark(&record, landmark_of(far, bytes + far, 8192));
    CHECK(compare(&record, NULL, copy).matched == 2);

    bytes[far] = 0;
    struct landmarks_result result = compare(&record, NULL, copy);
    CHECK(result.verdict == LANDMARKS_DIFFER && result.offset == far);
    struct regions missed = {0};
    regions_add(&record, &missed, far, 512);
    CHECK(compare(&record, &missed, copy).verdict == LANDMARKS_MATCH);

    bytes[0] = 0;
    CHECK(compare(&record, NULL, copy).verdict == LANDMARKS_BLANK);
    copy->geometry.size = far;
    CHECK(compare(&record, NULL, copy).verdict == LANDMARKS_DIFFER);
    world_set_reachable(A, false);
    CHECK(compare(&record, NULL, copy).err == -ENOTCONN);
    relay_close(relay);
}

/* Each line of a sample has an offset, then hex. The rest is zeroes. */
static void load_sample(const char *path, struct volume *volume)
{
    FILE *file = fopen(path, "r");
    CHECK(file);
    char line[128];
    while (fgets(line, sizeof line, file)) {
        unsigned offset;
        int used;
        if (sscanf(line, "%x: %n", &offset, &used) != 1)
            continue;
        for (char *at = line + used; *at != '\n'; at += 2)
            CHECK(sscanf(at, "%2hhx", &volume->bytes[offset++]) == 1);
    }
    fclose(file);
}

static void format_1_opens(const char *path)
{
    world_reset(1);
    load_sample(path, &volumes[A]);
    struct relay *relay = open_with("a");
    CHECK(relay->outcome == RECORDS_OK);
    const struct record *record = records_durable(relay->records);
    CHECK(record->size == 10 * SIZE && record->block_size == 512);
    CHECK(!memcmp(record->identity, "the identity of a sample volume.", 32));
    CHECK(regions_bytes(record, &record->intent) == 16 << 20);
    CHECK(regions_cover(record, &record->intent, 5 * SIZE, 16 << 20));

    CHECK(record->copy_count == 3);
    CHECK(record_find(record, "original")->state == RECORD_IN_SYNC);
    const struct record_copy *behind = record_find(record, "behind");
    CHECK(behind->state == RECORD_BEHIND && !behind->is_partial);
    CHECK(regions_bytes(record, &behind->missed) == SIZE);
    CHECK(regions_cover(record, &behind->missed, 9 * SIZE, SIZE));
    const struct record_copy *partial = record_find(record, "partial");
    CHECK(partial->is_partial && partial->is_whole);
    CHECK(partial->selection == 0x0123456789abcdef);

    uint8_t block[512] = "first block";
    CHECK(record->landmark_count == 1 && record->landmarks[0].length == 512);
    CHECK(record->landmarks[0].checksum == landmark_of(0, block, 512).checksum);
    relay_close(relay);
}

int main(int argc, char **argv)
{
    blank_witnesses_are_not_opened();
    reading_writes_nothing();
    commits_are_grouped();
    a_clearing_commit_holds_writes_back();
    of_two_a_live_relay_needs_one_and_a_new_one_both();
    witnesses_leave_and_return_while_idle();
    a_hung_witness_delays_no_commit();
    a_full_witness_is_voted_out();
    a_forgetful_witness_never_counts();
    a_wiped_witness_rejoins();
    what_is_not_ours_is_never_overwritten();
    witnesses_of_two_volumes_are_not_mixed();
    one_volume_has_one_vote();
    a_witness_is_known_by_its_label();
    witnesses_are_replaced();
    the_last_voter_does_not_retire();
    an_earlier_relay_is_fenced();
    a_failed_opening_fences_nobody();
    a_choice_supersedes_what_it_did_not_reach();
    a_first_format_that_is_cut_short_is_whole_or_none();
    one_decayed_slot_loses_nothing();
    landmarks_expose_a_changed_copy();
    format_1_opens(argv[1]);
    return 0;
}
