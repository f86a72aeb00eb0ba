/* The store's bitmaps and its log, against plain arrays. */
#include "check.h"
#include "store/journal/log.h"
#include "store/space/bits.h"

#define NUMBERS 40000
#define VOLUMES 3
#define WINDOW 1500

static void check_find(const struct bits *bits, const bool *plain)
{
    uint64_t from = random_below(NUMBERS), due = from;
    uint64_t to = from + random_below(NUMBERS - from);
    bool value = random_below(2);

    while (due < to && plain[due] != value)
        due++;
    CHECK(bits_find(bits, from, to, value) == due);
}

static void check_gap(const struct bits *bits, const bool *plain)
{
    uint64_t from = random_below(NUMBERS), due = from;
    unsigned length = 1 + random_below(WORD_BITS);

    for (uint64_t at = from; at < MIN(due + length, NUMBERS); at++)
        if (plain[at])
            due = at + 1;
    CHECK(bits_find_gap(bits, from, length) == due);
}

static void test_bits(void)
{
    static bool plain[NUMBERS];
    struct bits bits = {0};
    uint64_t count = 0;

    for (unsigned round = 0; round < 1000; round++) {
        uint64_t from = random_below(NUMBERS), one = random_below(NUMBERS);
        uint64_t length = random_below(round % 8 ? 200 : NUMBERS);
        bool value = random_below(2);

        length = MIN(length, NUMBERS - from);
        bits_fill(&bits, from, from + length, value);
        memset(plain + from, value, length);
        CHECK(bits_put(&bits, one, value) == (plain[one] != value));
        plain[one] = value;
        check_find(&bits, plain);
        check_gap(&bits, plain);
    }
    for (uint64_t i = 0; i < NUMBERS; i++) {
        CHECK(bits_has(&bits, i) == plain[i]);
        count += plain[i];
    }
    CHECK(bits.count == count);
    bits_fill(&bits, 0, NUMBERS, false);
    CHECK(bits.count == 0 && bits.chunks_held == 0);
    bits_clear(&bits);
}

static const struct entry *find_slowly(const struct log *log, unsigned volume,
                                       uint64_t block)
{
    for (size_t i = log->applied; i--;) {
        const struct entry *entry = &log->entries.at[i];

        if (!entry->is_void && entry->volume == volume &&
            block - entry->block < entry->count)
            return entry;
    }
    return NULL;
}

static void add_entry(struct log *log, uint64_t base)
{
    struct entry entry = {
        .volume = random_below(VOLUMES) * 1023,
        .block = base + random_below(WINDOW),
        .count = 1,
        .is_void = random_below(10) == 0,
    };

    if (random_below(4))
        entry.pointer.address = 1 + random();
    else if (random_below(16))
        entry.count += random_below(base + WINDOW - entry.block);
    else
        entry = (struct entry){.volume = entry.volume, .count = MAX_BLOCKS};
    PUSH(log->entries, entry);
}

/* Each block of the window is in the changes exactly if the log has it. */
static void check_log(const struct log *log, uint64_t base)
{
    entry_vector changes = log_changes(log);
    size_t next = 0;

    for (unsigned volume = 0; volume < VOLUMES * 1023; volume += 1023) {
        for (uint64_t block = base; block < base + WINDOW; block++) {
            const struct entry *due = find_slowly(log, volume, block);

            CHECK(log_find(log, volume, block) == due);
            while (next < changes.count &&
                   (changes.at[next].volume < volume ||
                    (changes.at[next].volume == volume &&
                     changes.at[next].block + changes.at[next].count <= block)))
                next++;

            bool is_listed = next < changes.count &&
                             changes.at[next].volume == volume &&
                             changes.at[next].block <= block;
            CHECK(is_listed == (due != NULL));
            CHECK(!due || same_pointer(changes.at[next].pointer, due->pointer));
        }
    }
    CLEAR(changes);
}

/* The window lies across the border of two nodes at some level, or at an end.
 */
static void test_log(uint64_t base)
{
    struct log log = {0};

    for (unsigned round = 0; round < 6; round++) {
        for (size_t count = random_below(40); count--;)
            add_entry(&log, base);
        for (size_t count = random_below(log.entries.count - log.applied + 1);
             count--;) {
            uint64_t nodes = log.nodes;

            log_apply(&log, 1);
            CHECK(log.nodes - nodes <= NODES_PER_ENTRY);
        }
        check_log(&log, base);
        log_drop(&log, random_below(log.applied + 1));
        check_log(&log, base);
    }
    log_clear(&log);
}

int main(void)
{
    test_bits();
    test_log(0);
    test_log(MAX_BLOCKS - WINDOW);
    for (unsigned level = 2; level < MAX_HEIGHT; level++)
        test_log(span_of(level) - WINDOW / 2);
    return 0;
}
