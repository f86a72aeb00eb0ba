#include "history.h"

#include <inttypes.h>
#include <string.h>

#define WORDS (SECTOR / sizeof(uint64_t))
#define STILL_OPEN UINT64_MAX
#define ZEROES 0
#define COMMON_CONTENTS 6

struct value {
    uint32_t content; /* A number for what a whole block was filled with. */
    enum {
        DOUBTFUL, /* Open, interrupted, or excusably lost. */
        LURKING,  /* Failed. A read does not rule it out, but a write does. */
        CACHED,
        DURABLE,
    } standing;
    uint64_t began, ended;
    uint64_t written; /* Before began, if it stands for a read. */
    struct value *older;
};

struct history {
    const char *name;
    bool is_snapshot;
    struct {
        uint64_t began; /* 0 unless one was interrupted. */
        bool has_happened, has_not_happened;
    } rollback;
    struct value *sectors[];
};

static uint64_t block_size, window_sectors, sector_count;
static unsigned repeats_in;

/* ---- Windows ---- */

void histories_init(uint32_t size, unsigned odds)
{
    block_size = size;
    window_sectors = WINDOW_BLOCKS * block_size / SECTOR;
    sector_count = WINDOWS * window_sectors;
    repeats_in = odds;
}

uint64_t window_offset(unsigned window)
{
    uint64_t length = WINDOW_BLOCKS * block_size;
    const uint64_t offsets[WINDOWS] = {
        0,
        SMALL_VOLUME - length,
        MEDIUM_VOLUME / 2 - length / 2,
        2048 * SMALL_VOLUME - length / 2,
        LARGE_VOLUME - length,
    };

    return offsets[window];
}

unsigned windows_within(uint64_t size)
{
    unsigned count = 0;

    while (count < WINDOWS && window_offset(count) < size)
        count++;
    return count;
}

/* The number of sectors in windows that lie before an offset. */
static size_t sector_at(uint64_t offset)
{
    size_t count = 0;

    for (unsigned i = 0; i < WINDOWS && window_offset(i) < offset; i++)
        count += MIN((offset - window_offset(i)) / SECTOR, window_sectors);
    return count;
}

struct span {
    size_t first, end;
};

static struct span span_of(const struct storm_io *io)
{
    uint64_t start = io->offset, end = io->offset + io->length;

    if (io->op == STORM_DISCARD) {
        start = roundup(start, block_size);
        end -= end % block_size;
    }
    return (struct span){sector_at(start), sector_at(end)};
}

/* ---- Contents ---- */

static uint32_t any_content(void)
{
    static uint32_t last = COMMON_CONTENTS;

    return one_in(repeats_in) ? between(ZEROES, COMMON_CONTENTS) : ++last;
}

static void stamp(uint64_t *words, uint32_t content, size_t sector)
{
    uint64_t word = (uint64_t)content << 32;

    if (content != ZEROES)
        word |= sector % (block_size / SECTOR);
    for (size_t i = 0; i < WORDS; i++)
        words[i] = word;
}

static uint32_t content_of(const struct history *history, const uint64_t *words,
                           size_t sector)
{
    uint32_t content = words[0] >> 32;
    uint64_t expected[WORDS];

    stamp(expected, content, sector);
    if (memcmp(words, expected, SECTOR))
        violation("read", "sector %zu of %s holds what was never written",
                  sector, history->name);
    return content;
}

/* ---- One sector ---- */

static struct value *add(struct value **sector, uint32_t content,
                         uint64_t began)
{
    struct value *value = storm_allocate(sizeof *value);

    *value = (struct value){
        .content = content,
        .began = began,
        .ended = STILL_OPEN,
        .written = began,
        .older = *sector,
    };
    return *sector = value;
}

/* What had been replaced at some time: all that ended before these. */
struct bar {
    uint64_t by_writes, by_reads;
    const struct value *due;
};

static struct bar bar_at(const struct value *values, uint64_t then)
{
    struct bar bar = {0};

    for (const struct value *at = values; at; at = at->older) {
        uint64_t *by =
            at->written == at->began ? &bar.by_writes : &bar.by_reads;

        if (at->standing < CACHED || at->ended >= then)
            continue;
        *by = MAX(*by, at->began);
        if (!bar.due || at->began > bar.due->began)
            bar.due = at;
    }
    return bar;
}

static bool clears(const struct value *value, struct bar bar)
{
    return value->ended >= bar.by_writes &&
           (value->ended >= bar.by_reads || value->standing == LURKING);
}

static void add_possible(struct value **sector, const struct value *values,
                         uint64_t since, uint64_t began)
{
    struct bar bar = bar_at(values, since);

    for (const struct value *at = values; at; at = at->older)
        if (clears(at, bar))
            add(sector, at->content, began);
}

static void settle(struct value *values, uint64_t began, uint64_t ended,
                   int standing)
{
    for (struct value *at = values; at; at = at->older) {
        if (at->began == began) {
            at->ended = ended;
            at->standing = standing;
        }
    }
}

static void check_rollback(struct history *history, size_t sector,
                           const struct value *first, const struct value *last)
{
    uint64_t began = history->rollback.began;

    history->rollback.has_happened |=
        first->began == began && last->began == began;
    history->rollback.has_not_happened |= last->ended < began;
    if (history->rollback.has_happened && history->rollback.has_not_happened)
        violation("atomic", "sector %zu shows that %s is partly rolled back",
                  sector, history->name);
}

static void check(struct history *history, size_t sector, uint32_t content,
                  uint64_t began, enum outcome outcome)
{
    struct value **values = &history->sectors[sector];
    struct bar bar = bar_at(*values, began);
    const struct value *first = NULL, *last = NULL; /* That would explain it. */
    bool had_choice = false;

    for (const struct value *at = *values; at; at = at->older) {
        if (!clears(at, bar))
            continue;
        had_choice |= at->content != content;
        if (at->content != content)
            continue;
        if (!first || at->written < first->written)
            first = at;
        if (!last || at->ended > last->ended)
            last = at;
    }
    if (!first)
        violation("read", "sector %zu of %s holds %u, but %u was %s%s", sector,
                  history->name, content, bar.due->content,
                  bar.due->written == bar.due->began ? "acknowledged" : "read",
                  bar.due->standing == DURABLE ? " and is durable" : "");
    if (history->rollback.began)
        check_rollback(history, sector, first, last);
    if (had_choice && outcome == SUCCEEDED) {
        struct value *seen = add(values, content, began);

        TALLY("sectors read that could rightly be old or new");
        seen->written = first->written;
        seen->ended = world_tick();
        seen->standing = history->is_snapshot ? DURABLE : CACHED;
    }
}

/* ---- Whole versions ---- */

static struct history *allocate(const char *name)
{
    struct history *history = allocate_zeroed(
        sizeof *history + sector_count * sizeof *history->sectors);

    history->name = name;
    return history;
}

struct history *history_new(const char *name)
{
    struct history *history = allocate(name);
    uint64_t now = world_tick();

    for (size_t i = 0; i < sector_count; i++)
        settle(add(&history->sectors[i], ZEROES, now), now, now, DURABLE);
    return history;
}

struct history *history_copy(const struct history *original, uint64_t since,
                             const char *name, bool is_snapshot)
{
    struct history *history = allocate(name);
    uint64_t now = world_tick();

    history->is_snapshot = is_snapshot;
    for (size_t i = 0; i < sector_count; i++) {
        add_possible(&history->sectors[i], original->sectors[i], since, now);
        settle(history->sectors[i], now, now, DURABLE);
    }
    return history;
}

uint64_t history_begin_rollback(struct history *history,
                                const struct history *snapshot)
{
    uint64_t began = world_tick();

    for (size_t i = 0; i < sector_count; i++)
        add_possible(&history->sectors[i], snapshot->sectors[i], began, began);
    return began;
}

static int standing_after(enum outcome outcome, bool is_durable)
{
    if (outcome == SUCCEEDED)
        return is_durable ? DURABLE : CACHED;
    return outcome == FAILED ? LURKING : DOUBTFUL;
}

static void settle_span(struct history *history, struct span span,
                        uint64_t began, int standing)
{
    uint64_t ended = world_tick();

    for (size_t i = span.first; i < span.end; i++)
        settle(history->sectors[i], began, ended, standing);
}

void history_end_rollback(struct history *history, uint64_t began,
                          enum outcome outcome)
{
    settle_span(history, (struct span){0, sector_count}, began,
                standing_after(outcome, true));
    history->rollback.began = outcome == INTERRUPTED ? began : 0;
}

/* A write that failed has taken effect by now, or never will. */
static void end_lurking(struct value *values, uint64_t now)
{
    struct bar bar = bar_at(values, now);

    for (struct value *at = values; at; at = at->older) {
        if (at->standing != LURKING)
            continue;
        if (clears(at, bar))
            at->ended = now;
        at->standing = DOUBTFUL;
    }
}

void history_restart(struct history *history, uint64_t last_loss, bool is_final)
{
    uint64_t now = world_tick();

    history->rollback.has_happened = history->rollback.has_not_happened = false;
    for (size_t i = 0; i < sector_count; i++) {
        for (struct value *at = history->sectors[i]; at; at = at->older)
            if (at->standing == CACHED && at->written < last_loss)
                at->standing = DOUBTFUL;
        if (is_final)
            end_lurking(history->sectors[i], now);
    }
}

/* ---- Requests ---- */

static uint64_t *words_of(const struct storm_io *io, size_t index)
{
    return (uint64_t *)io->data + index * WORDS;
}

uint64_t history_begin(struct history *history, const struct storm_io *io)
{
    uint64_t began = world_tick();
    struct span span = span_of(io);
    uint32_t content = ZEROES;

    for (size_t i = span.first; io->op != STORM_READ && i < span.end; i++) {
        if (io->op == STORM_WRITE) {
            if (i == span.first || i % (block_size / SECTOR) == 0) {
                content = any_content();
                TRACE("  sector %zu of %s and on: %u", i, history->name,
                      content);
            }
            stamp(words_of(io, i - span.first), content, i);
        }
        add(&history->sectors[i], content, began);
    }
    return began;
}

static void flushed(struct history *history, uint64_t began)
{
    for (size_t i = 0; i < sector_count; i++)
        for (struct value *at = history->sectors[i]; at; at = at->older)
            if (at->standing == CACHED && at->ended < began)
                at->standing = DURABLE;
}

void history_end(struct history *history, const struct storm_io *io,
                 uint64_t began, enum outcome outcome)
{
    struct span span = span_of(io);

    if (io->op == STORM_FLUSH) {
        if (outcome == SUCCEEDED)
            flushed(history, began);
    } else if (io->op != STORM_READ) {
        settle_span(history, span, began,
                    standing_after(outcome, io->flags & STORM_FUA));
    } else if (outcome == SUCCEEDED || outcome == GLIMPSED) {
        for (size_t i = span.first; i < span.end; i++)
            check(history, i,
                  content_of(history, words_of(io, i - span.first), i), began,
                  outcome);
    }
}
