/* A tap on a make-believe guest, and a relay that holds it to the protocol. */
#pragma once

#include "guest.h"
#include "tap/protocol.h"

#define UNHEARD (-1)

extern struct tap *tap;
extern uint64_t first_task;

/* Of what the relay has read since it was started, or told to forget. */
extern struct heard {
    bool is_partial;
    uint64_t messages, lost, copying;
    size_t sum_count, range_count;
    struct told {
        uint64_t sum;
        uint8_t type, io_class, flags;
    } sums[1 << 16];
    struct tap_range ranges[1 << 10];
    char path[TAP_MAX_PATH + 1]; /* The last. */
} heard;

/* Boots a guest with a tap that has these options too, and runs first_task. */
void rig_start(char **options, int count);
#define RIG_START(...)                                                         \
    rig_start((char *[]){NULL, __VA_ARGS__},                                   \
              COUNT(((char *[]){NULL, __VA_ARGS__})))
void rig_stop(void);

void relay_start(void);
void relay_stop(void);
/* Takes what has been sent. */
void relay_read(void);
/* Lets time pass first, so that all is sent. */
void settle(void);
void forget(void);

/* The latest word on a page as it is now, or NULL. */
const struct told *told_of(enum tap_type type, const uint8_t *page);
int class_told(enum tap_type type, const uint8_t *page);
size_t count_ranges(enum tap_type type);

void fill_randomly(uint8_t *data, size_t length);
/* Puts bytes in a file's pages, as the kernel does for a write. */
void store(uint64_t file, uint64_t offset, const void *data, size_t length);
/* The running task writes new bytes with pwrite. */
void write_some(uint64_t file, int descriptor, uint64_t offset, size_t length);
