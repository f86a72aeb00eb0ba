/* Writes, and asynchronous reads, from their start to their result. */
#pragma once

#include "writes.h"

#define TRANSFER_SLOTS 1024

/* What a result is matched by. Several transfers may have the same. */
struct ticket {
    uint64_t owner; /* A system call's frame, or a queue. */
    uint64_t tag;
};

struct transfer {
    struct ticket ticket;
    uint64_t deadline;
    struct write write; /* A read uses only its request and its process. */
};

struct transfers {
    struct transfer open[TRANSFER_SLOTS];
    size_t count, victim;
    bool has_untold; /* Some write is not wholly foretold. */
    bool is_pressed; /* One of those goes to the disk as soon as it can. */
};

/* For a result that will never be seen: a write is taken to have succeeded. */
#define RESULT_UNKNOWN INT64_MIN

/* For the running thread. Returns whether it is watched. */
bool transfers_start(struct tap *tap, uint64_t task, struct ticket ticket,
                     const struct request *request);
/* In the address space in which it started. It need not exist. */
void transfers_finish(struct tap *tap, struct ticket ticket, int64_t result);
bool transfers_any(const struct tap *tap, uint64_t owner);

void transfers_advance(struct tap *tap);
/* Forgets those whose thread was killed, or whose result nobody collects. */
void transfers_expire(struct tap *tap, uint64_t now);
