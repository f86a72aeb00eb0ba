#include "storage.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NULL stands for zeroes. The two are the same unless a flush is owed. */
struct sector {
    uint8_t *cached, *durable;
    uint32_t write; /* Which of the store's writes was the last to it. */
    bool is_listed; /* Among the dirty ones. */
};

static const uint8_t zeroes[SECTOR];
static LIST_HEAD(, storage) stores;

struct storage *storage_new(const char *name, uint64_t size, uint64_t room)
{
    static unsigned made;
    struct storage *store = NEW(struct storage);

    snprintf(store->name, sizeof store->name, "%s", name);
    store->size = size;
    store->identity = ++made;
    store->has_fua = one_in(2);
    store->can_discard = !one_in(5);
    store->max_transfer = one_in(4) ? 8 * KIB : 1 * MIB;
    store->latency = spread(100, 4 * MS);
    store->sector_count = room / SECTOR;
    store->sectors = must(calloc(store->sector_count, sizeof(struct sector)));
    store->dirty = storm_allocate(store->sector_count * sizeof(size_t));
    LIST_INSERT_HEAD(&stores, store, link);
    return store;
}

struct storage *storage_find(const char *name)
{
    struct storage *store;

    LIST_FOREACH(store, &stores, link)
        if (!strcmp(store->name, name))
            break;
    return must(store);
}

uint64_t storage_delay(const struct storage *store)
{
    if (store->ailment == SLOW)
        return spread(10 * MS, 3 * SECONDS);
    return between(1, one_in(20) ? 10 * store->latency : store->latency);
}

void storage_notice(struct storage *store, enum mishap mishap)
{
    if (store->noticed)
        store->noticed(store, mishap);
}

/* ---- Sectors ---- */

static void persist(struct sector *sector)
{
    if (sector->durable != sector->cached)
        free(sector->durable);
    sector->durable = sector->cached;
}

static void revert(struct sector *sector)
{
    if (sector->cached != sector->durable)
        free(sector->cached);
    sector->cached = sector->durable;
}

static void put(struct storage *store, size_t index, const void *data)
{
    struct sector *sector = &store->sectors[index];

    /* A cache writes back when it likes. */
    if (sector->cached != sector->durable && one_in(4))
        persist(sector);
    revert(sector);
    sector->cached = is_zero(data, SECTOR)
                         ? NULL
                         : memcpy(storm_allocate(SECTOR), data, SECTOR);
    sector->write = store->writes;
    if (!sector->is_listed)
        store->dirty[store->dirty_count++] = index;
    sector->is_listed = true;
}

static void flush(struct storage *store)
{
    while (store->dirty_count > 0) {
        struct sector *sector =
            &store->sectors[store->dirty[--store->dirty_count]];

        persist(sector);
        sector->is_listed = false;
    }
}

void storage_lose_cache(struct storage *store)
{
    unsigned odds = between(1, 3), lost = 0;

    for (size_t i = 0; i < store->dirty_count; i++) {
        struct sector *sector = &store->sectors[store->dirty[i]];

        if (sector->cached != sector->durable && one_in(odds)) {
            revert(sector);
            lost++;
        }
    }
    flush(store);
    if (lost) {
        TRACE("%s loses %u sectors that were not flushed", store->name, lost);
        TALLY("stores that lost or tore what was not flushed");
        storage_notice(store, MISHAP_LOSS);
    }
}

void storage_lose_writes(struct storage *store)
{
    enum {
        KEPT,
        LOST,
        TORN
    } fates[64];
    unsigned odds = between(2, 8);
    bool has_lost = false;

    for (size_t i = 0; i < COUNT(fates); i++)
        fates[i] = !one_in(odds) ? KEPT : one_in(2) ? LOST : TORN;
    for (size_t i = 0; i < store->dirty_count; i++) {
        struct sector *sector = &store->sectors[store->dirty[i]];
        int fate = fates[sector->write % COUNT(fates)];

        if (sector->cached == sector->durable)
            continue;
        if (fate == LOST || (fate == TORN && one_in(2))) {
            TRACE("%s loses sector %zu", store->name, store->dirty[i]);
            revert(sector);
            has_lost = true;
        }
    }
    flush(store);
    if (has_lost)
        storage_notice(store, MISHAP_LOSS);
}

static void forsake_cache(struct storage *store)
{
    if (store->dirty_count > 0) {
        TRACE("%s will never store what is in its cache", store->name);
        TALLY("stores that hid what a failed flush had lost");
        storage_notice(store, MISHAP_LOSS);
    }
    while (store->dirty_count > 0)
        store->sectors[store->dirty[--store->dirty_count]].is_listed = false;
}

void storage_wipe(struct storage *store)
{
    TRACE("%s is blank", store->name);
    memset(store->sectors, 0, store->sector_count * sizeof(struct sector));
    store->dirty_count = 0;
    storage_notice(store, MISHAP_LOSS);
}

const void *storage_peek(const struct storage *store, size_t sector)
{
    return store->sectors[sector].cached ?: zeroes;
}

const void *storage_peek_durable(const struct storage *store, size_t sector)
{
    return store->sectors[sector].durable ?: zeroes;
}

bool storage_is_blank(const struct storage *store, size_t sector)
{
    return !store->sectors[sector].cached;
}

void storage_poke(struct storage *store, size_t sector, const void *data)
{
    put(store, sector, data);
    persist(&store->sectors[sector]);
}

/* ---- Commands ---- */

static int verdict(const struct storage *store, const struct storm_io *io)
{
    if (store->ailment == FULL && io->op == STORM_WRITE && !one_in(4))
        return -ENOSPC;
    return store->ailment == FAILING && one_in(2) ? -EIO : 0;
}

static void change(struct storage *store, const struct storm_io *io, int err)
{
    const uint8_t *data = io->data;
    size_t first = io->offset / SECTOR;

    store->writes++;
    for (size_t i = 0; i < io->length / SECTOR; i++) {
        /* A write that fails is done in part, and a discard is only a hint. */
        if ((err < 0 || io->op == STORM_DISCARD) && one_in(2))
            continue;
        put(store, first + i,
            io->op == STORM_DISCARD ? zeroes : data + i * SECTOR);
        if (io->flags & STORM_FUA && err == 0)
            persist(&store->sectors[first + i]);
    }
}

void storage_tear(struct storage *store, const struct storm_io *io)
{
    TRACE("    %s: %s is torn", store->name, describe_io(io));
    change(store, io, -EIO);
}

int storage_execute(struct storage *store, const struct storm_io *io)
{
    int err = verdict(store, io);

    if (io->offset + io->length > store->size)
        violation("range", "%s is too small for %s", store->name,
                  describe_io(io));
    TRACE("    %s: %s%s", store->name, describe_io(io), err ? " fails" : "");
    if (err < 0) {
        TALLY("commands that a store failed");
        storage_notice(store, MISHAP_UPSET);
    }

    if (io->op == STORM_READ) {
        for (size_t at = 0; at < io->length && !err; at += SECTOR)
            memcpy((uint8_t *)io->data + at,
                   storage_peek(store, (io->offset + at) / SECTOR), SECTOR);
    } else if (io->op != STORM_FLUSH) {
        change(store, io, err);
    } else if (err == 0) {
        flush(store);
    } else if (store->hides_losses) {
        forsake_cache(store);
    } else if (one_in(2)) {
        storage_lose_cache(store);
    }
    return err;
}

const char *describe_io(const struct storm_io *io)
{
    static const char *const verbs[] = {"read", "write", "flush", "zero",
                                        "discard"};
    static char text[64];

    if (io->op == STORM_FLUSH)
        return verbs[io->op];
    snprintf(text, sizeof text, "%s %" PRIu64 "+%" PRIu64 "%s", verbs[io->op],
             io->offset / SECTOR, io->length / SECTOR,
             io->flags & STORM_FUA ? " fua" : "");
    return text;
}
