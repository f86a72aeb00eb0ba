#include "state.h"

#include <stdio.h>
#include <sys/random.h>

void pool_wake(struct pool *pool)
{
    if (pool->timer && pool->wake_at) {
        pool->wake_at = 0;
        storm_timer_soon(pool->timer);
    }
}

bool pool_is_time(struct pool *pool, uint64_t when)
{
    uint64_t now = storm_now();

    if (when > now && when < pool->wake_at && pool->timer) {
        pool->wake_at = when;
        storm_timer_start(pool->timer, when - now);
    }
    return when <= now;
}

bool pool_wait(struct pool *pool, uint64_t deadline)
{
    if (pool_is_time(pool, deadline))
        return false;
    condition_wait(&pool->advanced, NEVER);
    return true;
}

struct member *pool_find(const struct pool *pool, const char *name)
{
    for (size_t i = 0; i < pool->known; i++)
        if (!strcmp(pool->members[i]->name, name))
            return pool->members[i];
    return NULL;
}

struct member *pool_enlist(struct pool *pool, const char *name,
                           struct storm_disk *disk)
{
    struct member *member = NEW(struct member);

    member->pool = pool;
    member->disk = disk;
    member->slot = NO_SLOT;
    snprintf(member->name, sizeof member->name, "%s", name);
    TAILQ_INIT(&member->commands);
    pool->members[pool->known++] = member;
    if (disk && pool->given++)
        pool->members[pool->given - 2]->next = member;
    return member;
}

/* ---- Quorums ---- */

unsigned write_quorum(unsigned members, unsigned parity)
{
    return MAX(members - parity, parity + 1);
}

unsigned read_quorum(unsigned members, unsigned parity)
{
    return members - write_quorum(members, parity) + 1;
}

static bool is_quorum_of(const struct pool *pool, slot_set set, slot_set all)
{
    return slots_count(set & all) >=
           write_quorum(slots_count(all), pool->shape.parity);
}

bool pool_is_quorum(const struct pool *pool, slot_set set)
{
    return is_quorum_of(pool, set, pool->table.members) &&
           is_quorum_of(pool, set, pool->durable.members);
}

bool pool_is_blind(const struct pool *pool)
{
    return slots_count(pool->table.members & ~pool->live) >=
           MAX(pool->shape.parity, 1);
}

uint64_t pool_patience(const struct pool *pool)
{
    return pool->has_given_up ? 0 : pool->config.patience_ms;
}

bool pool_awaits_member(const struct pool *pool)
{
    EACH_MEMBER(member, pool) {
        if (member->standing <= STANDING_STRANGER || member == pool->joiner ||
            (member->standing == STANDING_CANDIDATE && !*member->reason))
            return true;
    }
    return false;
}

/* ---- What a seat may lack ---- */

void seat_doubt(struct seat *seat)
{
    seat->doubt = ++seat->pool->ticket;
    pool_wake(seat->pool);
}

/* The next root may have been taken already. */
uint64_t pool_gap_end(const struct pool *pool)
{
    return pool->roots_given + 2;
}

uint32_t seat_flags(const struct seat *seat)
{
    const struct pool *pool = seat->pool;
    bool is_behind = !seat_is_live(seat) && !TAILQ_EMPTY(&seat->backlog);
    uint64_t gap_until =
        MAX(seat->gap_until, is_behind ? seat->backlog_gap_until : 0);
    bool has_gap = pool->roots_given < gap_until && !pool->table.is_clean;

    return (is_behind || seat->doubt ? ENTRY_INCOMPLETE : 0) |
           (has_gap ? ENTRY_RING_GAP : 0);
}

/* ---- Small things ---- */

uint64_t row_offset(const struct pool_shape *shape, uint64_t row)
{
    return roundup(RING_OFFSET + shape->ring_size, shape->block_size) +
           row * shape->block_size;
}

uint64_t rows_within(const struct pool_shape *shape, uint64_t size)
{
    uint64_t first = row_offset(shape, 0);

    return size < first ? 0 : MIN((size - first) / shape->block_size, MAX_ROWS);
}

void fill_at_random(void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = getrandom((char *)bytes + done, length - done, 0);

        if (count < 0 && errno != EINTR) {
            perror("the store has no source of random numbers");
            abort();
        }
        done += MAX(count, 0);
    }
}
