/* To reconstruct is to guess which `parity` shards are bad. The syndromes then
 * give the error in each, for the price of a tiny matrix, so that trying every
 * guess is affordable. The pointer's checksum tells which one was right. */
#include "parity.h"

#include <isa-l/erasure_code.h>
#include <isa-l/mem_routines.h>
#include <string.h>

#define BIT(shard) (UINT32_C(1) << (shard))

void code_init(struct code *code, unsigned width, unsigned parity)
{
    unsigned data = width - parity;
    uint8_t cauchy[POOL_MAX_PARITY * POOL_MAX_WIDTH];
    uint8_t checks[POOL_MAX_PARITY * POOL_MAX_WIDTH];

    code->width = width;
    code->parity = parity;
    for (unsigned line = 0; line < parity; line++) {
        for (unsigned shard = 0; shard < width; shard++)
            code->checks[line][shard] = shard < data
                                            ? gf_inv((data + line) ^ shard)
                                            : shard == data + line;
        memcpy(cauchy + line * data, code->checks[line], data);
        memcpy(checks + line * width, code->checks[line], width);
    }
    ec_init_tables(data, parity, cauchy, code->encode_tables);
    ec_init_tables(width, parity, checks, code->check_tables);
}

void code_encode(const struct code *code, uint8_t **shards, size_t length)
{
    unsigned data = code->width - code->parity;

    ec_encode_data(length, data, code->parity, (uint8_t *)code->encode_tables,
                   shards, shards + data);
}

void row_examine(struct damaged_row *row)
{
    const struct code *code = row->code;
    uint8_t *syndromes[POOL_MAX_PARITY];

    for (unsigned line = 0; line < code->parity; line++)
        syndromes[line] = row->syndromes[line];
    ec_encode_data(row->length, code->width, code->parity,
                   (uint8_t *)code->check_tables, row->shards, syndromes);
}

/* What the shard differs by, if all outside the guess are right. The guess has
 * as many shards as there is parity, this one among them. */
static void find_error(const struct damaged_row *row, uint32_t guess,
                       unsigned shard, uint8_t *error)
{
    const struct code *code = row->code;
    unsigned size = code->parity, column = 0;
    uint8_t matrix[POOL_MAX_PARITY * POOL_MAX_PARITY], inverse[sizeof matrix];
    uint8_t tables[32 * POOL_MAX_PARITY], *syndromes[POOL_MAX_PARITY];

    for (uint32_t left = guess; left; left &= left - 1, column++) {
        for (unsigned line = 0; line < size; line++)
            matrix[line * size + column] =
                code->checks[line][__builtin_ctz(left)];
        syndromes[column] = (uint8_t *)row->syndromes[column];
    }
    gf_invert_matrix(matrix, inverse, size);
    column = __builtin_popcount(guess & (BIT(shard) - 1));
    ec_init_tables(size, 1, inverse + column * size, tables);
    ec_encode_data(row->length, size, 1, tables, syndromes, &error);
}

static uint32_t find_wrong(const struct damaged_row *row, uint32_t guess)
{
    uint8_t error[MAX_BLOCK_SIZE];
    uint32_t wrong = 0;

    for (uint32_t left = guess & ~row->missing; left; left &= left - 1) {
        find_error(row, guess, __builtin_ctz(left), error);
        if (isal_zero_detect(error, row->length))
            wrong |= left & -left;
    }
    return wrong;
}

bool row_is_consistent(const struct damaged_row *row)
{
    uint32_t guess = row->missing;

    if ((unsigned)__builtin_popcount(guess) >= row->code->parity)
        return true;
    while ((unsigned)__builtin_popcount(guess) < row->code->parity)
        guess |= guess + 1;
    return !find_wrong(row, guess);
}

struct search {
    const struct damaged_row *row;
    unsigned shard;
    uint64_t checksum;
    uint8_t *data;
    unsigned count;
    uint8_t others[POOL_MAX_WIDTH]; /* Those that are there, suspects first. */
};

static void add_shard(uint8_t *restrict data, const uint8_t *restrict shard,
                      size_t length)
{
    for (size_t i = 0; i < length; i += sizeof(uint64_t)) {
        uint64_t a, b;

        memcpy(&a, data + i, sizeof a);
        memcpy(&b, shard + i, sizeof b);
        a ^= b;
        memcpy(data + i, &a, sizeof a);
    }
}

/* Completes a guess with others from `first` on. Returns the right one, or 0.
 */
static uint32_t try_guesses(const struct search *search, uint32_t guess,
                            unsigned first)
{
    const struct damaged_row *row = search->row;
    uint32_t right = 0;

    if ((unsigned)__builtin_popcount(guess) == row->code->parity) {
        find_error(row, guess, search->shard, search->data);
        add_shard(search->data, row->shards[search->shard], row->length);
        return pool_checksum(search->data, row->length) == search->checksum
                   ? guess
                   : 0;
    }
    for (unsigned i = first; i < search->count && !right; i++)
        right = try_guesses(search, guess | BIT(search->others[i]), i + 1);
    return right;
}

static void add_others(struct search *search, uint32_t set)
{
    for (unsigned shard = 0; shard < search->row->code->width; shard++)
        if (set & BIT(shard))
            search->others[search->count++] = shard;
}

bool row_reconstruct(const struct damaged_row *row, unsigned shard,
                     uint64_t checksum, uint8_t *data, uint32_t *wrong)
{
    struct search search = {
        .row = row, .shard = shard, .checksum = checksum, .data = data};
    uint32_t guess = row->missing | BIT(shard);

    if ((unsigned)__builtin_popcount(guess) > row->code->parity)
        return false;
    add_others(&search, ~guess & row->suspects);
    add_others(&search, ~guess & ~row->suspects);
    guess = try_guesses(&search, guess, 0);
    *wrong = find_wrong(row, guess);
    return guess;
}
