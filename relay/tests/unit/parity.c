/* The pool's Reed-Solomon code, for random rows with random damage. */
#include "store/pool/parity.h"
#include "check.h"

#define LENGTH 4096
#define BIT(shard) (UINT32_C(1) << (shard))

static uint8_t sound[POOL_MAX_WIDTH][LENGTH], read[POOL_MAX_WIDTH][LENGTH];
static struct code code;
static struct damaged_row row = {.code = &code, .length = LENGTH};

static void make_row(unsigned width, unsigned parity)
{
    uint8_t *shards[POOL_MAX_WIDTH];

    code_init(&code, width, parity);
    for (unsigned shard = 0; shard < width; shard++) {
        for (size_t i = 0; i < LENGTH; i += 1 + random_below(200))
            sound[shard][i] = random();
        shards[shard] = sound[shard];
        row.shards[shard] = read[shard];
    }
    code_encode(&code, shards, LENGTH);
    memcpy(read, sound, width * LENGTH);
}

/* Returns the shards that it has spoiled. Some are known to be missing. */
static uint32_t spoil(unsigned count)
{
    uint32_t spoiled = 0;

    while ((unsigned)__builtin_popcount(spoiled) < count)
        spoiled |= BIT(random_below(code.width));
    for (unsigned shard = 0; shard < code.width; shard++)
        if (spoiled & BIT(shard))
            read[shard][random_below(LENGTH)] ^= 1 + random_below(255);
    row.missing = spoiled & random();
    row.suspects = random();
    row_examine(&row);
    return spoiled;
}

static bool reconstructs(unsigned shard, uint32_t *wrong)
{
    uint8_t data[LENGTH];
    bool succeeds = row_reconstruct(
        &row, shard, pool_checksum(sound[shard], LENGTH), data, wrong);

    CHECK(!succeeds || !memcmp(data, sound[shard], LENGTH));
    return succeeds;
}

static void check_row(unsigned width, unsigned parity)
{
    unsigned count = random_below(parity + 2);
    uint32_t wrong;

    make_row(width, parity);

    uint32_t spoiled = spoil(count);
    if (count <= parity)
        CHECK(row_is_consistent(&row) == (spoiled == row.missing));
    for (uint32_t left = spoiled; left; left &= left - 1) {
        bool succeeds = reconstructs(__builtin_ctz(left), &wrong);

        CHECK(succeeds == (count <= parity));
        CHECK(!succeeds || wrong == (spoiled & ~row.missing));
    }
}

/* These are part of the format: 1 / ((data + line) xor shard) in GF(256). */
static void check_coefficients(void)
{
    static const uint8_t expected[2][6] = {{71, 167, 122, 186, 1, 0},
                                           {167, 71, 186, 122, 0, 1}};

    code_init(&code, 6, 2);
    for (unsigned line = 0; line < 2; line++)
        CHECK(!memcmp(code.checks[line], expected[line], 6));
    CHECK(pool_checksum("123456789", 9) == UINT64_C(0xdcf90fb7d3a994f3));
}

int main(void)
{
    check_coefficients();
    for (unsigned round = 0; round < 400; round++) {
        unsigned parity = 1 + random_below(POOL_MAX_PARITY);

        check_row(parity + 1 + random_below(8), parity);
    }
    for (unsigned parity = 1; parity <= POOL_MAX_PARITY; parity++)
        check_row(POOL_MAX_WIDTH, parity);
}
