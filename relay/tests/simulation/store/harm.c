#include "harm.h"

#include <string.h>

#include "faults.h"
#include "network.h"
#include "store/pool/label.h"

unsigned harm_allowance(void)
{
    unsigned unsound = site_survey();

    return unsound < site.parity ? site.parity - unsound : 0;
}

struct member *any_sound_member(void)
{
    struct member *chosen = NULL;
    unsigned fit = 0;

    EACH_MEMBER(member)
        if (member->is_sound && !member->is_spoilt && one_in(++fit))
            chosen = member;
    return chosen;
}

void harm_afflict(struct member *member, enum ailment ailment,
                  uint64_t duration)
{
    member->is_sound = false;
    afflict(member->storage, ailment, duration);
}

void harm_write_off(struct member *member)
{
    member->is_written_off = member->is_retiring = true;
    harm_afflict(member, DOWN, FOR_GOOD);
}

void harm_cut_power(struct member *member)
{
    struct storage *storage = member->storage;

    TRACE("%s loses power", storage->name);
    if (network_tear(storage))
        TALLY("power cuts that tore a write on its way");
    network_forget(storage);
    if (one_in(4))
        storage_lose_cache(storage);
    else
        storage_lose_writes(storage);
}

/* The parity must make up for what this loses, so it excuses nothing. */
static void spoil(struct member *member, void (*how)(struct member *member))
{
    uint64_t last_loss = site.last_loss;

    member->is_spoilt = true;
    how(member);
    site.last_loss = last_loss;
}

static void wipe(struct member *member)
{
    network_forget(member->storage);
    storage_wipe(member->storage);
}

void harm_wipe(struct member *member)
{
    TALLY("members wiped");
    spoil(member, wipe);
}

void harm_corrupt(struct member *member)
{
    static const size_t starts[] = {0, LABEL_SIZE, RING_OFFSET, RING_OFFSET};
    struct storage *storage = member->storage;
    size_t first = starts[below(COUNT(starts))] / SECTOR;
    unsigned odds = spread(1, 32);
    bool is_zeroed = one_in(3);
    uint8_t sector[SECTOR];

    TRACE("%s is corrupted: one sector in %u, from %zu on", storage->name, odds,
          first);
    TALLY("members corrupted");
    member->is_spoilt = true;
    for (size_t i = first; i < storage->size / SECTOR; i++) {
        if (storage_is_blank(storage, i) || !one_in(odds))
            continue;
        memcpy(sector, storage_peek(storage, i), SECTOR);
        if (is_zeroed)
            memset(sector, 0, SECTOR);
        else
            sector[spread(1, SECTOR) - 1] ^= between(1, UINT8_MAX);
        storage_poke(storage, i, sector);
    }
}

void harm_some(unsigned count)
{
    struct member *member;

    while (count-- > 0 && (member = any_sound_member())) {
        unsigned fate = below(8);

        if (fate < 3) {
            TALLY("members lost");
            harm_afflict(member, DOWN, FOR_GOOD);
        } else if (fate < 6) {
            harm_corrupt(member);
        } else if (fate < 7) {
            harm_wipe(member);
        } else {
            TALLY("members that lost their caches, alone");
            spoil(member, harm_cut_power);
        }
    }
}
