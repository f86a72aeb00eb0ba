#include "odds.h"

/* With parity, the others can be worked out. */
static bool reveals_all(const struct spread *spread, unsigned captured)
{
    return captured + spread->parity >= spread->members;
}

static void add(struct shares *shares, const struct spread *spread,
                const struct heap *heap, double probability)
{
    if (!heap->files)
        return;
    shares->files += probability * heap->files / spread->all.files;
    shares->bytes += probability * heap->bytes / spread->all.bytes;
}

/* k given members are all among the n in n!(N-k)! / (N!(n-k)!) of the choices.
 */
struct shares odds_measured(const struct spread *spread, unsigned captured)
{
    struct shares shares = {0};
    double probability = 1;

    if (reveals_all(spread, captured))
        captured = spread->members;
    for (unsigned k = 1; k <= captured; k++) {
        probability *= (double)(captured - k + 1) / (spread->members - k + 1);
        add(&shares, spread, &spread->on[k], probability);
    }
    return shares;
}

struct shares odds_modelled(const struct spread *spread, unsigned captured)
{
    struct shares shares = {0};
    double probability = 1;

    for (unsigned k = 1; k <= LONGEST_FILE; k++) {
        probability *= (double)captured / spread->members;
        add(&shares, spread, &spread->of[k], probability);
    }
    return shares;
}

double odds_of_block(const struct spread *spread, unsigned captured)
{
    return reveals_all(spread, captured) ? 1
                                         : (double)captured / spread->members;
}

static int most_first(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)b, *(const uint64_t *)a);
}

double odds_of_block_at_worst(const struct spread *spread, unsigned captured)
{
    uint64_t blocks[POOL_MAX_MEMBERS], taken = 0, all = 0;

    qsort(memcpy(blocks, spread->blocks, sizeof blocks), POOL_MAX_MEMBERS,
          sizeof *blocks, most_first);
    for (unsigned i = 0; i < POOL_MAX_MEMBERS; i++) {
        all += blocks[i];
        taken += i < captured || reveals_all(spread, captured) ? blocks[i] : 0;
    }
    return all ? (double)taken / all : 0;
}
