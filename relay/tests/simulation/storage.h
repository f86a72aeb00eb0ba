/* Storage with a volatile cache, and the ways in which it fails. */
#pragma once

#include "process.h"

#define SECTOR 512

enum ailment {
    WELL,
    POWERLESS,   /* Refuses connections. Its cache is lost. */
    DOWN,        /* Refuses connections, but keeps its cache. */
    PARTITIONED, /* Nothing gets there or back. */
    HUNG,        /* Answers pings, and carries nothing out. */
    MUTE,        /* Carries commands out, and loses the replies. */
    SLOW,
    FULL,
    FAILING, /* Some commands fail, and a flush that fails may lose data. */
    AILMENTS,
};

enum mishap {
    MISHAP_UPSET, /* A connection ended, or a command failed. */
    MISHAP_LOSS,  /* Something that was not flushed is gone. */
};

struct storage {
    char name[16];
    uint64_t size;
    unsigned identity;
    bool has_fua, can_discard;
    /* What a failed flush loses can still be read, as with Linux's cache. */
    bool hides_losses;
    uint32_t max_transfer;
    uint64_t latency;

    /* These may be NULL. written leaves out writes that come late. */
    void (*noticed)(struct storage *store, enum mishap mishap);
    void (*written)(struct storage *store, const struct process *writer);
    void *owner;

    enum ailment ailment;
    struct alarm recovery;
    const struct process *shunned; /* Cannot connect. */
    const struct process *locker;  /* Of a file. */
    bool exists;                   /* As a file. */

    uint32_t writes;
    struct sector *sectors;
    size_t sector_count, *dirty, dirty_count;
    LIST_ENTRY(storage) link;
};

/* A blank one, which can grow up to room. Its habits are left to chance. */
struct storage *storage_new(const char *name, uint64_t size, uint64_t room);
struct storage *storage_find(const char *name);

/* How long the next command takes to be carried out, or answered. */
uint64_t storage_delay(const struct storage *store);
/* Carries out a read, write, flush or discard, as well as its ailment lets it.
 * Returns 0, -EIO or -ENOSPC. */
int storage_execute(struct storage *store, const struct storm_io *io);
void storage_notice(struct storage *store, enum mishap mishap);

/* Each sector that was not flushed is kept or lost by itself. */
void storage_lose_cache(struct storage *store);
/* Each write that was not flushed is kept, lost or torn by itself. */
void storage_lose_writes(struct storage *store);
/* Carries out any part of a write or discard. */
void storage_tear(struct storage *store, const struct storm_io *io);
void storage_wipe(struct storage *store);

/* Behind the relay's back: a sector as it reads, or as it would after a loss.
 */
const void *storage_peek(const struct storage *store, size_t sector);
const void *storage_peek_durable(const struct storage *store, size_t sector);
bool storage_is_blank(const struct storage *store, size_t sector);
void storage_poke(struct storage *store, size_t sector, const void *data);

/* Such as "write 8+2 fua", in sectors. It lasts until the next call. */
const char *describe_io(const struct storm_io *io);
