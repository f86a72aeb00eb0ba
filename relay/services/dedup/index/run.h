/* A run is a table of hints in the store's hidden volume, sorted by key, and
 * written once. Its pages have equal shares of all keys, so a search reads just
 * one, and needs nothing in memory to tell which. */
#pragma once

#include "filter.h"
#include "store/store.h"

#define INDEX_PAGE 4096u
#define HINT_BYTES 16
#define HINTS_PER_PAGE (INDEX_PAGE / HINT_BYTES)

/* The hidden volume is cut into regions, each with room for any run. */
#define REGIONS 64
#define REGION_PAGES (UINT64_C(1) << 33)

struct run {
    unsigned region;
    uint64_t pages, count;
    struct filter filter;

    bool is_busy;       /* A fiber is reading it through. */
    bool is_suspect;    /* It is to be read through, and dropped if damaged. */
    bool is_superseded; /* It goes when the refill under way has ended. */
};

uint64_t run_pages_for(uint64_t count);
/* Where the page lies that would have the key. */
uint64_t run_offset(const struct run *run, uint64_t key);
/* The key's address in a page, or 0. */
uint64_t run_page_find(const uint8_t *page, uint64_t key);

/* Fiber. Reads, writes or discards pages of a region. */
int region_do(struct store_volume *hidden, enum storm_op op, unsigned region,
              uint64_t first, uint64_t count, void *data);

/* Goes through a run by rising key. Set the first two, and free buffer. */
struct run_reader {
    struct store_volume *hidden;
    struct run *run;
    struct hint hint; /* With no address, past the last or after an error. */
    int err;          /* -EBADMSG: it is not the run that it should be. */

    uint8_t *buffer;
    uint64_t page, buffered_end, count;
    unsigned in_page;
};

/* Fiber. Moves on to the next hint, and returns whether there is one. */
bool run_read(struct run_reader *reader);

/* Fills a run that has its region, pages and filter. Set the first two. */
struct run_writer {
    struct store_volume *hidden;
    struct run *run;
    int err;

    uint8_t *buffer;
    uint64_t first, page, last_key;
    unsigned in_page;
};

/* Fiber. Keys must not fall. Of equal ones it takes the first. */
void run_write(struct run_writer *writer, struct hint hint);
/* Fiber. Writes the rest, unless err is set. Returns that. */
int run_finish(struct run_writer *writer);
