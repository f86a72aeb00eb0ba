#include "world.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Some fifty times what a long schedule takes. */
#define MAX_STEPS 5000000

bool is_tracing;

static uint64_t the_seed, entropy, now, ticks, steps;
/* Soonest first. */
static TAILQ_HEAD(, alarm) alarms = TAILQ_HEAD_INITIALIZER(alarms);

void world_begin(uint64_t seed, bool with_trace)
{
    the_seed = seed;
    entropy = seed << 32;
    is_tracing = with_trace;
}

uint64_t world_seed(void)
{
    return the_seed;
}

uint64_t world_now(void)
{
    return now;
}

uint64_t world_tick(void)
{
    return ++ticks;
}

/* ---- Things that happen ---- */

void alarm_set(struct alarm *alarm, uint64_t delay)
{
    struct alarm *later;

    alarm_clear(alarm);
    alarm->is_set = true;
    alarm->due = now + delay;
    TAILQ_FOREACH(later, &alarms, link)
        if (later->due > alarm->due)
            break;
    if (later)
        TAILQ_INSERT_BEFORE(later, alarm, link);
    else
        TAILQ_INSERT_TAIL(&alarms, alarm, link);
}

void alarm_clear(struct alarm *alarm)
{
    if (alarm->is_set)
        TAILQ_REMOVE(&alarms, alarm, link);
    alarm->is_set = false;
}

/* Rings the next alarm, or else moves on to the deadline and returns false. */
static bool step(uint64_t deadline)
{
    struct alarm *next = TAILQ_FIRST(&alarms);

    if (!next || next->due > deadline) {
        now = deadline;
        return false;
    }
    if (++steps > MAX_STEPS)
        violation("rest", "the schedule took over %d steps", MAX_STEPS);
    now = next->due;
    alarm_clear(next);
    next->ring(next);
    return true;
}

void run_for(uint64_t duration)
{
    run_steps(MAX_STEPS, duration);
}

void run_steps(unsigned count, uint64_t limit)
{
    uint64_t deadline = now + limit;

    while (count-- > 0 && step(deadline))
        continue;
}

bool run_until(bool (*condition)(void), uint64_t limit)
{
    uint64_t deadline = now + limit;

    while (!condition())
        if (!step(deadline))
            return false;
    return true;
}

/* ---- Chance ---- */

/* SplitMix64. */
static uint64_t draw(void)
{
    uint64_t bits = entropy += UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

uint64_t below(uint64_t limit)
{
    return (unsigned __int128)draw() * limit >> 64;
}

uint64_t between(uint64_t low, uint64_t high)
{
    return low + below(high - low + 1);
}

uint64_t spread(uint64_t low, uint64_t high)
{
    unsigned doublings = 64 - __builtin_clzll(high / low);
    uint64_t floor = low << below(doublings);

    return between(floor, MIN(2 * floor - 1, high));
}

bool one_in(unsigned count)
{
    return below(count) == 0;
}

void do_any(const struct chance *chances, size_t count)
{
    unsigned total = 0;

    for (size_t i = 0; i < count; i++)
        total += chances[i].weight;
    for (unsigned left = below(total); left >= chances->weight; chances++)
        left -= chances->weight;
    chances->happen();
}

/* ---- Reporting ---- */

void trace_line(const char *format, ...)
{
    va_list arguments;

    printf("%4" PRIu64 ".%06" PRIu64 " ", now / SECONDS, now % SECONDS);
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

void violation(const char *promise, const char *format, ...)
{
    va_list arguments;

    printf("seed %" PRIu64 ": %s: ", the_seed, promise);
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
    _exit(EXIT_VIOLATION);
}
