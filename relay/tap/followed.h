/* Files whose pages come and change with no system call to show it: those that
 * are being read ahead, and those that are mapped. They are looked at from time
 * to time, and before a call that writes them out. */
#pragma once

#include "cached.h"

#define FOLLOWED_SLOTS 512

/* Where a file is in an address space. */
struct window {
    uint64_t space, address, length, offset;
};

struct followed_file {
    struct file file;
    char *path;
    /* Chunks that were on their way from the disk, and what they are for. */
    struct span awaited;
    uint8_t io_class, flags;
    uint64_t deadline;

    bool is_mapped, is_changeable;
    struct window window; /* The latest through which it can be changed. */
    uint64_t pages;       /* How many the cache had at the last look. */
};

struct followed {
    struct followed_file files[FOLLOWED_SLOTS];
    size_t count, victim;
    bool is_awaiting;
    uint64_t next_sweep;
};

void followed_await(struct tap *tap, const struct file *file,
                    struct label label, struct span span);
/* window is NULL unless stores through it reach the file. */
void followed_map(struct tap *tap, const struct file *file,
                  const struct window *window);

void followed_tick(struct tap *tap);
void followed_sync_all(struct tap *tap);
void followed_sync_file(struct tap *tap, uint64_t address);
/* In the running thread's address space. */
void followed_sync_memory(struct tap *tap, uint64_t address, uint64_t length);
void followed_free(struct followed *followed);
