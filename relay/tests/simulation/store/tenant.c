#include "tenant.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "guest.h"
#include "site.h"

struct request {
    struct guest *guest;
    struct version *version;
    struct store_volume *volume; /* NULL for the first. */
    struct storm_io *io;
    struct storm_io asked;
    uint64_t began; /* 0 if its relay had been replaced by then. */
    bool is_concluded, is_aborted;
    TAILQ_ENTRY(request) link;
};

/* The tenant's dealings with one relay. */
struct guest {
    struct process *process;
    struct storm_disk *disk;
    struct store *store;
    TAILQ_HEAD(, request) requests;
    unsigned open, aborted;
    bool is_draining;
    struct task drained;
    storm_callback_fn *done;
    void *context;
};

static struct guest *current;
static unsigned allowed, refusals;

static struct {
    unsigned depth, reads_in, flushes_in, fua_in, pauses_in, holes_in, parts_in;
} habits;

static void send_next(struct alarm *alarm);
static struct alarm next = {.ring = send_next};

static void plan_next(void)
{
    if (!next.is_set && allowed)
        alarm_set(&next, one_in(habits.pauses_in) ? spread(10 * MS, SECONDS)
                                                  : spread(5, 3 * MS));
}

/* ---- Requests ---- */

static bool needs_room(const struct storm_io *io)
{
    return io->op == STORM_WRITE ||
           (io->op == STORM_ZERO &&
            (io->offset | io->length) % site.block_size);
}

static void judge_failure(const struct request *request, int err)
{
    if (err == -ECANCELED && request->is_aborted) {
        TALLY("aborted requests that were cancelled");
    } else if (err == -ENOSPC && site.is_tight && needs_room(&request->asked)) {
        TALLY("writes that found no room");
        refusals++;
    } else if (site.is_stormy) {
        TALLY("requests that failed for want of members");
    } else {
        violation("serve", "%s of %s failed: %s", describe_io(&request->asked),
                  request->version->name, strerror(-err));
    }
}

static void conclude(struct request *request, enum outcome outcome)
{
    history_end(request->version->history, &request->asked, request->began,
                outcome);
    request->version->users--;
    request->is_concluded = true;
}

/* A read that was open at the takeover may still show that moment. */
static void judge_late_success(const struct request *request)
{
    const struct storm_io *io = &request->asked;

    if (io->op == STORM_READ && request->began)
        history_end(request->version->history, io, request->began, GLIMPSED);
    else if (io->op == STORM_READ || io->op == STORM_WRITE)
        violation("fence", "%s served a %s after it was replaced",
                  request->guest->process->name, describe_io(io));
}

static void answered(void *context, struct storm_io *io, int err)
{
    struct request *request = context;
    struct guest *guest = request->guest;

    TRACE("%s answers #%" PRIu64 ", %s of %s: %s", guest->process->name,
          request->began, describe_io(&request->asked), request->version->name,
          err ? strerror(-err) : "done");
    if (!request->began || request->is_concluded) {
        if (err == 0)
            judge_late_success(request);
    } else if (err < 0) {
        /* In a storm, it may be a member that has no room. */
        bool was_held_back =
            err == -ECANCELED || (err == -ENOSPC && !site.is_stormy);

        judge_failure(request, err);
        conclude(request, was_held_back ? INTERRUPTED : FAILED);
    } else if (io->op == STORM_READ) {
        TALLY("reads checked");
        if (site.caching == REAL_CACHE)
            TALLY("reads checked with the cache in the stack");
        else if (site.caching == TRUSTING_CACHE)
            TALLY("reads checked with a cache that trusts the store");
        conclude(request,
                 pool_term(store_pool(guest->store)) ? SUCCEEDED : GLIMPSED);
    } else {
        conclude(request, SUCCEEDED);
    }

    guest->aborted -= request->is_aborted;
    TAILQ_REMOVE(&guest->requests, request, link);
    if (request->volume)
        store_detach(request->volume);
    storm_io_free(io);
    free(request);
    if (--guest->open == 0 && guest->is_draining)
        task_defer(&guest->drained);
    plan_next();
}

/* They have nothing to do with what the blocks hold. */
static void give_any_class(struct storm_io *io)
{
    static const uint32_t classes[] = {0, 0, 1, 2, 3, 4, 5, 32, UINT32_MAX};

    io->io_class = classes[below(COUNT(classes))];
    io->hints = one_in(3) ? below(256) : 0;
}

static void classified(void *context, struct storm_io *io, int err)
{
    storm_io_free(io);
}

static void classify(struct guest *guest, const struct storm_io *like)
{
    struct storm_io *io =
        storm_io_new(STORM_CLASSIFY, like->offset, like->length, NULL);

    TALLY("late classes");
    give_any_class(io);
    storm_io_submit(guest->disk, io, classified, NULL);
}

/* In the relay's turn. */
static void submit(struct guest *guest, struct version *version,
                   struct storm_io *io)
{
    struct request *request = NEW(struct request);
    struct storm_error error;

    if (site.caching)
        give_any_class(io);
    if (site.caching && io->op == STORM_READ && one_in(2))
        classify(guest, io);
    *request = (struct request){
        .guest = guest, .version = version, .io = io, .asked = *io};
    if (guest == current) {
        request->began = history_begin(version->history, io);
        version->users++;
    } else if (io->op == STORM_WRITE) {
        memset(io->data, 1, io->length);
    }
    TRACE("%s gets #%" PRIu64 ", %s of %s", guest->process->name,
          request->began, describe_io(io), version->name);
    TAILQ_INSERT_TAIL(&guest->requests, request, link);
    guest->open++;

    if (version == versions[0])
        storm_io_submit(guest->disk, io, answered, request);
    else if (store_attach(guest->store, version->name, &request->volume,
                          &error) == 0)
        store_submit(request->volume, io, answered, request);
    else
        violation("list", "cannot attach %s: %s", version->name, error.message);
}

static void send_one(struct guest *guest, struct version *version,
                     struct storm_io *io)
{
    turn_begin(guest->process);
    submit(guest, version, io);
    turn_end();
}

void tenant_send(struct version *version, enum storm_op op, uint64_t offset,
                 uint64_t length)
{
    send_one(current, version, storm_io_new(op, offset, length, NULL));
}

void tenant_tempt(struct instance *old)
{
    if (instance_is_serving(old))
        send_one(old->guest, versions[0],
                 storm_io_new(one_in(2) ? STORM_READ : STORM_WRITE, 0,
                              site.block_size, NULL));
}

void tenant_abort(void)
{
    struct request *request;

    if (!current)
        return;
    TAILQ_FOREACH(request, &current->requests, link)
        if (!request->is_aborted && one_in(2))
            break;
    if (!request)
        return;
    TRACE("#%" PRIu64 " is aborted", request->began);
    request->is_aborted = true;
    current->aborted++;
    turn_begin(current->process);
    io_abandon(request->io);
    turn_end();
}

/* ---- Random requests ---- */

void tenant_init(void)
{
    habits.depth = spread(1, 12);
    habits.reads_in = between(3, 6);
    habits.flushes_in = spread(4, 40);
    habits.fua_in = spread(2, 30);
    habits.pauses_in = spread(6, 60);
    habits.holes_in = site.is_tight ? 12 : between(4, 10);
    habits.parts_in = between(2, 6);
}

static struct version *any_version(void)
{
    struct version *version = versions[below(version_count)];

    return version_is_usable(version) && !(version->is_snapshot && one_in(2))
               ? version
               : versions[0];
}

static enum storm_op any_op(const struct version *version)
{
    if (version->is_snapshot || one_in(habits.reads_in))
        return STORM_READ;
    if (one_in(habits.flushes_in))
        return STORM_FLUSH;
    if (!one_in(habits.holes_in))
        return STORM_WRITE;
    return one_in(2) ? STORM_DISCARD : STORM_ZERO;
}

static struct storm_io *any_request(const struct version *version)
{
    enum storm_op op = any_op(version);

    if (op == STORM_FLUSH)
        return storm_io_new(op, 0, 0, NULL);

    uint64_t unit = one_in(habits.parts_in) ? SECTOR : site.block_size;
    uint64_t units = WINDOW_BLOCKS * site.block_size / unit;
    unsigned windows = windows_within(version->size);
    unsigned window = one_in(3) ? 0 : below(windows);
    uint64_t count = one_in(2) ? spread(1, units) : between(1, units);
    uint64_t start = window_offset(window) + below(units - count + 1) * unit;
    uint64_t end = start + count * unit;

    /* A hole may take whole subtrees of the map. */
    if (op >= STORM_ZERO && window + 1 < windows && one_in(4))
        end = window_offset(between(window + 1, windows - 1)) +
              below(units + 1) * unit;

    struct storm_io *io = storm_io_new(op, start, end - start, NULL);
    if (op != STORM_READ && op != STORM_DISCARD && one_in(habits.fua_in))
        io->flags = STORM_FUA;
    return io;
}

/* The target starts nothing while an aborted request is in the stack. */
static bool may_send(void)
{
    return allowed && current && !current->is_draining && !current->aborted &&
           current->open < habits.depth;
}

/* Those that come in one turn of the loop share a record. */
static void send_next(struct alarm *alarm)
{
    if (!may_send())
        return;
    turn_begin(current->process);
    do {
        struct version *version = any_version();

        allowed--;
        submit(current, version, any_request(version));
    } while (may_send() && one_in(3));
    turn_end();
    plan_next();
}

void tenant_allow(unsigned requests)
{
    allowed = requests;
    alarm_clear(&next);
    plan_next();
}

bool tenant_is_done(void)
{
    return !allowed && (!current || !current->open) && orders_are_done();
}

void tenant_finish(void)
{
    if (!run_until(tenant_is_done, 600 * SECONDS))
        violation("serve", "a request or an order hangs");
}

unsigned tenant_refusals(void)
{
    return refusals;
}

/* ---- Relays come and go ---- */

static void interrupt(void)
{
    struct request *request;

    TAILQ_FOREACH(request, &current->requests, link) {
        if (request->asked.op == STORM_WRITE)
            TALLY("writes interrupted");
        else if (request->asked.op >= STORM_ZERO)
            TALLY("zeroes and discards interrupted");
        conclude(request, INTERRUPTED);
    }
    orders_interrupt();
    current = NULL;
}

static void drained(struct task *task)
{
    struct guest *guest = CONTAINER(task, struct guest, drained);

    guest->done(guest->context);
}

struct guest *guest_attach(struct process *process, struct storm_disk *disk)
{
    if (current)
        interrupt();
    current = NEW(struct guest);
    current->process = process;
    current->disk = disk;
    current->store = site.store;
    current->drained.run = drained;
    TAILQ_INIT(&current->requests);
    plan_next();
    return current;
}

void guest_drain(struct guest *guest, storm_callback_fn *done, void *context)
{
    guest->is_draining = true;
    guest->done = done;
    guest->context = context;
    if (guest->open == 0)
        task_defer(&guest->drained);
}

void guest_leave(struct guest *guest, bool was_flushed)
{
    static const struct storm_io flush = {.op = STORM_FLUSH};

    if (guest != current)
        return;
    if (was_flushed)
        history_end(versions[0]->history, &flush, world_tick(), SUCCEEDED);
    interrupt();
}
