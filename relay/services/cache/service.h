/* What the parts of the cache service share. */
#pragma once

#include "ahead.h"
#include "blocks/lookup.h"
#include "log/log.h"

/* What is cached by offset is cached in pages. */
#define PAGE 4096u

struct cache {
    struct storm_stage *stage;
    const char *path;
    uint64_t size;
    int fd; /* From open until start, or -1. */
    struct storm_error open_trouble;

    struct log *log;          /* With write=back, or NULL. */
    struct storm_disk *lower; /* The log's disk, or the one below. */

    struct blocks blocks;
    struct lookups lookups;
    struct ahead ahead;
    struct shelf shelf;

    storm_callback_fn *quiet;
    void *quiet_context;
};
