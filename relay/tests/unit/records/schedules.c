/* The register under random faults: a relay that opens has all that any before
 * it was told was durable. Arguments: the number of seeds, and the first. */
#include "format.h"
#include "world.h"

#define SIZE (64 << 10)
#define STEPS 120

static unsigned seed;
#define EXPECT(condition)                                                      \
    do {                                                                       \
        if (!(condition))                                                      \
            fprintf(stderr, "With seed %u:\n", seed);                          \
        CHECK(condition);                                                      \
    } while (0)

/* The one that was started last, and one before it that still runs. */
static struct relay *relay, *zombie;
static bool is_open, was_wiped;
static unsigned zombie_age;
/* Each record has a version, and later ones have greater. */
static uint64_t last_version, durable_version, opened_version;
static struct regions written; /* Where writes may be open. */
static unsigned openings, refusals, fencings;

static uint64_t version_of(const struct record *record)
{
    return record->copies[0].selection;
}

static void notice_opening(void)
{
    if (is_open || !relay->has_ended || relay->outcome != RECORDS_OK)
        return;
    is_open = true;
    openings++;
    const struct record *found = records_durable(relay->records);
    EXPECT(version_of(found) >= durable_version);
    opened_version = durable_version = version_of(found);
    struct regions both = found->intent;
    regions_merge(&both, &written);
    EXPECT(!memcmp(&both, &found->intent, sizeof both));
}

static void committed(struct relay *teller)
{
    notice_opening();
    uint64_t version = version_of(records_durable(teller->records));
    /* The news may reach it late, but then its successor has seen it. */
    EXPECT(teller == relay || !is_open || version <= opened_version);
    if (version > durable_version)
        durable_version = version;
}

static void commit(struct relay *writer)
{
    records_draft(writer->records)->copies[0].selection = ++last_version;
    records_commit(writer->records);
}

static void write_somewhere(void)
{
    uint64_t offset = random_below(4) * 4096;
    if (records_intend(relay->records, offset, 512))
        regions_add(records_draft(relay->records), &written, offset, 512);
}

static void clear_intent(void)
{
    written = records_draft(relay->records)->intent = (struct regions){0};
    commit(relay);
}

static void bury_zombie(void)
{
    if (zombie) {
        fencings += zombie->is_fenced;
        relay_crash(zombie);
    }
    zombie = NULL;
}

static void start(const char *letters)
{
    relay = relay_new(letters);
    relay->committed = committed;
    is_open = false;
}

static void restart(void)
{
    refusals += relay->has_ended && !is_open;
    /* Banks keep off the late writes of only so many terms. */
    if (++zombie_age == BANKS - 1) {
        bury_zombie();
        world_drop_late_writes();
        zombie_age = 0;
    }
    if (is_open && !zombie && !random_below(3))
        zombie = relay;
    else
        relay_crash(relay);

    char letters[VOLUMES + 1] = "";
    size_t count = 0, usual = 1 + seed % VOLUMES;
    for (size_t i = 0; i < VOLUMES; i++)
        if ((i < usual) != !random_below(10))
            letters[count++] = 'a' + i;
    start(count ? letters : "a");
    if (!random_below(4))
        records_retire(relay->records, (char[]){'a' + random_below(3), '\0'});
    relay_begin(relay, records_open);
}

static void read_records(void)
{
    uint64_t least = durable_version;
    struct relay *reader = relay_new("abcde");
    relay_begin(reader, records_read);
    if (relay_wait(reader) == RECORDS_OK)
        EXPECT(version_of(records_draft(reader->records)) >= least);
    relay_close(reader);
}

static void heal(int volume)
{
    volumes[volume].hangs = volumes[volume].refuses_writes = false;
    world_set_reachable(volume, true);
}

static void do_harm(int volume)
{
    size_t choice = random_below(40);
    if (choice < 26) {
        world_set_reachable(volume, false);
    } else if (choice < 33) {
        volumes[volume].hangs = true;
    } else if (choice < 39) {
        volumes[volume].refuses_writes = true;
    } else if (seed % 2) {
        world_set_reachable(volume, false);
        memset(volumes[volume].bytes, 0, RECORDS_SIZE);
        was_wiped = true;
    }
}

static void step(void)
{
    size_t choice = random_below(21);
    if (choice == 20)
        read_records();
    else if (choice < 4)
        do_harm(random_below(VOLUMES));
    else if (choice < 10)
        heal(random_below(VOLUMES));
    else if (choice < 12 && (relay->has_ended || !random_below(3)))
        restart();
    else if (choice < 14 && zombie)
        commit(zombie);
    else if (choice < 16 && is_open)
        commit(relay);
    else if (choice < 19 && is_open)
        write_somewhere();
    else if (is_open)
        clear_intent();

    const unsigned pauses[] = {2, 8, 30, 150, 1500};
    world_run(random_below(pauses[random_below(5)]));
    notice_opening();
}

static void format(void)
{
    world_reset(seed);
    was_wiped = false;
    last_version = durable_version = zombie_age = 0;
    written = (struct regions){0};
    start(&"edcba"[VOLUMES - 1 - seed % VOLUMES]);
    struct record *draft = records_draft(relay->records);
    record_init(draft, SIZE, 512, (uint8_t[RECORD_IDENTITY_SIZE]){0});
    /* Long enough for a write of it to tear. */
    for (char letter = 'p'; letter < 's'; letter++) {
        char name[RECORD_NAME_SIZE] = "";
        record_add(draft, memset(name, letter, sizeof name - 1),
                   RECORD_IN_SYNC);
    }
    relay_begin(relay, records_force);
    EXPECT(relay_wait(relay) == RECORDS_OK);
    notice_opening();
}

/* Once all is well again, a relay opens and every witness gets its vote. */
static void recover(void)
{
    bury_zombie();
    relay_crash(relay);
    world_drop_late_writes();
    for (int volume = 0; volume < VOLUMES; volume++)
        heal(volume);
    start("abcde");
    relay_begin(relay, records_open);
    relay_wait(relay);
    notice_opening();
    EXPECT(is_open || was_wiped);

    world_run(2 * TIMEOUT_MS);
    struct witness_status status;
    for (int i = 0; is_open && records_witness(relay->records, i, &status); i++)
        EXPECT(status.state == WITNESS_VOTING);
    relay_close(relay);
}

static void run_schedule(void)
{
    format();
    for (int i = 0; i < STEPS; i++)
        step();
    recover();
}

/* Of two relays that start together, at most one goes on to commit. */
static void run_race(void)
{
    format();
    relay_close(relay);
    struct relay *rivals[2];
    for (int i = 0; i < 2; i++) {
        rivals[i] = relay_new(&"edcba"[VOLUMES - 1 - seed % VOLUMES]);
        relay_begin(rivals[i], records_open);
        world_run(random_below(60));
    }
    relay_wait(rivals[0]);
    relay_wait(rivals[1]);

    int winners = 0;
    for (int i = 0; i < 2; i++) {
        if (rivals[i]->outcome != RECORDS_OK)
            continue;
        commit(rivals[i]);
        world_run(2 * TIMEOUT_MS);
        if (records_is_durable(rivals[i]->records, 1)) {
            durable_version = last_version;
            winners++;
        }
    }
    EXPECT(winners <= 1);
    zombie = rivals[0];
    relay = rivals[1];
    recover();
}

int main(int argc, char **argv)
{
    unsigned count = argc > 1 ? atoi(argv[1]) : 200;
    unsigned first = argc > 2 ? atoi(argv[2]) : 0;
    for (seed = first; seed < first + count; seed++) {
        run_schedule();
        run_race();
    }
    printf("%u openings, %u refusals, %u relays fenced\n", openings, refusals,
           fencings);
    CHECK(count < 100 || (refusals && fencings && openings > 5 * count));
    return 0;
}
