/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A load generator for benchmarks, and for proving that no acknowledged write
 * is lost. The volume is divided into units of the smallest command size.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "latency.h"
#include "ledger.h"
#include "options.h"
#include "util.h"

#define TICK_MS 100

struct slot {
    struct command command; /* First, so that a command leads to its slot. */
    uint64_t first, count;  /* Units. */
    uint64_t started;
    bool in_flight;
};

/* What verification tracks beside the ledger. */
struct unit {
    /* The connection that last read it back; 0 if it was written since. */
    uint32_t checked_on;
    /* In a command. Commands never overlap, so each read has one answer. */
    bool busy;
};

static struct options options;
static const struct transport *transport;
static struct slot *slots;
static uint64_t unit_size, unit_count, generator;
static struct ledger *ledger;
static struct unit *units;
static uint32_t connection = 1;
static uint64_t in_flight, last_progress, next_turn;
static bool timing;
static volatile sig_atomic_t stop_requested;

static struct {
    uint64_t reads, writes, flushes, discards, zeroes;
    uint64_t bytes, errors, verified, mismatches;
    uint64_t started, elapsed, cpu, longest_pause;
    struct latency latency;
} totals;

static bool faulty(void)
{
    return totals.errors || totals.mismatches;
}

static void report(bool final)
{
    uint64_t ios = totals.reads + totals.writes;
    double seconds = (double)totals.elapsed / SECOND;
    double per_second = seconds > 0 ? 1 / seconds : 0;

    printf("{\"final\": %s, \"seconds\": %.3f, \"reads\": %" PRIu64
           ", \"writes\": %" PRIu64 ", \"flushes\": %" PRIu64
           ", \"iops\": %.1f, \"bytes_per_second\": %.0f",
           final ? "true" : "false", seconds, totals.reads, totals.writes,
           totals.flushes, ios * per_second, totals.bytes * per_second);
    printf(", \"p50_us\": %.1f, \"p99_us\": %.1f, \"p999_us\": %.1f"
           ", \"longest_pause\": %.3f, \"cpu_seconds\": %.4f",
           latency_quantile(&totals.latency, 0.5) / 1e3,
           latency_quantile(&totals.latency, 0.99) / 1e3,
           latency_quantile(&totals.latency, 0.999) / 1e3,
           (double)totals.longest_pause / SECOND, (double)totals.cpu / SECOND);
    printf(", \"discards\": %" PRIu64 ", \"zeroes\": %" PRIu64, totals.discards,
           totals.zeroes);
    printf(", \"reconnects\": %" PRIu32 ", \"errors\": %" PRIu64
           ", \"verified\": %" PRIu64 ", \"mismatches\": %" PRIu64 "}\n",
           connection - 1, totals.errors, totals.verified, totals.mismatches);
    fflush(stdout);
}

/* Completion */

static void *data_of(const struct slot *slot, uint64_t unit)
{
    return (char *)slot->command.data + (unit - slot->first) * unit_size;
}

static void settle_units(const struct slot *slot, bool done)
{
    for (uint64_t unit = slot->first; unit < slot->first + slot->count;
         unit++) {
        units[unit].busy = false;
        if (!done)
            continue;
        if (slot->command.operation != OP_READ) {
            ledger_acknowledge(ledger, unit);
        } else if (ledger_knows(ledger, unit)) {
            units[unit].checked_on = connection;
            totals.verified++;
            totals.mismatches +=
                !ledger_check(ledger, unit, data_of(slot, unit));
        }
    }
}

static void count_completion(const struct slot *slot)
{
    uint64_t time = now();

    if (time - last_progress > totals.longest_pause)
        totals.longest_pause = time - last_progress;
    last_progress = time;
    if (!timing)
        return;
    totals.reads += slot->command.operation == OP_READ;
    totals.writes += slot->command.operation == OP_WRITE;
    totals.flushes += slot->command.operation == OP_FLUSH;
    totals.discards += slot->command.operation == OP_DISCARD;
    totals.zeroes += slot->command.operation == OP_ZERO;
    if (slot->command.operation == OP_READ ||
        slot->command.operation == OP_WRITE)
        totals.bytes += slot->command.length;
    totals.elapsed = time - totals.started;
    latency_record(&totals.latency, time - slot->started);
}

static void finished(struct command *command, enum outcome outcome)
{
    struct slot *slot = (struct slot *)command;

    if (!slot->in_flight)
        return;
    slot->in_flight = false;
    in_flight--;
    if (ledger)
        settle_units(slot, outcome == OUTCOME_DONE);
    if (outcome == OUTCOME_DONE)
        count_completion(slot);
    if (outcome == OUTCOME_FAILED) {
        warnx("byte %" PRIu64 ": I/O error", command->offset);
        totals.errors++;
    }
}

/* Choosing commands. A chooser returns false if it has none to offer now. */

typedef bool chooser(struct slot *slot);

static bool chance(uint64_t percent)
{
    return random_next(&generator) % 100 < percent;
}

static bool needs_check(uint64_t unit)
{
    return ledger_knows(ledger, unit) && units[unit].checked_on != connection;
}

/*
 * Moves the command off units that are in use. Overwriting a write that this
 * connection has not read back would hide its loss, so that becomes a read.
 */
static void make_verifiable(struct slot *slot)
{
    uint64_t end;

    while (units[slot->first].busy)
        slot->first = (slot->first + 1) % unit_count;
    for (end = slot->first; end < slot->first + slot->count; end++) {
        if (end == unit_count || units[end].busy)
            break;
        if (needs_check(end))
            slot->command.operation = OP_READ;
    }
    slot->count = end - slot->first;
}

static void follow_last(struct slot *slot)
{
    static uint64_t next;

    slot->first = next + slot->count > unit_count ? 0 : next;
    next = slot->first + slot->count;
}

static enum operation any_change(void)
{
    if (!options.discard_percent && !options.zero_percent)
        return OP_WRITE;

    uint64_t draw = random_next(&generator) % 100;
    if (draw < options.discard_percent)
        return OP_DISCARD;
    return draw < options.discard_percent + options.zero_percent ? OP_ZERO
                                                                 : OP_WRITE;
}

static bool choose_random(struct slot *slot)
{
    if (stop_requested || last_progress - totals.started >= options.duration)
        return false;
    if (chance(options.flush_percent)) {
        slot->command.operation = OP_FLUSH;
        slot->first = slot->count = 0;
        return true;
    }
    slot->command.operation =
        chance(options.read_percent) ? OP_READ : any_change();
    slot->count = 1 + random_next(&generator) % (options.max_size / unit_size);
    slot->first = random_next(&generator) % (unit_count - slot->count + 1);
    if (options.sequential)
        follow_last(slot);
    if (ledger)
        make_verifiable(slot);
    return true;
}

/* Goes round until every unit that was written has been read back. */
static bool choose_unchecked(struct slot *slot)
{
    static uint64_t cursor;

    slot->command.operation = OP_READ;
    slot->count = 0;
    for (uint64_t seen = 0; seen < unit_count && !slot->count; seen++) {
        slot->first = cursor;
        while (cursor < unit_count && needs_check(cursor) &&
               !units[cursor].busy &&
               slot->count < options.max_size / unit_size) {
            slot->count++;
            cursor++;
        }
        cursor = (cursor + !slot->count) % unit_count;
    }
    return slot->count > 0;
}

/* Running */

static void claim_units(const struct slot *slot)
{
    for (uint64_t unit = slot->first; unit < slot->first + slot->count;
         unit++) {
        units[unit].busy = true;
        if (slot->command.operation == OP_WRITE) {
            units[unit].checked_on = 0;
            ledger_send(ledger, unit, data_of(slot, unit));
        } else if (slot->command.operation != OP_READ) {
            units[unit].checked_on = 0;
            ledger_send_blank(ledger, unit);
        } else {
            /* A read that delivers nothing must not pass on stale bytes. */
            memset(data_of(slot, unit), 0xff, unit_size);
        }
    }
}

/* Otherwise a slot writes the same bytes each time. */
static void make_unique(const struct command *command)
{
    static uint64_t serial;
    uint64_t *words = command->data;

    for (size_t at = 0; at < command->length; at += 4096) {
        words[at / sizeof(*words)] = totals.started;
        words[at / sizeof(*words) + 1] = serial++;
    }
}

/* Whether --rate allows more commands. With none in flight, it waits for it. */
static bool take_turn(void)
{
    uint64_t time = now();

    if (time >= next_turn)
        next_turn = time;
    else if (in_flight)
        return false;
    else
        usleep((next_turn - time) / 1000);
    return true;
}

static bool fill_slots(chooser *choose)
{
    bool paced = timing && options.rate;

    if (paced && !take_turn())
        return true;
    for (struct slot *slot = slots; slot < slots + options.depth; slot++) {
        if (slot->in_flight)
            continue;
        if (faulty() || !choose(slot))
            break;
        if (ledger)
            claim_units(slot);
        slot->command.offset = options.start + slot->first * unit_size;
        slot->command.length = slot->count * unit_size;
        if (options.unique && slot->command.operation == OP_WRITE)
            make_unique(&slot->command);
        slot->started = now();
        slot->in_flight = true;
        in_flight++;
        if (paced)
            next_turn += SECOND / options.rate;
        if (!transport->submit(&slot->command))
            return false;
    }
    return true;
}

static _Noreturn void give_up(const char *what, const char *cause)
{
    warnx("%s: %s", what, cause);
    totals.errors++;
    report(true);
    exit(EXIT_FAULT);
}

static bool out_of_patience(void)
{
    return now() - last_progress > options.patience;
}

static struct geometry log_in(void)
{
    struct geometry geometry;

    while (!transport->open(&options.endpoint, &geometry)) {
        if (!options.reconnect || out_of_patience())
            give_up("cannot connect", transport->error());
        transport->close();
        usleep(TICK_MS * 1000);
    }
    return geometry;
}

static void recover(void)
{
    if (!options.reconnect)
        give_up("connection lost", transport->error());
    transport->close();
    for (uint64_t i = 0; i < options.depth; i++)
        finished(&slots[i].command, OUTCOME_UNKNOWN);
    log_in();
    connection++;
}

static void run(chooser *choose)
{
    uint64_t next_report = 0;

    for (;;) {
        bool connected = fill_slots(choose);

        if (connected && !in_flight)
            return;
        if (!connected || !transport->poll(TICK_MS))
            recover();
        if (out_of_patience())
            give_up("stalled", "no command completes");
        if (options.progress && now() > next_report) {
            report(false);
            next_report = now() + TICK_MS * MILLISECOND;
        }
    }
}

static void divide_volume(struct geometry geometry)
{
    if (options.start % geometry.block_size || options.start >= geometry.size)
        errx(EXIT_USAGE, "--start must be at a block of the volume");
    geometry.size -= options.start;
    unit_size = options.min_size;
    unit_count = (options.span < geometry.size ? options.span : geometry.size) /
                 unit_size;
    if (unit_size % geometry.block_size)
        errx(EXIT_USAGE, "--size must be a multiple of %" PRIu32,
             geometry.block_size);
    if (options.verify) {
        ledger = ledger_open(options.ledger, unit_size, unit_count);
        if (ledger->unit_size != unit_size)
            errx(EXIT_USAGE, "this ledger needs a --size from %" PRIu64,
                 ledger->unit_size);
        if (ledger->units > geometry.size / unit_size)
            errx(EXIT_FAULT, "the volume is smaller than its ledger");
        unit_count = ledger->units;
        units = allocate(unit_count, sizeof(*units));
    }
    if (unit_count < options.depth * (options.max_size / unit_size))
        errx(EXIT_USAGE, "the volume is too small for this --size and --depth");
}

static void create_slots(void)
{
    slots = allocate(options.depth, sizeof(*slots));
    for (uint64_t i = 0; i < options.depth; i++) {
        uint64_t *words = allocate(1, options.max_size);

        for (size_t j = 0; j < options.max_size / sizeof(*words); j++)
            words[j] = random_next(&generator);
        slots[i].command = (struct command){
            .data = words,
            .fua = options.fua,
            .finished = finished,
        };
    }
}

static void request_stop(int signal_number)
{
    (void)signal_number;
    stop_requested = true;
}

static const struct transport *transport_for(const char *url)
{
    if (url[0] == '/')
        return &device_transport;
#ifdef DEVICE_ONLY /* For a guest that has no libraries. */
    errx(EXIT_USAGE, "this build takes only the path of a device");
#else
    return strncmp(url, "nbd:", 4) == 0 ? &nbd_transport : &iscsi_transport;
#endif
}

int main(int argc, char **argv)
{
    options = options_parse(argc, argv);
    transport = transport_for(options.endpoint.url);
    generator = options.seed;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTERM, request_stop);
    signal(SIGINT, request_stop);

    last_progress = now();
    divide_volume(log_in());
    create_slots();

    uint64_t cpu_before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    totals.started = last_progress = now();
    timing = true;
    run(choose_random);
    timing = false;
    totals.cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;

    if (ledger) {
        for (uint64_t unit = 0; unit < unit_count; unit++)
            units[unit].checked_on = 0;
        run(choose_unchecked);
    }
    transport->close();
    report(true);
    return faulty() ? EXIT_FAULT : EXIT_SUCCESS;
}
