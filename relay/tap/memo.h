/* Remembers what has been said or seen lately, so that it need not be again. It
 * may forget at any time, and forgets all when another relay connects. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MEMO_SLOTS (1 << 19)

struct memo {
    uint32_t slots[MEMO_SLOTS];
};

enum topic {
    MEMO_CONTENT,    /* Of a page of a file: its checksum, when written. */
    MEMO_ARRIVAL,    /* Of a page of a file: where it was, when read. */
    MEMO_TRUNCATED,  /* See file_was_truncated. */
    MEMO_SUM_READ,   /* See sum_was_read. */
    MEMO_BYTES_READ, /* Of a thread: how much it has asked of disks. */
};

struct fact {
    enum topic topic;
    uint64_t subject, value;
    uint64_t page; /* Neighbours are kept together, which is much quicker. */
};

/* These two are asked at every write. So only the last few thousand are kept,
 * where the host's caches can hold them. */
static inline struct fact sum_was_read(uint64_t sum)
{
    return (struct fact){MEMO_SUM_READ, .value = sum, .page = sum % 4096};
}

static inline struct fact file_was_truncated(uint64_t file)
{
    return (struct fact){MEMO_TRUNCATED, .value = file, .page = file % 2047};
}

struct tap;

bool memo_has(const struct tap *tap, struct fact fact);
/* Returns whether it is news. It replaces what was known of the subject. */
bool memo_add(struct tap *tap, struct fact fact);
