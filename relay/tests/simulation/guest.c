#include "guest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

#define MAX_SECTORS 40
#define HOT_SPOTS 3
#define RUSH_FLUSHES_IN 5

struct request {
    struct guest *guest;
    struct storm_io *io;
    struct storm_io asked;
    uint64_t began; /* 0 once the model has been told that it is over. */
    bool is_aborted;
    TAILQ_ENTRY(request) link;
};

struct guest {
    struct process *process;
    struct storm_disk *disk;
    TAILQ_HEAD(, request) requests;
    unsigned open, aborted, failures;
    bool is_superseded, is_draining;
    struct alarm next;
    struct task drained;
    storm_callback_fn *done;
    void *context;
    LIST_ENTRY(guest) link;
};

static LIST_HEAD(, guest) guests;
static unsigned allowed;
static bool is_rushing;
static void (*labeller)(struct storm_io *io);

static struct {
    unsigned depth, reads_in, flushes_in, fua_in, pauses_in;
    uint64_t first_sector, hot_spots[HOT_SPOTS];
} habits;

void guests_init(uint64_t spared)
{
    habits.first_sector = spared / SECTOR;
    habits.depth = spread(1, 12);
    habits.reads_in = between(2, 4);
    habits.flushes_in = spread(4, 60);
    habits.fua_in = spread(2, 40);
    habits.pauses_in = spread(4, 40);
    for (size_t i = 0; i < HOT_SPOTS; i++)
        habits.hot_spots[i] = one_in(6) ? 0 : below(UINT32_MAX);
}

void guests_label(void (*label)(struct storm_io *io))
{
    labeller = label;
}

/* ---- Requests ---- */

static void plan_next(struct guest *guest)
{
    if (guest->next.is_set || !allowed)
        return;
    alarm_set(&guest->next, !is_rushing && one_in(habits.pauses_in)
                                ? spread(20 * MS, 4 * SECONDS)
                                : spread(5, 3 * MS));
}

static void answered(void *context, struct storm_io *io, int err)
{
    struct request *request = context;
    struct guest *guest = request->guest;

    TRACE("%s answers #%" PRIu64 ", %s: %s", guest->process->name,
          request->began, describe_io(&request->asked),
          err ? strerror(-err) : "done");
    if (request->began)
        model_end(&request->asked, request->began, err == 0);
    else if (err == 0 && (io->op == STORM_READ || io->op == STORM_WRITE))
        violation("fence", "%s served a %s after it was replaced",
                  guest->process->name, describe_io(io));
    if (err == 0 && io->op == STORM_READ)
        TALLY("reads checked");
    if (err == 0 && io->op == STORM_WRITE)
        TALLY("writes acknowledged");
    if (err < 0 && !request->is_aborted) {
        TALLY("requests that the relay failed");
        guest->failures++;
    }

    guest->aborted -= request->is_aborted;
    TAILQ_REMOVE(&guest->requests, request, link);
    storm_io_free(io);
    free(request);
    if (--guest->open == 0 && guest->is_draining)
        task_defer(&guest->drained);
    plan_next(guest);
}

static void send_request(struct guest *guest, struct storm_io *io)
{
    struct request *request = NEW(struct request);

    if (labeller)
        labeller(io);
    *request = (struct request){.guest = guest, .io = io, .asked = *io};
    if (!guest->is_superseded)
        request->began = model_begin(io);
    else if (io->op == STORM_WRITE)
        memset(io->data, 0, io->length);
    TRACE("%s gets #%" PRIu64 ", %s", guest->process->name, request->began,
          describe_io(io));
    TAILQ_INSERT_TAIL(&guest->requests, request, link);
    guest->open++;
    turn_begin(guest->process);
    storm_io_submit(guest->disk, io, answered, request);
    turn_end();
}

void guest_send(struct guest *guest, enum storm_op op, uint64_t offset,
                uint64_t length)
{
    send_request(guest, storm_io_new(op, offset, length, NULL));
}

static enum storm_op any_op(const struct guest *guest)
{
    if (one_in(is_rushing ? RUSH_FLUSHES_IN : habits.flushes_in))
        return STORM_FLUSH;
    if (one_in(habits.reads_in))
        return STORM_READ;
    if (!one_in(6))
        return STORM_WRITE;
    return guest->disk->geometry.flags & STORM_CAN_DISCARD && one_in(2)
               ? STORM_DISCARD
               : STORM_ZERO;
}

static struct storm_io *any_request(const struct guest *guest)
{
    enum storm_op op = any_op(guest);
    uint64_t sectors = guest_size(guest) / SECTOR;

    if (op == STORM_FLUSH)
        return storm_io_new(op, 0, 0, NULL);

    uint64_t near =
        one_in(3) ? below(sectors) : habits.hot_spots[below(HOT_SPOTS)];
    uint64_t place = (near + below(8)) % sectors;
    uint64_t first = MAX(place, habits.first_sector);
    uint64_t count = spread(1, MIN(MAX_SECTORS, sectors - first));
    struct storm_io *io =
        storm_io_new(op, first * SECTOR, count * SECTOR, NULL);

    if (op == STORM_WRITE && one_in(habits.fua_in))
        io->flags = STORM_FUA;
    return io;
}

static void send_next(struct alarm *alarm)
{
    struct guest *guest = CONTAINER(alarm, struct guest, next);

    /* The target starts nothing while an aborted request is in the stack. */
    if (!allowed || guest->is_draining || guest->aborted ||
        guest->open >= habits.depth)
        return;
    allowed--;
    plan_next(guest);
    send_request(guest, any_request(guest));
}

static void allow(unsigned requests)
{
    struct guest *guest;

    allowed = requests;
    LIST_FOREACH(guest, &guests, link) {
        alarm_clear(&guest->next);
        plan_next(guest);
    }
}

void guests_allow(unsigned requests)
{
    is_rushing = false;
    allow(requests);
}

void guests_rush(unsigned requests)
{
    is_rushing = true;
    allow(requests);
}

void guest_abort(struct guest *guest)
{
    struct request *request;

    TAILQ_FOREACH(request, &guest->requests, link)
        if (!request->is_aborted && one_in(2))
            break;
    if (!request)
        return;
    TRACE("#%" PRIu64 " is aborted", request->began);
    TALLY("requests aborted");
    request->is_aborted = true;
    guest->aborted++;
    turn_begin(guest->process);
    io_abandon(request->io);
    turn_end();
}

/* ---- Life ---- */

static void drained(struct task *task)
{
    struct guest *guest = CONTAINER(task, struct guest, drained);

    guest->done(guest->context);
}

struct guest *guest_attach(struct process *process, struct storm_disk *disk)
{
    struct guest *guest = NEW(struct guest);

    guest->process = process;
    guest->disk = disk;
    guest->next.ring = send_next;
    guest->drained.run = drained;
    TAILQ_INIT(&guest->requests);
    LIST_INSERT_HEAD(&guests, guest, link);
    plan_next(guest);
    return guest;
}

void guest_drain(struct guest *guest, storm_callback_fn *done, void *context)
{
    guest->is_draining = true;
    guest->done = done;
    guest->context = context;
    if (guest->open == 0)
        task_defer(&guest->drained);
}

void guest_supersede(struct guest *guest)
{
    struct request *request;

    guest->is_superseded = true;
    TAILQ_FOREACH(request, &guest->requests, link) {
        if (!request->began)
            continue;
        if (request->asked.op == STORM_WRITE)
            TALLY("writes that were open when their relay was lost");
        model_end(&request->asked, request->began, false);
        request->began = 0;
    }
}

void guest_leave(struct guest *guest, bool was_flushed)
{
    static const struct storm_io flush = {.op = STORM_FLUSH};

    if (was_flushed && !guest->is_superseded)
        model_end(&flush, model_begin(&flush), true);
    guest_supersede(guest);
    alarm_clear(&guest->next);
    LIST_REMOVE(guest, link);
}

bool guest_is_idle(const struct guest *guest)
{
    return guest->open == 0;
}

unsigned guest_failures(const struct guest *guest)
{
    return guest->failures;
}

uint64_t guest_size(const struct guest *guest)
{
    return guest->disk->geometry.size;
}
