#include "lease.h"

#include <stdio.h>

static int compare_latest_first(const void *a, const void *b)
{
    uint64_t one = *(const uint64_t *)a, other = *(const uint64_t *)b;

    return (one < other) - (one > other);
}

static uint64_t nth_latest(uint64_t *times, unsigned count, unsigned n)
{
    qsort(times, count, sizeof *times, compare_latest_first);
    return n <= count ? times[n - 1] : 0;
}

void lease_renew(struct member *member, uint64_t asked_at)
{
    struct pool *pool = member->pool;
    uint64_t asked[POOL_MAX_MEMBERS], answered[POOL_MAX_MEMBERS];
    unsigned count = 0, needed = read_quorum(slots_count(pool->durable.members),
                                             pool->shape.parity);
    bool is_slow = storm_now() - asked_at >= LEASE_MS;

    /* One slow answer may be from before this relay was paused. A second shows
     * that the storage is slow, and that there will be no better. */
    if (!is_slow || member->was_slow)
        member->answered_at = storm_now();
    member->was_slow = is_slow;
    member->asked_at = asked_at;

    EACH_SLOT(slot, pool->readable & pool->durable.members) {
        asked[count] = pool->seats[slot].holder->asked_at;
        answered[count++] = pool->seats[slot].holder->answered_at;
    }
    asked_at = nth_latest(asked, count, needed);
    pool->confirmed_at = MAX(pool->confirmed_at, asked_at);
    asked_at = nth_latest(answered, count, needed);
    pool->heard_at = MAX(pool->heard_at, asked_at);
    pool_wake(pool);
}

bool lease_covers(const struct pool *pool, uint64_t when)
{
    return !*pool->fenced && pool->confirmed_at &&
           when < pool->confirmed_at + LEASE_MS;
}

/* One that has no term has no lease either, and reads as an outsider does. */
int pool_vouch(const struct pool *pool, uint64_t when)
{
    slot_set members = pool->durable.members;

    if (*pool->fenced)
        return -ESTALE;
    if (!pool->term || lease_covers(pool, when))
        return 0;

    bool may_be_renewed =
        pool_condition(pool, NULL) == -EAGAIN ||
        slots_count(pool->readable & members) >=
            read_quorum(slots_count(members), pool->shape.parity);
    return may_be_renewed && storm_now() < when + LEASE_MS + pool_patience(pool)
               ? -EAGAIN
               : -EIO;
}

bool lease_allows_writes(const struct pool *pool)
{
    return !*pool->fenced && pool->heard_at &&
           storm_now() < pool->heard_at + LEASE_MS;
}

bool lease_wants_heartbeat(const struct member *member)
{
    struct pool *pool = member->pool;

    return pool_is_time(pool, member->asked_at <= pool->confirm_after
                                  ? pool->confirm_after + 1
                                  : member->asked_at + HEARTBEAT_MS);
}

void lease_fence(const struct member *member)
{
    struct pool *pool = member->pool;

    if (!*pool->fenced)
        snprintf(pool->fenced, sizeof pool->fenced,
                 "another relay has opened the store, as %.180s shows",
                 member->name);
    pool_wake(pool);
}
