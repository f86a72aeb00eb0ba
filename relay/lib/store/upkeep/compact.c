#include "compact.h"

#include "relocate.h"

#define WORDS_PER_TURN 4096
/* A pass reads the whole map, so it may move several times as much. */
#define MOVES_PER_NODE 16

struct survey {
    struct store *store;
    const struct census *census;
    /* By the number of live blocks: the rows that there are, or to choose. */
    uint64_t rows[POOL_MAX_MEMBERS + 1];
    struct cells victims;
};

static bool is_short(const struct store *store)
{
    const struct space *space = &store->space;

    return store_room(store, FOR_DATA, 0) <
           (int64_t)(space_reserve(space) * space_width(space));
}

/* The waste that is left alone. */
static uint64_t tolerance(const struct store *store)
{
    uint64_t live = store->tally.stored + store->tally.nodes;

    if (is_short(store))
        return 0;
    return MAX(store_idle_in(store) ? live / 2 : live / 16,
               store->config.limits.least_garbage / 128);
}

bool compact_is_worthwhile(const struct store *store, uint64_t waste)
{
    return store->shape->parity &&
           waste >= 2 * MAX(tolerance(store), space_width(&store->space));
}

static void each_row(struct survey *survey,
                     void (*visit)(struct survey *, uint64_t row,
                                   unsigned live))
{
    const struct store *store = survey->store;
    uint64_t words = howmany(store->space.frontier, WORD_BITS);

    for (uint64_t word = 0; word < words && !store->is_closing; word++) {
        uint8_t live[WORD_BITS] = {0};

        for (unsigned slot = 0; slot < store->shape->slots; slot++)
            for (uint64_t bits =
                     bits_word(&survey->census->seen.lanes[slot], word);
                 bits; bits &= bits - 1)
                live[__builtin_ctzll(bits)]++;
        for (unsigned i = 0; i < WORD_BITS; i++)
            if (live[i])
                visit(survey, word * WORD_BITS + i, live[i]);
        if ((word + 1) % WORDS_PER_TURN == 0)
            fiber_sleep(1);
    }
}

static void count_row(struct survey *survey, uint64_t row, unsigned live)
{
    survey->rows[live]++;
}

static void choose_row(struct survey *survey, uint64_t row, unsigned live)
{
    if (survey->rows[live]) {
        survey->rows[live]--;
        bits_put(&survey->victims.lanes[0], row, true);
    }
}

/* Turns the counts into quotas, emptiest rows first. Returns the gain. */
static uint64_t set_quotas(struct survey *survey, unsigned width,
                           uint64_t wanted)
{
    const struct store *store = survey->store;
    uint64_t most = MAX(MOVES_PER_NODE * store->tally.nodes,
                        store->config.limits.log_entries);
    uint64_t budget = MIN(relocate_budget(store, FOR_COMPACTION), most);
    uint64_t gain = 0;

    for (unsigned live = 1; live <= POOL_MAX_MEMBERS; live++) {
        uint64_t *rows = &survey->rows[live];

        if (live >= width) {
            *rows = 0;
            continue;
        }
        *rows = MIN(MIN(*rows, budget / live),
                    howmany(excess(wanted, gain), width - live));
        budget -= *rows * live;
        gain += *rows * (width - live);
    }
    return gain;
}

bool compact_rows(struct store *store, const struct census *census)
{
    struct survey survey = {.store = store, .census = census};
    unsigned width = space_width(&store->space);
    struct storm_error error;
    uint64_t waste = 0;

    if (width == 1)
        return false;
    each_row(&survey, count_row);
    for (unsigned live = 1; live < width; live++)
        waste += survey.rows[live] * (width - live);
    if (!compact_is_worthwhile(store, waste) ||
        set_quotas(&survey, width, waste - tolerance(store)) < width)
        return false;
    each_row(&survey, choose_row);
    /* If it is cut short, the rows that it thinned go first the next time. */
    relocate(store, &survey.victims, FOR_COMPACTION, &error);
    cells_clear(&survey.victims);
    return true;
}
