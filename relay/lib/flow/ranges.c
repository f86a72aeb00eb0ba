#include "ranges.h"

void range_lock_init(struct range_lock *lock)
{
    *lock = (struct range_lock){0};
    TAILQ_INIT(&lock->claims);
    TAILQ_INIT(&lock->ready);
}

static bool conflict(const struct range_claim *a, const struct range_claim *b)
{
    return !(a->is_shared && b->is_shared) &&
           a->offset < b->offset + b->length &&
           b->offset < a->offset + a->length;
}

static void grant_ready(struct range_lock *lock)
{
    struct range_claim *claim;

    if (lock->is_granting)
        return;
    lock->is_granting = true;
    while ((claim = TAILQ_FIRST(&lock->ready))) {
        TAILQ_REMOVE(&lock->ready, claim, ready_link);
        claim->is_granted = true;
        claim->granted(claim);
    }
    lock->is_granting = false;
}

void range_acquire(struct range_lock *lock, struct range_claim *claim)
{
    const struct range_claim *earlier;

    claim->blockers = 0;
    claim->is_granted = false;
    lock->exclusive += !claim->is_shared;
    if (lock->exclusive)
        TAILQ_FOREACH(earlier, &lock->claims, link)
            claim->blockers += conflict(earlier, claim);
    TAILQ_INSERT_TAIL(&lock->claims, claim, link);
    if (claim->blockers)
        lock->blocked++;
    else
        TAILQ_INSERT_TAIL(&lock->ready, claim, ready_link);
    grant_ready(lock);
}

void range_release(struct range_lock *lock, struct range_claim *claim)
{
    if (claim->blockers)
        lock->blocked--;
    else if (!claim->is_granted)
        TAILQ_REMOVE(&lock->ready, claim, ready_link);
    for (struct range_claim *later = TAILQ_NEXT(claim, link);
         later && lock->blocked; later = TAILQ_NEXT(later, link)) {
        if (conflict(claim, later) && --later->blockers == 0) {
            lock->blocked--;
            TAILQ_INSERT_TAIL(&lock->ready, later, ready_link);
        }
    }
    TAILQ_REMOVE(&lock->claims, claim, link);
    lock->exclusive -= !claim->is_shared;
    claim->is_granted = false;
    grant_ready(lock);
}
