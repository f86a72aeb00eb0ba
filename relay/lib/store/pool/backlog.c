#include "backlog.h"

#include "lease.h"
#include "member.h"

#define DEFAULT_BACKLOG (16 * MIB)
#define FULL_FACTOR 4
#define RESEND_WINDOW 64
#define RESEND_ROUNDS 4

struct order {
    struct pool *pool;
    unsigned waiting;
    int err;
    bool is_empty;
    uint64_t ended_at;
    pool_done_fn *done;
    void *context;
    STAILQ_HEAD(, piece) fresh; /* Until it is started. */
    STAILQ_ENTRY(order) link;
};

/* A write to one seat, or with no length, a wish for a flush. Pieces leave only
 * from the front, so that sending them again never brings older data back. */
struct piece {
    struct command command;
    struct seat *seat;
    struct order *order; /* If one waits for it. */
    enum piece_state {
        HELD,
        SENT,
        DONE,
        DURABLE
    } state;
    uint32_t flags;
    struct tag tag;
    bool is_throttled; /* The backlog was full, so it ends with a flush. */
    uint64_t offset, length;
    uint64_t done_at; /* On the seat's clock. */
    TAILQ_ENTRY(piece) link;
    STAILQ_ENTRY(piece) next_fresh;
    _Alignas(16) uint8_t data[];
};

/* ---- Orders ---- */

struct order *order_new(struct pool *pool, pool_done_fn *done, void *context)
{
    struct order *order = storm_allocate(sizeof *order);

    *order = (struct order){.pool = pool, .done = done, .context = context};
    STAILQ_INIT(&order->fresh);
    return order;
}

static void finish_orders(struct pool *pool)
{
    struct order *order;

    while ((order = STAILQ_FIRST(&pool->ended))) {
        if (!order->err && !order->is_empty &&
            !lease_covers(pool, order->ended_at)) {
            int err = pool_condition(pool, NULL);

            if (err == 0 || err == -EAGAIN)
                return;
            order->err = err;
        }
        STAILQ_REMOVE_HEAD(&pool->ended, link);
        order->done(order->context, order->err);
        free(order);
    }
}

static void end_order(struct order *order)
{
    order->ended_at = storm_now();
    STAILQ_INSERT_TAIL(&order->pool->ended, order, link);
}

static void release(struct piece *piece, int err)
{
    struct order *order = piece->order;

    if (!order)
        return;
    piece->order = NULL;
    order->err = order->err ?: err;
    if (--order->waiting == 0)
        end_order(order);
}

/* ---- Pieces ---- */

static uint64_t share_of_backlog(const struct pool *pool)
{
    return (pool->config.backlog ?: DEFAULT_BACKLOG) /
           slots_count(pool->table.members);
}

static void count(const struct piece *piece, int change)
{
    struct seat *seat = piece->seat;

    seat->held += piece->state == HELD ? change : 0;
    seat->sent += piece->state == SENT ? change : 0;
    if (piece->state != DONE)
        return;
    seat->unflushed += piece->length ? change : 0;
    seat->flushes += !piece->length || piece->is_throttled ? change : 0;
}

static void set_state(struct piece *piece, enum piece_state state)
{
    count(piece, -1);
    piece->state = state;
    piece->done_at = ++piece->seat->clock;
    count(piece, 1);
}

static struct piece *add_piece(struct order *order, struct seat *seat,
                               size_t length)
{
    struct piece *piece = storm_allocate(sizeof *piece + length);

    *piece = (struct piece){.seat = seat,
                            .order = order,
                            .state = length ? HELD : DONE,
                            .length = length,
                            .done_at = ++seat->clock};
    count(piece, 1);
    seat->bytes += sizeof *piece + length;
    TAILQ_INSERT_TAIL(&seat->backlog, piece, link);
    STAILQ_INSERT_TAIL(&order->fresh, piece, next_fresh);
    order->waiting++;
    return piece;
}

static void free_piece(struct piece *piece)
{
    struct seat *seat = piece->seat;

    count(piece, -1);
    seat->bytes -= sizeof *piece + piece->length;
    TAILQ_REMOVE(&seat->backlog, piece, link);
    free(piece);
}

static void trim(struct seat *seat)
{
    struct piece *piece;

    while ((piece = TAILQ_FIRST(&seat->backlog)) && piece->state == DURABLE)
        free_piece(piece);
}

/* ---- Flushing ---- */

static void flush_if_due(struct seat *seat);

static void flushed(struct command *command, int err)
{
    struct seat *seat = CONTAINER(command, struct seat, flush);
    struct piece *piece;

    seat->is_flushing = false;
    if (err < 0 && !command_is_void(command))
        member_demote(command->member, "to flush", err);
    if (!command_is_void(command)) {
        TAILQ_FOREACH(piece, &seat->backlog, link) {
            if (piece->state == DONE && piece->done_at <= seat->covered) {
                set_state(piece, DURABLE);
                release(piece, 0);
            }
        }
        trim(seat);
    }
    if (command_is_void(command) || !seat_is_live(seat))
        pool_wake(seat->pool);
    flush_if_due(seat);
    finish_orders(seat->pool);
}

/* One at a time: a disk tells only one of two flushes what it has lost. */
static void start_flush(struct seat *seat)
{
    seat->is_flushing = true;
    seat->covered = seat->clock;
    seat->flush.done = flushed;
    member_send(seat->holder, &seat->flush,
                storm_io_new(STORM_FLUSH, 0, 0, NULL));
}

static void flush_if_due(struct seat *seat)
{
    bool is_long =
        seat->unflushed && seat->bytes >= share_of_backlog(seat->pool);

    if ((seat->flushes || is_long) && !seat->is_flushing &&
        seat_is_live(seat) && seat->pool->is_running)
        start_flush(seat);
}

/* ---- Writing ---- */

static void written(struct command *command, int err)
{
    struct piece *piece = CONTAINER(command, struct piece, command);
    struct seat *seat = piece->seat;

    if (err < 0 && !command_is_void(command))
        member_demote(command->member, "to write", err);
    if (command_is_void(command)) {
        set_state(piece, HELD);
    } else if (piece->flags & STORM_FUA) {
        set_state(piece, DURABLE);
        release(piece, 0);
        trim(seat);
    } else {
        piece->is_throttled =
            seat->bytes > FULL_FACTOR * share_of_backlog(seat->pool);
        set_state(piece, DONE);
        if (!piece->is_throttled)
            release(piece, 0);
    }
    if (!seat_is_live(seat))
        pool_wake(seat->pool);
    flush_if_due(seat);
    finish_orders(seat->pool);
}

static void send_piece(struct piece *piece)
{
    struct storm_io *io =
        storm_io_new(STORM_WRITE, piece->offset, piece->length, piece->data);

    io->flags = piece->flags;
    put_tag(io, piece->tag);
    set_state(piece, SENT);
    piece->command.done = written;
    member_send(piece->seat->holder, &piece->command, io);
}

uint8_t *order_add(struct order *order, unsigned slot, uint64_t offset,
                   size_t length, unsigned flags, struct tag tag)
{
    struct piece *piece = add_piece(order, &order->pool->seats[slot], length);

    piece->offset = offset;
    piece->flags = flags;
    piece->tag = tag;
    /* Replay judges by rows too: one that lacks shards would pass for torn. */
    piece->seat->backlog_gap_until = pool_gap_end(order->pool);
    return piece->data;
}

void order_start(struct order *order)
{
    struct pool *pool = order->pool;
    bool may_send = lease_allows_writes(pool);
    bool is_left = order->is_empty = !order->waiting;
    struct piece *piece;

    STAILQ_FOREACH(piece, &order->fresh, next_fresh) {
        if (!seat_is_live(piece->seat) || (piece->length && !may_send))
            is_left = true;
        else if (piece->length)
            send_piece(piece);
        else
            flush_if_due(piece->seat);
    }
    if (order->is_empty)
        end_order(order);
    if (is_left)
        pool_wake(pool);
}

/* A flag that is about to be cleared is no excuse. Nor is any without a quorum,
 * for more members may have been flagged, while live, than there is parity. */
static bool is_excused(const struct seat *seat)
{
    const struct pool *pool = seat->pool;
    uint32_t recorded =
        seat->durable_flags & pool->table.entries[seat_slot(seat)].flags;

    return !seat_is_live(seat) && pool->shape.parity &&
           !(seat_flags(seat) & ~recorded) && pool_is_quorum(pool, pool->live);
}

void pool_flush(struct pool *pool, pool_done_fn *done, void *context)
{
    struct order *order = order_new(pool, done, context);

    EACH_SLOT(slot, pool->table.members) {
        struct seat *seat = &pool->seats[slot];

        if (seat_is_live(seat) ? seat->unflushed
                               : seat->bytes && !is_excused(seat))
            add_piece(order, seat, 0);
    }
    order_start(order);
}

/* ---- Seats that are not live ---- */

bool backlog_is_idle(const struct seat *seat)
{
    return !seat->sent && !seat->is_flushing;
}

static bool overlaps_any(const struct piece *piece, struct piece **others,
                         size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (piece->offset < others[i]->offset + others[i]->length &&
            others[i]->offset < piece->offset + piece->length)
            return true;
    return false;
}

static void resend_window(struct seat *seat)
{
    struct piece *window[RESEND_WINDOW], *piece;
    size_t count = 0;

    TAILQ_FOREACH(piece, &seat->backlog, link) {
        if (piece->state != HELD)
            continue;
        if (count == RESEND_WINDOW || overlaps_any(piece, window, count))
            break;
        send_piece(window[count++] = piece);
    }
    seat->pool->counters.resent_writes += count;
}

static bool settle(struct seat *seat, struct member *member, uint64_t epoch)
{
    while (!backlog_is_idle(seat))
        pool_wait(seat->pool, NEVER);
    return member->epoch == epoch && seat->pool->is_running &&
           !*seat->pool->fenced;
}

int backlog_resend(struct seat *seat)
{
    struct member *member = seat->holder;
    uint64_t epoch = member->epoch;
    struct piece *piece;

    if (!settle(seat, member, epoch))
        return -ENOTCONN;
    TAILQ_FOREACH(piece, &seat->backlog, link)
        if (piece->length)
            set_state(piece, HELD);
    for (unsigned round = 0;; round++) {
        while (seat->held) {
            resend_window(seat);
            if (!settle(seat, member, epoch))
                return -ENOTCONN;
        }
        if (round == RESEND_ROUNDS || (round && !seat->bytes))
            return 0;
        start_flush(seat);
        if (!settle(seat, member, epoch))
            return -ENOTCONN;
    }
}

bool backlog_peek(const struct seat *seat, uint64_t offset, void *data,
                  size_t length)
{
    const struct piece *piece, *newest = NULL;

    TAILQ_FOREACH(piece, &seat->backlog, link)
        if (piece->offset <= offset &&
            offset + length <= piece->offset + piece->length)
            newest = piece;
    if (newest)
        memcpy(data, newest->data + (offset - newest->offset), length);
    return newest;
}

void backlog_forget(struct seat *seat)
{
    struct piece *piece;

    while ((piece = TAILQ_FIRST(&seat->backlog))) {
        release(piece, 0);
        free_piece(piece);
    }
}

static void release_all(struct seat *seat, int err)
{
    struct piece *piece, *next;

    for (piece = TAILQ_FIRST(&seat->backlog); piece; piece = next) {
        next = TAILQ_NEXT(piece, link);
        release(piece, err);
        if (!piece->length)
            free_piece(piece);
    }
}

/* Writes keep coming for an absent member only if no layout leaves it out. */
static void bound_absentee(struct seat *seat)
{
    if (seat->bytes > 2 * FULL_FACTOR * share_of_backlog(seat->pool) + MIB &&
        backlog_is_idle(seat)) {
        seat->gap_until = MAX(seat->gap_until, seat->backlog_gap_until);
        seat_doubt(seat);
        backlog_forget(seat);
    }
}

static void send_held(struct seat *seat)
{
    struct piece *piece;

    TAILQ_FOREACH(piece, &seat->backlog, link)
        if (piece->state == HELD)
            send_piece(piece);
}

void backlog_advance(struct pool *pool)
{
    int condition = pool_condition(pool, NULL);
    bool gives_up = condition < 0 && condition != -EAGAIN;

    EACH_SLOT(slot, pool->table.members) {
        struct seat *seat = &pool->seats[slot];

        if (seat_is_live(seat) && seat->held) {
            if (lease_allows_writes(pool))
                send_held(seat);
            else if (gives_up) /* Or they would land out of turn. */
                member_demote(seat->holder, "to be written", condition);
        }
        if (seat_is_live(seat)) {
            flush_if_due(seat);
        } else if (seat->bytes && is_excused(seat)) {
            release_all(seat, 0);
            bound_absentee(seat);
        } else if (gives_up) {
            release_all(seat, condition);
        }
    }
    finish_orders(pool);
}
