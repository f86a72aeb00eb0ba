/* A lock on ranges of bytes. Claims that conflict are granted in the order in
 * which they were made, so that none starves. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct range_claim {
    uint64_t offset, length;
    bool is_shared; /* With other shared claims. */
    void (*granted)(struct range_claim *claim);

    /* The rest is the lock's. */
    unsigned blockers; /* Earlier claims that conflict with it. */
    bool is_granted;
    TAILQ_ENTRY(range_claim) link, ready_link;
};

struct range_lock {
    TAILQ_HEAD(, range_claim) claims; /* Oldest first. */
    TAILQ_HEAD(, range_claim) ready;  /* Unblocked, and yet to be told. */
    unsigned exclusive, blocked;      /* How many claims are. */
    bool is_granting;
};

void range_lock_init(struct range_lock *lock);
/* Either of these may call granted, but never from within another granted. */
void range_acquire(struct range_lock *lock, struct range_claim *claim);
/* Also withdraws a claim that has not been granted. */
void range_release(struct range_lock *lock, struct range_claim *claim);
