/* The pool's life. state.h has the invariants; read it first. Then, from the
 * bottom up:
 *
 *   label, parity, rows     bytes and arithmetic, with no I/O
 *   member, lease           commands to one disk, and the right to send them
 *   backlog, writes, rings  writing, until it is flushed
 *   fetch, reads, rescue    reading, until the checksum matches
 *   caching                 the shelf of a cache above, and late classes
 *   survey, roster, tending which disk is which member, and its upkeep
 *   keeper, chores, health  superblocks, and what the store is told
 *   gathering, takeover, founding, erasing
 */
#include <assert.h>

#include "backlog.h"
#include "caching.h"
#include "founding.h"
#include "gathering.h"
#include "health.h"
#include "keeper.h"
#include "member.h"
#include "survey.h"
#include "takeover.h"
#include "tending.h"

/* How long a close waits for an answer before it hangs up. */
#define LINGER_MS 1000

static void advance(void *context)
{
    struct pool *pool = context;

    pool->wake_at = NEVER;
    pool_is_time(pool, storm_now() + HEARTBEAT_MS);
    if (pool->is_running) {
        members_watch(pool);
        keeper_advance(pool);
        takeover_advance(pool);
        tending_advance(pool);
    }
    if (pool->has_table || pool->is_open) {
        backlog_advance(pool);
        health_advance(pool);
    }
    condition_signal(&pool->advanced);
}

/* ---- Making one ---- */

struct pool *pool_new(const struct pool_config *config)
{
    struct pool *pool = NEW(struct pool);

    pool->config = *config;
    pool->ticket = 1;
    STAILQ_INIT(&pool->ended);
    for (unsigned slot = 0; slot < POOL_MAX_MEMBERS; slot++) {
        pool->seats[slot].pool = pool;
        TAILQ_INIT(&pool->seats[slot].backlog);
    }
    return pool;
}

static struct member *add_member(struct pool *pool, const char *name,
                                 struct storm_disk *disk)
{
    assert(pool->given == pool->known && pool->given < POOL_MAX_MEMBERS);
    return pool_enlist(pool, name, disk);
}

void pool_add_leg(struct pool *pool, const char *name, struct storm_disk *leg)
{
    struct member *member = add_member(pool, name, leg);

    member->is_leg = true;
    storm_leg_take(leg, pool->config.timeout_ms, member_leg_changed, member);
}

void pool_add_disk(struct pool *pool, struct storm_disk *disk)
{
    add_member(pool, DISK_NAME, disk);
}

void pool_retire(struct pool *pool, const char *name)
{
    assert(pool->known < MAX_KNOWN);
    (pool_find(pool, name) ?: pool_enlist(pool, name, NULL))->is_retiring =
        true;
}

void pool_free(struct pool *pool)
{
    for (size_t i = 0; i < pool->known; i++) {
        survey_forget(&pool->members[i]->survey);
        free(pool->members[i]);
    }
    for (unsigned slot = 0; slot < POOL_MAX_MEMBERS; slot++)
        backlog_forget(&pool->seats[slot]);
    for (unsigned width = 0; width <= POOL_MAX_WIDTH; width++)
        free(pool->codes[width]);
    free(pool->published);
    free(pool);
}

/* ---- Opening and closing ---- */

static void begin(struct pool *pool, unsigned flags)
{
    if (!pool->timer) {
        pool->timer = storm_timer_new(advance, pool);
        pool->wake_at = NEVER;
        EACH_MEMBER(member, pool)
            member->cache_losses = storm_cache_losses();
    }
    pool->is_running = true;
    pool->is_salvage = flags & POOL_SALVAGE;
    pool->is_resuming = flags & POOL_RESUME;
    pool->is_to_erase = flags & POOL_TO_ERASE;
    pool->is_read_only = flags & (POOL_READ_ONLY | POOL_SALVAGE);
    pool->stalled_at = storm_now();
}

static int opened(struct pool *pool)
{
    pool->is_open = true;
    caching_begin(pool);
    health_advance(pool);
    pool_wake(pool);
    return 0;
}

int pool_format(struct pool *pool, const struct pool_shape *wanted,
                unsigned flags, struct storm_error *error)
{
    begin(pool, 0);
    return found_pool(pool, wanted, flags & POOL_FORCE, error) ?: opened(pool);
}

static int check_retiring(const struct pool *pool, struct storm_error *error)
{
    unsigned staying = 0, leaving = 0;

    for (size_t i = 0; i < pool->known; i++) {
        leaving += pool->members[i]->is_retiring;
        staying += !pool->members[i]->is_retiring && pool->members[i]->disk;
    }
    if (leaving && staying <= pool->shape.parity && !pool->is_to_erase)
        return storm_fail(error, EINVAL,
                          "retiring would leave %u members, and parity=%u "
                          "needs %u",
                          staying, pool->shape.parity, pool->shape.parity + 1);
    return 0;
}

int pool_open(struct pool *pool, unsigned flags, struct storm_error *error)
{
    begin(pool, flags);
    if (gather_and_load(pool, error) < 0 || check_retiring(pool, error) < 0 ||
        (!pool->is_read_only && takeover(pool, error) < 0))
        return -error->code;
    return opened(pool);
}

void pool_give_up(struct pool *pool)
{
    pool->has_given_up = true;
    pool_wake(pool);
}

static bool is_busy(const struct pool *pool)
{
    EACH_MEMBER(member, pool) {
        if (!TAILQ_EMPTY(&member->commands))
            return true;
    }
    return pool->fibers;
}

void pool_close(struct pool *pool)
{
    uint64_t end = storm_now() + LINGER_MS;

    if (!pool->timer)
        return;
    pool->is_running = pool->is_open = false;
    pool_wake(pool);
    while (is_busy(pool) && pool_wait(pool, end))
        continue;
    EACH_MEMBER(member, pool) {
        if (member->is_leg && !TAILQ_EMPTY(&member->commands))
            storm_leg_reset(member->disk, "the store is closed");
    }
    while (is_busy(pool))
        pool_wait(pool, NEVER);
    storm_timer_free(pool->timer);
    pool->timer = NULL;
}

/* ---- Facts ---- */

const struct pool_shape *pool_shape(const struct pool *pool)
{
    return &pool->shape;
}

const void *pool_root(const struct pool *pool, size_t *length)
{
    *length = pool->table.root_length;
    return pool->table.root;
}

bool pool_was_clean(const struct pool *pool)
{
    return pool->was_clean;
}

uint64_t pool_term(const struct pool *pool)
{
    return pool->term;
}

void pool_notice_growth(struct pool *pool)
{
    pool_wake(pool);
}

const struct pool_counters *pool_counters(const struct pool *pool)
{
    return &pool->counters;
}
