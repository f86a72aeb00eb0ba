/* The guest's page cache. A page of it is what the protocol calls a chunk. */
#pragma once

#include "guest/kernel.h"

struct page {
    uint64_t index;   /* In the file. */
    uint64_t folio;   /* The kernel's record of it, and of its neighbours. */
    uint64_t content; /* Its address. */
};

enum page_state {
    PAGE_EMPTY, /* Perhaps it is being read. */
    PAGE_CLEAN,
    PAGE_DIRTY,
};

struct page_walk {
    uint64_t mapping;
    uint64_t first, end;
    bool only_dirty; /* Some that are not may be visited all the same. */
    void (*visit)(void *context, const struct page *page);
    void *context;
};

/* Visits the pages that are present, in order. */
void pages_walk(const struct kernel *kernel, const struct page_walk *walk);
/* All zeroes if it is not present, which makes it PAGE_EMPTY. */
struct page pages_find(const struct kernel *kernel, uint64_t mapping,
                       uint64_t index);
enum page_state page_state(const struct kernel *kernel,
                           const struct page *page);

/* Copies bytes of a file, if all of them are in the cache. */
bool pages_read(const struct kernel *kernel, uint64_t mapping, uint64_t offset,
                void *data, size_t length);
