/* Time and chance. Both follow from the seed, so a schedule can be run again.
 *
 * Each schedule has an operating-system process to itself. So what a simulated
 * relay held when it was killed is never freed.
 */
#pragma once

#include "core/util.h"

/* Time is in microseconds. */
#define MS UINT64_C(1000)
#define SECONDS (1000 * MS)

/* The service under test provides this. It returns if nothing went wrong. */
void run_schedule(void);

void world_begin(uint64_t seed, bool with_trace);
uint64_t world_seed(void);
uint64_t world_now(void);
/* A number greater than any before, to tell what came first. */
uint64_t world_tick(void);

/* ---- Things that happen ---- */

struct alarm {
    void (*ring)(struct alarm *alarm);
    bool is_set;
    uint64_t due;
    TAILQ_ENTRY(alarm) link;
};

/* Setting one that is set moves it. */
void alarm_set(struct alarm *alarm, uint64_t delay);
void alarm_clear(struct alarm *alarm);

void run_for(uint64_t duration);
/* Rings so many alarms, or fewer if that takes longer than limit. */
void run_steps(unsigned count, uint64_t limit);
/* Asks after every alarm. Returns whether the condition came true in time. */
bool run_until(bool (*condition)(void), uint64_t limit);

/* ---- Chance ---- */

uint64_t below(uint64_t limit);
uint64_t between(uint64_t low, uint64_t high);
/* As likely to lie from 1 to 10 as from 10 to 100. low is at least 1. */
uint64_t spread(uint64_t low, uint64_t high);
bool one_in(unsigned count);

struct chance {
    unsigned weight;
    void (*happen)(void);
};

void do_any(const struct chance *chances, size_t count);

/* ---- Branches ---- */

/* Runs a copy of the world to its end, while this one stands still. What the
 * copy counts is counted here. It is traced only if it fails, and then the
 * schedule fails too. */
void branch(void (*run)(void));
/* In a branch: ends it, as if run had returned. */
_Noreturn void branch_end(void);

/* ---- Reporting ---- */

extern bool is_tracing;

void trace_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The arguments must not draw on chance. */
#define TRACE(...) (is_tracing ? trace_line(__VA_ARGS__) : (void)0)

/* The status of a schedule that has said why it failed. */
#define EXIT_VIOLATION 3

/* Ends the schedule. promise is one word for what was broken. */
_Noreturn void violation(const char *promise, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

struct tally {
    const char *name;
    uint64_t count;
};

extern struct tally __start_tallies[], __stop_tallies[];
#define TALLY_COUNT ((size_t)(__stop_tallies - __start_tallies))

/* Counts a case that schedules should reach. The linker gathers these, so that
 * one that is never reached is reported too. */
#define TALLY(what)                                                            \
    do {                                                                       \
        static struct tally tally                                              \
            __attribute__((section("tallies"), used)) = {what, 0};             \
        tally.count++;                                                         \
    } while (0)
