#include "world.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/queue.h>
#include <sys/random.h>

#define SECTOR 512
#define RELAYS 4

struct volume volumes[VOLUMES];

struct storm_timer {
    storm_callback_fn *expired;
    void *context;
    bool is_running;
    uint64_t due;
    TAILQ_ENTRY(storm_timer) link;
};

struct request {
    struct storm_io io;
    struct storm_disk *leg; /* NULL once its relay is dead. */
    struct volume *volume;
    storm_done_fn *done;
    void *context;
    bool has_landed;
    int err;
    struct storm_timer *timer;
    LIST_ENTRY(request) link;
};

static uint64_t now;
static TAILQ_HEAD(, storm_timer) timers = TAILQ_HEAD_INITIALIZER(timers);
static LIST_HEAD(, request) requests;
static struct relay *relays[RELAYS];
static bool is_away[VOLUMES];

/* Legs connect and are reset from a timer, never inside a call. */
static struct storm_timer *redial;
static bool is_to_reset[RELAYS][RECORD_WITNESSES];

/* ---- What service.h promises ---- */

void *storm_allocate(size_t size)
{
    return malloc(size);
}

int storm_fail(struct storm_error *error, int code, const char *format, ...)
{
    struct storm_error fresh = {.code = code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
    return -code;
}

ssize_t __wrap_getrandom(void *buffer, size_t length, unsigned flags);
ssize_t __wrap_getrandom(void *buffer, size_t length, unsigned flags)
{
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)buffer)[i] = random();
    return length;
}

struct storm_timer *storm_timer_new(storm_callback_fn *expired, void *context)
{
    struct storm_timer *timer = calloc(1, sizeof *timer);
    timer->expired = expired;
    timer->context = context;
    return timer;
}

static void stop(struct storm_timer *timer)
{
    if (timer->is_running)
        TAILQ_REMOVE(&timers, timer, link);
    timer->is_running = false;
}

void storm_timer_start(struct storm_timer *timer, uint64_t milliseconds)
{
    stop(timer);
    timer->is_running = true;
    timer->due = now + milliseconds;
    struct storm_timer *later;
    TAILQ_FOREACH(later, &timers, link)
        if (later->due > timer->due)
            break;
    if (later)
        TAILQ_INSERT_BEFORE(later, timer, link);
    else
        TAILQ_INSERT_TAIL(&timers, timer, link);
}

void storm_timer_free(struct storm_timer *timer)
{
    stop(timer);
    free(timer);
}

const struct storm_geometry *storm_disk_geometry(const struct storm_disk *disk)
{
    return &disk->geometry;
}

const struct storm_leg_state *storm_leg_state(const struct storm_disk *leg)
{
    return &leg->state;
}

struct storm_io *storm_io_new(enum storm_op op, uint64_t offset,
                              uint64_t length, void *data)
{
    struct request *request = calloc(1, sizeof *request);
    request->io = (struct storm_io){
        .op = op, .offset = offset, .length = length, .data = malloc(length)};
    return &request->io;
}

void storm_io_free(struct storm_io *io)
{
    free(io->data);
    free(io);
}

static uint64_t delay(void)
{
    return random_below(20) ? random_below(3) : random_below(60);
}

static void tear(struct request *request)
{
    const struct storm_io *io = &request->io;
    if (io->op != STORM_WRITE || request->has_landed)
        return;
    for (size_t at = 0; at < io->length; at += SECTOR)
        if (random_below(3))
            memcpy(request->volume->bytes + io->offset + at,
                   (uint8_t *)io->data + at, SECTOR);
}

static void land(struct request *request)
{
    struct storm_io *io = &request->io;
    struct volume *volume = request->volume;
    if (io->op == STORM_READ) {
        memcpy(io->data, volume->bytes + io->offset, io->length);
    } else if (io->op == STORM_WRITE && volume->refuses_writes) {
        request->err = -ENOSPC;
    } else if (io->op == STORM_WRITE) {
        CHECK(io->flags & STORM_FUA);
        memcpy(volume->bytes + io->offset, io->data, io->length);
        volume->writes++;
    }
    request->has_landed = true;
}

static void unlink_request(struct request *request)
{
    LIST_REMOVE(request, link);
    storm_timer_free(request->timer);
}

static void proceed(void *context)
{
    struct request *request = context;
    if (!request->leg) {
        tear(request);
        unlink_request(request);
        storm_io_free(&request->io);
    } else if (request->has_landed) {
        unlink_request(request);
        request->done(request->context, &request->io, request->err);
    } else if (request->volume->hangs) {
        storm_timer_start(request->timer, 200);
    } else {
        land(request);
        storm_timer_start(request->timer, delay());
    }
}

void storm_io_submit(struct storm_disk *leg, struct storm_io *io,
                     storm_done_fn *done, void *context)
{
    struct request *request = (struct request *)io;
    CHECK((io->offset | io->length) % leg->geometry.block_size == 0);
    CHECK(io->offset + io->length <= leg->geometry.size);
    request->leg = leg;
    request->volume = leg->volume;
    request->done = done;
    request->context = context;
    request->has_landed = !leg->state.is_connected;
    request->err = request->has_landed ? -ENOTCONN : 0;
    request->timer = storm_timer_new(proceed, request);
    storm_timer_start(request->timer, delay());
    LIST_INSERT_HEAD(&requests, request, link);
}

static void set_connected(struct storm_disk *leg, bool is_connected)
{
    if (leg->state.is_connected == is_connected)
        return;
    leg->state.is_connected = is_connected;
    leg->state.trouble = (struct storm_error){0};
    if (!is_connected) {
        storm_fail(&leg->state.trouble, EAGAIN, "it is away");
        struct request *request;
        LIST_FOREACH(request, &requests, link) {
            if (request->leg != leg)
                continue;
            tear(request);
            request->has_landed = true;
            request->err = -ENOTCONN;
        }
    }
    records_leg_changed(leg->relay->records);
}

static void connect_legs(void *context)
{
    for (int i = 0; i < RELAYS; i++) {
        for (size_t n = 0; relays[i] && n < relays[i]->leg_count; n++) {
            struct storm_disk *leg = &relays[i]->legs[n];
            if (is_to_reset[i][n])
                set_connected(leg, false);
            is_to_reset[i][n] = false;
            set_connected(leg, !is_away[leg->volume - volumes]);
        }
    }
}

void storm_leg_reset(struct storm_disk *leg, const char *why)
{
    for (int i = 0; i < RELAYS; i++)
        if (relays[i] == leg->relay)
            is_to_reset[i][leg - leg->relay->legs] = true;
    storm_timer_start(redial, 0);
}

/* ---- The world ---- */

void world_drop_late_writes(void)
{
    for (struct request *request = LIST_FIRST(&requests), *next; request;
         request = next) {
        next = LIST_NEXT(request, link);
        if (!request->leg) {
            unlink_request(request);
            storm_io_free(&request->io);
        }
    }
}

void world_reset(unsigned seed)
{
    world_drop_late_writes();
    CHECK(LIST_EMPTY(&requests));
    if (!redial)
        redial = storm_timer_new(connect_legs, NULL);
    stop(redial);
    CHECK(TAILQ_EMPTY(&timers));
    srandom(seed);
    memset(volumes, 0, sizeof volumes);
    memset(is_away, 0, sizeof is_away);
    for (int i = 0; i < VOLUMES; i++)
        volumes[i].size = RECORDS_SIZE;
}

void world_run(uint64_t milliseconds)
{
    uint64_t end = now + milliseconds;
    struct storm_timer *timer;
    while ((timer = TAILQ_FIRST(&timers)) && timer->due <= end) {
        now = timer->due;
        stop(timer);
        timer->expired(timer->context);
    }
    now = end;
}

void world_set_reachable(int volume, bool is_reachable)
{
    is_away[volume] = !is_reachable;
    connect_legs(NULL);
}

/* ---- Relays ---- */

static void committed(void *context)
{
    struct relay *relay = context;
    if (relay->committed)
        relay->committed(relay);
}

static void witness_changed(void *context, const struct witness_status *status)
{
    struct relay *relay = context;
    size_t used = strlen(relay->events);
    snprintf(relay->events + used, sizeof relay->events - used, "%s%c",
             status->name, "?+-="[status->state]);
}

static void trouble_changed(void *context)
{
}

static void fenced(void *context, const char *why)
{
    struct relay *relay = context;
    CHECK(!relay->is_fenced);
    relay->is_fenced = true;
}

struct relay *relay_new(const char *letters)
{
    static const struct records_hooks hooks = {committed, witness_changed,
                                               trouble_changed, fenced};
    struct relay *relay = calloc(1, sizeof *relay);
    relay->records = records_new(TIMEOUT_MS, &hooks, relay);
    for (const char *letter = letters; *letter; letter++) {
        int number = tolower(*letter) - 'a';
        struct storm_disk *leg = &relay->legs[relay->leg_count++];
        leg->relay = relay;
        leg->volume = &volumes[number];
        leg->geometry = (struct storm_geometry){leg->volume->size, SECTOR, 0};
        if (is_away[number])
            storm_fail(&leg->state.trouble, EAGAIN, "it is away");
        records_add_leg(relay->records, (char[]){*letter, '\0'}, leg);
    }

    int place = 0;
    while (relays[place])
        CHECK(++place < RELAYS);
    relays[place] = relay;
    storm_timer_start(redial, 0);
    return relay;
}

static void ended(void *context, enum records_outcome outcome,
                  const struct storm_error *error)
{
    struct relay *relay = context;
    CHECK(!relay->has_ended && (outcome == RECORDS_OK) == !error);
    relay->has_ended = true;
    relay->outcome = outcome;
    relay->error = error ? *error : (struct storm_error){0};
}

void relay_begin(struct relay *relay,
                 void (*call)(struct records *, records_done_fn *, void *))
{
    relay->has_ended = false;
    call(relay->records, ended, relay);
    CHECK(!relay->has_ended);
}

static void wait_for(const bool *condition)
{
    for (int waited = 0; !*condition; waited++) {
        CHECK(waited < 10 * TIMEOUT_MS);
        world_run(1);
    }
}

enum records_outcome relay_wait(struct relay *relay)
{
    wait_for(&relay->has_ended);
    return relay->outcome;
}

static void discard(struct relay *relay)
{
    for (int i = 0; i < RELAYS; i++) {
        if (relays[i] == relay) {
            relays[i] = NULL;
            memset(is_to_reset[i], 0, sizeof is_to_reset[i]);
        }
    }
    records_free(relay->records);
    free(relay);
}

static void closed(void *context)
{
    ((struct relay *)context)->is_closed = true;
}

void relay_close(struct relay *relay)
{
    records_close(relay->records, closed, relay);
    wait_for(&relay->is_closed);
    discard(relay);
}

void relay_crash(struct relay *relay)
{
    for (struct request *request = LIST_FIRST(&requests), *next; request;
         request = next) {
        next = LIST_NEXT(request, link);
        if (!request->leg || request->leg->relay != relay)
            continue;
        request->leg = NULL;
        if (!random_below(4))
            storm_timer_start(request->timer, random_below(1000));
    }
    discard(relay);
}
