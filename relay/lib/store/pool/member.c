#include "member.h"

#include <stdarg.h>
#include <stdio.h>

#define FIRST_RETRY_MS 250
#define LONGEST_RETRY_MS 60000
#define RESURVEY_MS 5000

bool member_is_connected(const struct member *member)
{
    return member->disk &&
           (!member->is_leg || storm_leg_state(member->disk)->is_connected);
}

const struct storm_geometry *member_geometry(const struct member *member)
{
    return storm_disk_geometry(member->disk);
}

void member_explain(struct member *member, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(member->reason, sizeof member->reason, format, arguments);
    va_end(arguments);
}

const char *member_trouble(const struct member *member)
{
    if (!member->disk)
        return "it is not among the members that were given";
    if (!member_is_connected(member) &&
        storm_leg_state(member->disk)->trouble.code)
        return storm_leg_state(member->disk)->trouble.message;
    return *member->reason ? member->reason : "it has not answered yet";
}

/* ---- Standing ---- */

/* An outage began when the oldest command that it holds up was sent. */
static uint64_t quiet_since(const struct member *member)
{
    const struct command *oldest = TAILQ_FIRST(&member->commands);

    return oldest ? oldest->sent_at : storm_now();
}

static void set_standing(struct member *member, enum standing standing)
{
    struct pool *pool = member->pool;
    bool had_quorum = pool->has_table && pool_is_quorum(pool, pool->live);

    if (standing < member->standing)
        member->epoch++;
    member->standing = standing;
    pool_wake(pool);
    if (member->slot == NO_SLOT)
        return;

    /* The replay may not have checked its shards. */
    if (standing != STANDING_LIVE && pool->live & SLOT_BIT(member->slot) &&
        pool->is_claimed && !pool->was_clean && !pool->roots_given &&
        pool->shape.parity)
        seat_doubt(&pool->seats[member->slot]);

    slot_set bit = SLOT_BIT(member->slot);
    pool->changes++;
    pool->live &= ~bit;
    pool->readable &= ~bit;
    pool->live |= standing == STANDING_LIVE ? bit : 0;
    pool->readable |= standing >= STANDING_READABLE ? bit : 0;
    if (had_quorum && !pool_is_quorum(pool, pool->live))
        pool->stalled_at = quiet_since(member);
}

void member_seat(struct member *member, unsigned slot)
{
    member->slot = slot;
    member->pool->seats[slot].holder = member;
    member->may_overwrite = member->was_wiped = false;
    member->rival_at = 0;
    member->retry_at = MIN(member->retry_at, storm_now());
    set_standing(member, STANDING_READABLE);
}

void member_go_live(struct member *member)
{
    struct pool *pool = member->pool;

    *member->reason = '\0';
    member->live_at = storm_now();
    member->stamp = (struct stamp){0};
    member->asked_at = member->answered_at = 0;
    pool->seats[member->slot].refusal = 0;
    /* A scrub under way has not seen all of it, nor perhaps of the others. */
    EACH_SLOT(slot, pool_is_blind(pool) ? pool->table.members
                                        : SLOT_BIT(member->slot)) {
        if (pool->seats[slot].doubt)
            seat_doubt(&pool->seats[slot]);
    }
    set_standing(member, STANDING_LIVE);
}

void member_unseat(struct member *member, enum standing standing)
{
    set_standing(member, standing);
    if (standing == STANDING_CANDIDATE)
        *member->reason = '\0';
    if (standing == STANDING_REFUSED || standing == STANDING_CANDIDATE)
        member->retry_at = storm_now() + RESURVEY_MS;
    if (member->pool->joiner == member)
        member->pool->joiner = NULL;
    if (member->slot == NO_SLOT)
        return;

    struct seat *seat = &member->pool->seats[member->slot];
    seat->holder = NULL;
    seat->refusal = 0;
    seat->away_since = quiet_since(member);
    member->slot = NO_SLOT;
}

/* The first failure after a good while costs no time. */
static void back_off(struct member *member)
{
    if (member->standing == STANDING_LIVE &&
        storm_now() - member->live_at >= LONGEST_RETRY_MS)
        member->failures = 0;

    uint64_t delay = (uint64_t)FIRST_RETRY_MS << MIN(member->failures, 16);
    member->failed_at = member->retry_at = storm_now();
    if (member->failures++)
        member->retry_at += MIN(delay / 2, LONGEST_RETRY_MS);
}

bool member_has_rested(const struct member *member)
{
    struct pool *pool = member->pool;
    bool is_needed = member->standing != STANDING_REFUSED &&
                     !(pool->has_table && pool_is_quorum(pool, pool->live));

    return pool_is_time(pool, member->retry_at) ||
           (is_needed && pool_is_time(pool, member->failed_at + HEARTBEAT_MS));
}

void member_resurvey(struct member *member, const char *why)
{
    member_explain(member, "%s", why);
    back_off(member);
    member_unseat(member, STANDING_AWAY);
}

void member_demote(struct member *member, const char *what, int err)
{
    if (member->standing < STANDING_READABLE)
        return;
    if (member->standing == STANDING_READABLE || member->failures > 1)
        member->pool->seats[member->slot].refusal = err;
    member_explain(member, "it failed %s: %s", what, strerror(-err));
    back_off(member);
    member->epoch++;
    set_standing(member, STANDING_READABLE);
}

void member_fail(struct member *member, const char *what, int err)
{
    member_explain(member, "it failed %s: %s", what, strerror(-err));
    member->was_tried = true;
    member_unseat(member, err == -EIO ? STANDING_REFUSED : STANDING_AWAY);
    member->failures = MAX(member->failures, 1);
    back_off(member);
}

static void lose_connection(struct member *member)
{
    if (member->standing == STANDING_LIVE)
        back_off(member);
    else if (member->slot == NO_SLOT && member->standing != STANDING_AWAY)
        member->retry_at = 0;
    if (member->standing != STANDING_AWAY)
        member_explain(member, "its connection ended");
    member->was_wiped = false;
    member->epoch++;
    member_unseat(member, STANDING_AWAY);
}

void member_leg_changed(void *context)
{
    struct member *member = context;

    if (!member_is_connected(member))
        lose_connection(member);
    pool_wake(member->pool);
}

/* A plain disk reconnects by itself, and says nothing. */
static void heed_cache_losses(struct member *member)
{
    if (member->is_leg || member->cache_losses == storm_cache_losses())
        return;
    member->cache_losses = storm_cache_losses();
    member->epoch++;
    member->pool->changes++;
    if (member->standing == STANDING_LIVE) {
        member_explain(member, "it may have lost its cache");
        set_standing(member, STANDING_READABLE);
    }
}

/* ---- Commands ---- */

static void command_ended(void *context, struct storm_io *io, int err)
{
    struct command *command = context;
    struct member *member = command->member;

    storm_io_free(io);
    heed_cache_losses(member);
    /* A leg may be back before its news is told. */
    if (err == -ENOTCONN && member->is_leg && !command_is_void(command))
        lose_connection(member);
    member->latency = storm_now() - command->sent_at;
    /* The disk has spent the patience. */
    if (err == -ETIMEDOUT && !command_is_void(command))
        member_fail(member, "to answer", err);
    TAILQ_REMOVE(&member->commands, command, link);
    if (!member->pool->is_running)
        pool_wake(member->pool);
    command->done(command, err);
}

void member_send(struct member *member, struct command *command,
                 struct storm_io *io)
{
    member->reads += io->op == STORM_READ;
    member->writes += io->op == STORM_WRITE;
    /* Tags would show those who hold the members which blocks matter. */
    if (member->is_leg)
        put_tag(io, (struct tag){0});
    /* After an outage, another relay may have the store. */
    if (!member->is_leg && (io->op == STORM_WRITE || io->op == STORM_DISCARD))
        storm_io_abort_on_loss(io, member->cache_losses);
    command->member = member;
    command->sent_at = storm_now();
    command->epoch = member->epoch;
    TAILQ_INSERT_TAIL(&member->commands, command, link);
    storm_io_submit(member->disk, io, command_ended, command);
}

bool command_is_void(const struct command *command)
{
    return command->epoch != command->member->epoch;
}

struct awaited {
    struct command command;
    struct errands errands;
};

static void awaited_ended(struct command *command, int err)
{
    errand_done(&CONTAINER(command, struct awaited, command)->errands, err);
}

int member_do(struct member *member, enum storm_op op, uint64_t offset,
              uint64_t length, void *data)
{
    struct awaited awaited = {.command.done = awaited_ended};

    if (!member->pool->is_running)
        return -ENOTCONN;

    struct storm_io *io = storm_io_new(op, offset, length, data);
    io->flags = op == STORM_WRITE ? STORM_FUA : 0;
    io->flags |= op == STORM_READ ? STORM_UNCACHED : 0;
    put_tag(io, TAG_JOURNAL);
    errand_begin(&awaited.errands);
    member_send(member, &awaited.command, io);

    int err = errands_wait(&awaited.errands);
    return command_is_void(&awaited.command) ? -ENOTCONN : err;
}

/* ---- Those that hang ---- */

static uint64_t wait_so_far(const struct member *member)
{
    return storm_now() - quiet_since(member);
}

/* If all are slow, none is to blame. */
static bool is_covered(const struct member *member)
{
    const struct pool *pool = member->pool;
    unsigned prompt = 0;

    if (member->slot == NO_SLOT)
        return false;
    EACH_SLOT(slot, pool->readable & pool->table.members) {
        const struct member *other = pool->seats[slot].holder;

        prompt += MAX(wait_so_far(other), other->latency) <
                  pool->config.timeout_ms / 2;
    }
    return prompt >= slots_count(pool->table.members) - pool->shape.parity;
}

void members_watch(struct pool *pool)
{
    uint64_t timeout = pool->config.timeout_ms;
    uint64_t longest = MAX(pool_patience(pool), 2 * timeout);

    EACH_MEMBER(member, pool) {
        uint64_t waited = wait_so_far(member);

        heed_cache_losses(member);
        if (!member->is_leg || !member_is_connected(member) ||
            waited < timeout || (waited < longest && !is_covered(member)))
            continue;
        lose_connection(member);
        member_explain(member, "a command got no answer in time");
        storm_leg_reset(member->disk, member->reason);
    }
}
