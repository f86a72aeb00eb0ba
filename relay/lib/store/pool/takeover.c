/* The claim is in the labels, apart from the superblock: the last relay may go
 * on committing until it sees that, and its work must not be overwritten. */
#include "takeover.h"

#include "gathering.h"
#include "keeper.h"
#include "lease.h"
#include "member.h"
#include "roster.h"
#include "tending.h"

/* For clocks that differ in speed, and writes that are on their way. */
#define LEASE_MARGIN_MS 100
#define ROUNDS 4
#define CLAIM_AGAIN_MS 5000

static uint64_t deadline(const struct pool *pool)
{
    return storm_now() + MAX(pool_patience(pool), pool->config.timeout_ms);
}

static bool goes_on(const struct pool *pool)
{
    return pool->is_running && !*pool->fenced;
}

/* So many leave too few for any other relay to go on writing. In a small store
 * they may be too few for this one: then its first superblock waits for more.
 */
static bool is_enough(const struct pool *pool, slot_set claimed)
{
    return slots_count(pool->table.members & ~claimed) <= pool->shape.parity;
}

static bool has_newcomer(const struct pool *pool, uint64_t since)
{
    EACH_MEMBER(member, pool) {
        if (member->standing == STANDING_STRANGER ||
            (member->standing == STANDING_READABLE && pool->claim.nonce &&
             member->failed_at < since))
            return true;
    }
    return false;
}

void takeover_await_members(struct pool *pool)
{
    uint64_t began = storm_now(), end = deadline(pool);

    pool_wake(pool);
    while (goes_on(pool) && has_newcomer(pool, began) && pool_wait(pool, end))
        continue;
}

static slot_set claimed_seats(const struct pool *pool)
{
    slot_set claimed = 0;

    EACH_SLOT(slot, pool->readable) {
        if (tending_is_claimed(pool->seats[slot].holder))
            claimed |= SLOT_BIT(slot);
    }
    return claimed;
}

static void wait_out_lease(struct pool *pool)
{
    uint64_t end = storm_now() + LEASE_MS + LEASE_MARGIN_MS;

    while (goes_on(pool) && pool_wait(pool, end))
        continue;
}

/* Returns 1 if the table is now one that no other relay will change. */
static int claim_round(struct pool *pool, struct storm_error *error)
{
    bool waits = !pool->was_clean;

    if (waits)
        wait_out_lease(pool);
    gather_anew(pool);
    if (gather_and_load(pool, error) < 0)
        return -error->code;

    slot_set kept = claimed_seats(pool);
    takeover_await_members(pool);
    return (waits || pool->was_clean) && is_enough(pool, kept) &&
           is_enough(pool, pool->live);
}

/* Returns 1, or 0 if too few members can be written. */
static int claim(struct pool *pool, struct storm_error *error)
{
    int result = 0;

    pool->claim.term = pool->highest_term + 1;
    pool->claim.is_founding = pool->is_resuming;
    while (!pool->claim.nonce)
        fill_at_random(&pool->claim.nonce, sizeof pool->claim.nonce);
    takeover_await_members(pool);
    for (unsigned round = 0; round < ROUNDS && result == 0; round++) {
        if (!goes_on(pool) || !is_enough(pool, pool->live))
            break;
        result = claim_round(pool, error);
    }
    /* A member that was slow to come has shown a later term. */
    if (result > 0 && pool->table.stamp.term >= pool->claim.term)
        return storm_fail(error, EAGAIN, "another relay is opening the store");
    if (*pool->fenced)
        return storm_fail(error, EBUSY, "%s", pool->fenced);
    return result;
}

/* ---- The first superblock ---- */

static void begin_term(struct pool *pool)
{
    pool->table.is_clean = false;
    pool->is_table_dirty = pool->is_claimed = true;
    pool_wake(pool);
}

/* A relay that found the store clean has not waited for this one. Either it
 * sees our first superblock, or we see its claim after that. */
static void confirm_term(struct pool *pool)
{
    if (pool->durable.stamp.term != MAX(pool->claim.term, 1))
        return;
    pool->confirm_after = pool->confirm_after ?: storm_now();
    if (pool->confirmed_at > pool->confirm_after)
        pool->term = pool->durable.stamp.term;
}

static bool has_joiner(const struct pool *pool)
{
    EACH_MEMBER(member, pool) {
        if (member->standing == STANDING_CANDIDATE && !*member->reason)
            return true;
    }
    return pool->joiner || !keeper_is_settled(pool);
}

int takeover_finish(struct pool *pool, struct storm_error *error)
{
    uint64_t end;

    begin_term(pool);
    for (pool->stalled_at = storm_now(); !pool->term; pool_wait(pool, NEVER)) {
        int err = pool_condition(pool, error);

        if (err != -EAGAIN)
            return err;
    }
    end = storm_now() + pool->config.timeout_ms;
    while (goes_on(pool) && has_joiner(pool) && pool_wait(pool, end))
        continue;
    return 0;
}

/* ---- All of it ---- */

static int withdraw(struct pool *pool, struct storm_error *error)
{
    pool->claim = (struct claim){0};
    pool->claim_again_at = storm_now() + CLAIM_AGAIN_MS;
    gather_anew(pool);
    return gather_and_load(pool, error);
}

int takeover(struct pool *pool, struct storm_error *error)
{
    takeover_await_members(pool);
    if (!is_enough(pool, pool->readable))
        return 0;

    int result = claim(pool, error);
    if (result < 0 && !pool->is_open)
        return result;
    if (result <= 0)
        return withdraw(pool, error);
    /* The last relay may have left it unflushed writes, which are gone. */
    EACH_SLOT(slot, pool->was_clean ? 0 : pool->table.members & ~pool->live)
        seat_doubt(&pool->seats[slot]);
    if (!pool->is_open && roster_suffices(pool, pool->live))
        return takeover_finish(pool, error);
    begin_term(pool);
    return 0;
}

static void take_over_late(void *context)
{
    struct pool *pool = context;
    struct storm_error ignored; /* pool_condition says what is wrong. */

    takeover(pool, &ignored);
    pool->is_claiming = false;
    pool->fibers--;
    pool_wake(pool);
}

/* After an unclean stop, the journal was read with no claim, so the last relay
 * may have added to it since. */
void takeover_advance(struct pool *pool)
{
    if (pool->is_claimed && !pool->term && goes_on(pool))
        confirm_term(pool);
    if (pool->is_open && !pool->is_read_only && !pool->is_claimed &&
        !pool->is_claiming && !pool->is_erasing && pool->was_clean &&
        goes_on(pool) && is_enough(pool, pool->readable) &&
        pool_is_time(pool, pool->claim_again_at)) {
        pool->is_claiming = true;
        pool->claim_again_at = storm_now() + CLAIM_AGAIN_MS;
        pool->fibers++;
        fiber_start(take_over_late, pool);
    }
}
