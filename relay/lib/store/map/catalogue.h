/* The list of a store's volumes and snapshots. Each is known by its number in
 * it. The first page is part of the root, and each of the others is a block. */
#pragma once

#include "store/store.h"
#include "tree.h"

#define VERSION_SIZE 128
#define PAGE_VERSIONS 32
#define PAGE_BYTES (PAGE_VERSIONS * VERSION_SIZE)
#define MAX_PAGES (STORE_MAX_VERSIONS / PAGE_VERSIONS)

#define FIRST_VOLUME 0
#define HIDDEN_VOLUME 1
#define NO_VERSION 0xffff

enum version_kind {
    VERSION_NONE,
    VERSION_VOLUME,
    VERSION_SNAPSHOT,
};

/* It has no padding, and a name is filled with zeroes, so memcmp works. */
struct version {
    struct tree tree;
    uint64_t serial, time, size;
    /* Its rollbacks so far, and the serial of the last one's snapshot. */
    uint64_t generation, restored;
    uint32_t kind; /* enum version_kind */
    uint16_t parent, origin;
    char name[STORE_NAME_SIZE];
};

struct catalogue {
    struct version *versions; /* Whole pages. */
    unsigned page_count;
    struct pointer pages[MAX_PAGES]; /* Null for the first, and empty ones. */
    uint64_t unread_pages;           /* A bit for each. Those seem empty. */
    uint64_t last_serial;
};

static inline unsigned catalogue_size(const struct catalogue *catalogue)
{
    return catalogue->page_count * PAGE_VERSIONS;
}

/* Adds empty pages, up to so many. */
void catalogue_extend(struct catalogue *catalogue, unsigned page_count);
void catalogue_copy(struct catalogue *copy, const struct catalogue *catalogue);
void catalogue_clear(struct catalogue *catalogue);

bool is_version_name(const char *name);
/* How many versions there are. */
unsigned catalogue_count(const struct catalogue *catalogue);
/* The number, or NO_VERSION. */
unsigned catalogue_find(const struct catalogue *catalogue, const char *name);
/* Makes an empty volume in the first free place. NO_VERSION if it is full. */
unsigned catalogue_add(struct catalogue *catalogue, const char *name,
                       uint64_t size);
/* Its children become its parent's. */
void catalogue_remove(struct catalogue *catalogue, unsigned number);

/* Whether b, which may have fewer pages, has the same on this one. */
bool catalogue_same_page(const struct catalogue *a, const struct catalogue *b,
                         unsigned page);
/* Fills PAGE_BYTES. Returns how many of them hold anything. */
size_t catalogue_encode_page(const struct catalogue *catalogue, unsigned page,
                             uint8_t *bytes);
/* False, and no change, if they make no sense. */
bool catalogue_decode_page(struct catalogue *catalogue, unsigned page,
                           const uint8_t *bytes, size_t length,
                           const struct pool *pool);
