#include "model.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define WORDS (SECTOR / sizeof(uint64_t))
#define STILL_OPEN UINT64_MAX

/* A write's value is the tick at which it began. These are the others. */
#define ZEROES 0
#define ANYTHING UINT32_MAX

struct version {
    uint32_t value;
    enum {
        DOUBTFUL, /* Open, failed, or excusably lost. */
        CACHED,
        DURABLE,
    } standing;
    uint64_t began, ended;
    uint64_t written; /* Before began, if it stands for a read. */
    struct version *older, *next_cached;
};

static struct version **histories, *cached;
static size_t sector_count, used_sectors;
static excuse_fn *is_excused;
static bool discards_waver;

/* ---- Sectors ---- */

void model_stamp(void *data, size_t sector, uint32_t version)
{
    uint64_t *words = data;

    for (size_t i = 0; i < WORDS; i++)
        words[i] = (uint64_t)version << 32 | sector;
}

static uint32_t value_of(const void *data, size_t sector)
{
    const uint64_t *words = data;

    if (memcmp(words, words + 1, SECTOR - sizeof *words) ||
        (*words && (uint32_t)*words != sector))
        violation("read", "sector %zu holds what was never written there",
                  sector);
    return *words >> 32;
}

/* ---- Histories ---- */

static struct version *add(size_t sector, uint32_t value, uint64_t began)
{
    struct version *version = storm_allocate(sizeof *version);

    *version = (struct version){
        .value = value,
        .began = began,
        .ended = STILL_OPEN,
        .written = began,
        .older = histories[sector],
    };
    return histories[sector] = version;
}

static void promise(struct version *version, uint64_t ended, bool is_durable)
{
    version->ended = ended;
    version->standing = is_durable ? DURABLE : CACHED;
    if (!is_durable) {
        version->next_cached = cached;
        cached = version;
    }
}

static bool survives(const struct version *version)
{
    return version->standing == DURABLE;
}

static bool binds(const struct version *version)
{
    return survives(version) || (version->standing == CACHED &&
                                 !is_excused(version->written, version->began));
}

static void flushed(uint64_t began)
{
    for (struct version **at = &cached, *version; (version = *at);) {
        if (version->ended < began) {
            version->standing = binds(version) ? DURABLE : DOUBTFUL;
            *at = version->next_cached;
        } else {
            at = &version->next_cached;
        }
    }
}

/* The version that replaced most, of those that were there by then. */
static const struct version *latest(size_t sector, uint64_t then,
                                    bool (*counts)(const struct version *))
{
    const struct version *best = NULL;

    for (struct version *at = histories[sector]; at; at = at->older)
        if (at->ended < then && (!best || at->began > best->began) &&
            counts(at))
            best = at;
    return best;
}

/* The first version that explains a value, of those that due has not replaced.
 */
static const struct version *source_of(size_t sector, uint32_t value,
                                       const struct version *due)
{
    const struct version *source = NULL;

    for (struct version *at = histories[sector]; at; at = at->older)
        if (at->ended >= due->began &&
            (at->value == value || at->value == ANYTHING) &&
            (!source || at->written < source->written))
            source = at;
    return source;
}

static void check(size_t sector, uint32_t value, uint64_t began, uint64_t ended)
{
    const struct version *due = latest(sector, began, binds);
    const struct version *source = source_of(sector, value, due);
    bool had_choice = false, may_waver = false;

    for (struct version *at = histories[sector]; at; at = at->older) {
        had_choice |= at->ended >= due->began && at->value != value;
        may_waver |=
            discards_waver && at->ended >= due->began && at->value == ANYTHING;
    }
    if (!source)
        violation("read",
                  "sector %zu holds version %u, but version %u was %s%s",
                  sector, value, due->value,
                  due->written == due->began ? "acknowledged" : "read",
                  due->standing == DURABLE ? " and is durable" : "");
    if (had_choice && !may_waver) {
        struct version *seen = add(sector, value, began);

        TALLY("sectors read that could rightly hold one of several versions");
        seen->written = source->written;
        promise(seen, ended, false);
    }
}

/* ---- The volume ---- */

void model_init(uint64_t size, uint64_t room, excuse_fn *excuse)
{
    used_sectors = size / SECTOR;
    sector_count = room / SECTOR;
    histories = allocate_zeroed(sector_count * sizeof *histories);
    is_excused = excuse;
}

void model_let_discards_waver(void)
{
    discards_waver = true;
}

void model_adopt(const struct storage *store)
{
    uint64_t first = world_tick(), second = world_tick();

    cached = NULL;
    used_sectors = MIN(used_sectors, store->size / SECTOR);
    for (size_t i = 0; i < sector_count; i++) {
        bool exists = i < used_sectors;
        const void *durable = storage_peek_durable(store, i);

        histories[i] = NULL;
        promise(add(i, exists ? value_of(durable, i) : ANYTHING, first), first,
                true);
        if (exists && storage_peek(store, i) != durable)
            promise(add(i, value_of(storage_peek(store, i), i), second), second,
                    false);
    }
}

void model_check_durable(const struct storage *store, uint64_t size)
{
    for (size_t i = 0; i < size / SECTOR; i++) {
        const struct version *due = latest(i, STILL_OPEN, survives);
        uint32_t value = value_of(storage_peek_durable(store, i), i);

        if (!source_of(i, value, due))
            violation("durable",
                      "a power cut could take sector %zu of %s back to version "
                      "%u, but version %u is durable",
                      i, store->name, value, due->value);
    }
}

uint64_t model_begin(const struct storm_io *io)
{
    uint64_t began = world_tick();
    uint32_t value = io->op == STORM_WRITE  ? began
                     : io->op == STORM_ZERO ? ZEROES
                                            : ANYTHING;

    used_sectors = MAX(used_sectors, (io->offset + io->length) / SECTOR);
    for (size_t at = 0; io->op != STORM_READ && at < io->length; at += SECTOR) {
        size_t sector = (io->offset + at) / SECTOR;

        add(sector, value, began);
        if (io->op == STORM_WRITE)
            model_stamp((uint8_t *)io->data + at, sector, value);
    }
    return began;
}

static void changed(size_t sector, const struct storm_io *io, uint64_t began,
                    uint64_t ended, bool has_succeeded)
{
    struct version *version = histories[sector];

    while (version->began != began)
        version = version->older;
    version->ended = ended;
    if (has_succeeded)
        promise(version, ended, io->flags & STORM_FUA);
}

void model_end(const struct storm_io *io, uint64_t began, bool has_succeeded)
{
    uint64_t ended = world_tick();

    if (io->op == STORM_FLUSH && has_succeeded)
        flushed(began);
    for (size_t at = 0; at < io->length; at += SECTOR) {
        size_t sector = (io->offset + at) / SECTOR;

        if (io->op != STORM_READ)
            changed(sector, io, began, ended, has_succeeded);
        else if (has_succeeded)
            check(sector, value_of((uint8_t *)io->data + at, sector), began,
                  ended);
    }
}
