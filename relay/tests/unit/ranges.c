/* Replicate's lock on ranges, under random claims and releases. */
#include "flow/ranges.h"
#include "check.h"
#include "core/util.h"

#define CLAIMS 24

static struct range_lock lock;
static struct holder {
    struct range_claim claim;
    unsigned turn; /* 0 if it has made no claim. */
    bool holds;
} holders[CLAIMS];
static unsigned turns;
static bool is_in_callback;

static bool must_wait(const struct holder *holder)
{
    const struct range_claim *a = &holder->claim;

    for (const struct holder *at = holders; at < holders + CLAIMS; at++) {
        const struct range_claim *b = &at->claim;

        if (at->turn && at->turn < holder->turn &&
            (!a->is_shared || !b->is_shared) &&
            MAX(a->offset, b->offset) <
                MIN(a->offset + a->length, b->offset + b->length))
            return true;
    }
    return false;
}

static void act(void);

static void granted(struct range_claim *claim)
{
    struct holder *holder = CONTAINER(claim, struct holder, claim);

    CHECK(!is_in_callback && holder->turn && !holder->holds);
    CHECK(!must_wait(holder));
    holder->holds = is_in_callback = true;
    if (random_below(2))
        act();
    is_in_callback = false;
}

static void act(void)
{
    struct holder *holder = &holders[random_below(CLAIMS)];

    if (holder->turn) {
        holder->turn = holder->holds = 0;
        range_release(&lock, &holder->claim);
        return;
    }
    holder->turn = ++turns;
    holder->claim = (struct range_claim){random_below(40), 1 + random_below(8),
                                         random_below(2), .granted = granted};
    range_acquire(&lock, &holder->claim);
}

int main(void)
{
    range_lock_init(&lock);
    for (int step = 0; step < 50000; step++) {
        act();
        for (const struct holder *at = holders; at < holders + CLAIMS; at++)
            CHECK(!at->turn || at->holds == !must_wait(at));
    }
}
