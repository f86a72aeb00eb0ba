#include "passive/passive.h"

#include <errno.h>
#include <string.h>

#define POLL_MS 2

/* ---- Waiting for the leg ---- */

static bool has_drained(const struct passive *passive)
{
    return passive->stopped && TAILQ_EMPTY(&passive->passages);
}

static void poll_leg(struct timer *timer)
{
    struct passive *passive = CONTAINER(timer, struct passive, poll);
    bool is_ready = passive->leg->state == LEG_READY;
    bool is_awaited = has_drained(passive);
    const struct initiator *own = &passive->leg->initiator;
    struct passage *passage, *next;

    for (passage = TAILQ_FIRST(&passive->passages); passage; passage = next) {
        next = TAILQ_NEXT(passage, link);
        if (passage->state != PASSAGE_WAITING)
            continue;
        is_awaited = true;
        /* The leg vouches only for the place where it is now. */
        if (is_ready && memcmp(&passage->dialled, &own->peer, own->peer_length))
            passage_close(passage, "the volume is at another address");
        else if (is_ready)
            passage_open(passage);
    }
    if (!is_ready && is_awaited)
        timer_start(timer, POLL_MS);
    else if (has_drained(passive))
        passive->stopped(passive->stopped_context);
}

static void consult_leg(struct passive *passive)
{
    leg_rescan(passive->leg);
    timer_start(&passive->poll, POLL_MS);
}

static void close_all(void *context)
{
    struct passive *passive = context;

    while (!TAILQ_EMPTY(&passive->passages))
        passage_close(TAILQ_FIRST(&passive->passages),
                      "a different volume is at the storage's address");
}

/* ---- Connections ---- */

static bool is_same_port(const struct negotiation *a,
                         const struct negotiation *b)
{
    return !strcasecmp(a->initiator, b->initiator) &&
           !memcmp(a->isid, b->isid, ISCSI_ISID_SIZE);
}

int passive_admit(struct passive *passive, struct passage *passage,
                  struct storm_error *error)
{
    struct passage *other, *next;
    unsigned sessions = 0;

    for (other = TAILQ_FIRST(&passive->passages); other; other = next) {
        next = TAILQ_NEXT(other, link);
        if (!passage_has_session(other))
            continue;
        if (is_same_port(&other->negotiation, &passage->negotiation))
            passage_close(other, "the initiator logged in again");
        else
            sessions++;
    }
    if (sessions >= TARGET_MAX_SESSIONS)
        return storm_fail(error, EBUSY, "the relay has %d sessions already",
                          TARGET_MAX_SESSIONS);
    consult_leg(passive);
    return 0;
}

void passive_forget(struct passive *passive, struct passage *passage)
{
    TAILQ_REMOVE(&passive->passages, passage, link);
    if (has_drained(passive))
        consult_leg(passive);
}

/* The oldest goes, so that idle connections cannot lock an initiator out. */
static void make_room_for_visitor(struct passive *passive)
{
    struct passage *passage, *oldest = NULL;
    unsigned count = 0;

    TAILQ_FOREACH(passage, &passive->passages, link)
        if (!passage_has_session(passage) && count++ == 0)
            oldest = passage;
    if (count >= TARGET_MAX_VISITORS)
        passage_close(oldest, "too many connections");
}

void passive_accept(struct passive *passive, int socket)
{
    make_room_for_visitor(passive);
    passage_accept(passive, socket);
}

/* ---- The whole ---- */

void passive_init(struct passive *passive)
{
    TAILQ_INIT(&passive->passages);
    passive->poll.expired = poll_leg;
    passive->leg->misled = close_all;
    passive->leg->misled_context = passive;
    /* With no account to give, nobody gets a session of the target's own. */
    passive->target->accounts.required = true;
}

int passive_check(const struct passive *passive, struct storm_error *error)
{
    const struct stack *stack = passive->export.stack;

    for (size_t i = stack->count; i-- > 0;) {
        const struct storm_stage *stage = &stack->stages[i];
        const struct storm_geometry *above = &stage->disk.geometry;
        const struct storm_geometry *below = &stage->below->geometry;

        if (above->size != below->size ||
            above->block_size != below->block_size ||
            (above->flags ^ below->flags) & STORM_READ_ONLY)
            return storm_fail(error, EINVAL,
                              "%s cannot run in passive mode: it changes the "
                              "disk's size, block size or write protection",
                              stage->service.name);
    }
    return 0;
}

void passive_stop(struct passive *passive, storm_callback_fn *done,
                  void *context)
{
    struct passage *passage, *next;

    passive->stopped = done;
    passive->stopped_context = context;
    if (has_drained(passive))
        consult_leg(passive);
    for (passage = TAILQ_FIRST(&passive->passages); passage; passage = next) {
        next = TAILQ_NEXT(passage, link);
        passage_drain(passage);
    }
}

void passive_raise_attention(struct passive *passive, enum sense sense)
{
    struct passage *passage;

    TAILQ_FOREACH(passage, &passive->passages, link)
        if (passage_has_session(passage))
            passage->traffic.attention = sense;
}
