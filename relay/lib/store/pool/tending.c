#include "tending.h"

#include "backlog.h"
#include "lease.h"
#include "member.h"
#include "roster.h"
#include "survey.h"

static bool is_same_claim(struct claim a, struct claim b)
{
    return a.term == b.term && a.nonce == b.nonce;
}

static bool is_rival(const struct pool *pool, struct claim claim)
{
    return claim.term && claim.term >= pool->claim.term &&
           !is_same_claim(claim, pool->claim);
}

/* The start of a plain disk keeps the relay's marker until a format ends. */
static bool withholds_label(const struct member *member)
{
    return !member->is_leg && !member->pool->claim.term;
}

bool tending_is_claimed(const struct member *member)
{
    return withholds_label(member) ||
           is_same_claim(member->label.claim, member->pool->claim);
}

/* ---- Those that have no seat ---- */

static void survey(struct member *member)
{
    survey_member(member);
}

static void check_blank(struct member *member)
{
    int is_blank = member->survey.is_empty &&
                   (member->was_wiped ? 1 : survey_is_blank(member) > 0);

    if (member->standing != STANDING_STRANGER)
        return;
    if (!is_blank)
        member_explain(member,
                       "it holds %s; the rebuild command overwrites that",
                       member->survey.is_later_format ? "a later format"
                       : member->survey.has_badge     ? "part of another store"
                                                  : "other data, or no label");
    member_unseat(member, is_blank ? STANDING_CANDIDATE : STANDING_REFUSED);
}

/* It is labelled before any superblock lists it. If the relay ends in between,
 * the label shows that the next may overwrite it. */
static void join(struct member *member)
{
    struct pool *pool = member->pool;
    struct label found, label = {.claim = pool->claim};
    int err = survey_label(member, &found);

    if (member->standing != STANDING_CANDIDATE)
        return;
    /* Two legs may lead to one LUN, which has just joined by the other. */
    if (err == 0 && !badge_is_same(&found.badge, &member->survey.label.badge)) {
        member_resurvey(member, "its label has changed");
        return;
    }
    memcpy(label.badge.store, pool->shape.id, POOL_ID_SIZE);
    while (!label.badge.member)
        fill_at_random(&label.badge.member, sizeof label.badge.member);
    err = survey_write_label(member, &label);
    if (member->standing != STANDING_CANDIDATE)
        return;
    if (err < 0)
        member_fail(member, "to write", err);
    else
        member->standing = STANDING_JOINING;
}

/* ---- Claims ---- */

/* An opener that died may have left its claim on a few members. If enough of
 * the others still show ours, no claim has a quorum, and it can be undone. */
static bool outlasts_rival(struct member *member)
{
    struct pool *pool = member->pool;
    slot_set taken = 0;

    member->rival_at = member->rival_at ?: storm_now();
    if (pool->confirmed_at > member->rival_at)
        return true;
    EACH_SLOT(slot, pool->readable & ~pool->live) {
        if (pool->seats[slot].holder->rival_at)
            taken |= SLOT_BIT(slot);
    }
    if (pool_is_quorum(pool, taken))
        lease_fence(member);
    member_explain(member, "another relay has claimed it");
    member->failed_at = storm_now();
    member->retry_at = storm_now() + HEARTBEAT_MS;
    return false;
}

/* Makes its label show this relay's claim. Returns whether it does. */
static bool stake_claim(struct member *member)
{
    struct pool *pool = member->pool;
    struct label found, label = {member->label.badge, pool->claim, 0};
    uint64_t epoch = member->epoch;

    if (withholds_label(member))
        return true;

    int err = survey_label(member, &found);
    if (member->epoch != epoch || !pool->is_running)
        return false;
    if (err < 0 ? member->survey.has_label
                : !badge_is_same(&found.badge, &label.badge)) {
        member_resurvey(member, "its label has changed");
        return false;
    }
    if (err == 0 && is_rival(pool, found.claim) && !outlasts_rival(member))
        return false;
    member->rival_at = 0;
    if (err == 0 && is_same_claim(found.claim, label.claim)) {
        member->label = label;
        return true;
    }
    err = survey_write_label(member, &label);
    if (err < 0 && member->epoch == epoch)
        member_demote(member, "to write", err);
    return err == 0;
}

static void admit(struct member *member)
{
    struct pool *pool = member->pool;
    struct seat *seat = &pool->seats[member->slot];

    if (stake_claim(member) && backlog_resend(seat) == 0)
        member_go_live(member);
    else if (!pool->term && !pool->was_clean && pool->shape.parity)
        seat_doubt(seat); /* What the last relay wrote is in no backlog. */
}

static void relabel(struct member *member)
{
    stake_claim(member);
}

/* Returns whether it is still live, and this relay's. */
static bool check_claim(struct member *member)
{
    struct pool *pool = member->pool;
    uint64_t epoch = member->epoch, asked_at = storm_now();
    struct label found = member->label;
    int err = withholds_label(member) ? 0 : survey_label(member, &found);

    if (member->epoch != epoch || !pool->is_running)
        return false;

    bool is_same = !err && badge_is_same(&found.badge, &member->label.badge);
    if (is_same && is_same_claim(found.claim, member->label.claim)) {
        lease_renew(member, asked_at);
        return !*pool->fenced;
    }
    if (is_same && is_rival(pool, found.claim)) {
        lease_fence(member);
    } else {
        member_resurvey(member, err == -EIO ? "its label cannot be read"
                                            : "its label has changed");
        member->was_wiped = err == -ENODATA;
    }
    return false;
}

/* ---- Live members ---- */

static void heartbeat(struct member *member)
{
    check_claim(member);
}

/* The worse copy goes first, so that a torn write leaves the better. */
static void write_superblock(struct member *member)
{
    struct pool *pool = member->pool;
    uint64_t epoch = member->epoch;

    if (!check_claim(member))
        return;

    struct stamp stamp = pool->table.stamp;
    size_t length = pool->published_length;
    uint8_t *bytes = memcpy(storm_allocate(length), pool->published, length);
    int err = 0;

    super_address(bytes, member->label.badge.member);
    for (unsigned i = 0; i < SUPER_COPIES && !err; i++) {
        err = member_do(member, STORM_WRITE, SUPER_OFFSET(member->worse_copy),
                        length, bytes);
        member->worse_copy ^= !err;
    }
    free(bytes);
    if (member->epoch != epoch)
        return;
    if (err < 0)
        member_demote(member, "to write", err);
    else
        member->stamp = pool->table.entries[member->slot].stamp = stamp;
}

/* ---- Choosing the step ---- */

typedef void step_fn(struct member *member);

static step_fn *next_for_candidate(struct member *member)
{
    struct pool *pool = member->pool;

    if (roster_vacancy(member, pool->is_claimed ? pool->live
                                                : pool->readable) == NO_SLOT ||
        !pool->is_claimed || pool->table.is_clean || pool->joiner)
        return NULL;
    /* It may have been given other data while it waited. */
    if (storm_now() >= member->retry_at)
        return survey;
    pool->joiner = member;
    return join;
}

static step_fn *next_for_live(struct member *member)
{
    struct pool *pool = member->pool;

    if (!tending_is_claimed(member))
        return member_has_rested(member) ? relabel : NULL;
    if (pool->published && stamp_is_before(member->stamp, pool->table.stamp))
        return write_superblock;
    return lease_wants_heartbeat(member) ? heartbeat : NULL;
}

/* One that takes no writes still keeps the lease up, for the sake of reads. */
static step_fn *next_for_readable(struct member *member)
{
    if (!member->pool->claim.nonce)
        return NULL;
    if (member_has_rested(member))
        return admit;
    return member->pool->term && tending_is_claimed(member) &&
                   !member->rival_at && lease_wants_heartbeat(member)
               ? heartbeat
               : NULL;
}

static step_fn *next_step(struct member *member)
{
    switch (member->standing) {
    case STANDING_AWAY:
    case STANDING_REFUSED:
        return member_has_rested(member) ? survey : NULL;
    case STANDING_STRANGER:
        return check_blank;
    case STANDING_CANDIDATE:
        return next_for_candidate(member);
    case STANDING_READABLE:
        return next_for_readable(member);
    case STANDING_LIVE:
        return next_for_live(member);
    default:
        return NULL;
    }
}

static bool takes_steps(const struct pool *pool)
{
    return pool->is_running && !pool->is_erasing && !*pool->fenced;
}

static void take_step(void *context)
{
    struct member *member = context;
    struct pool *pool = member->pool;

    if (member->epoch == member->step_epoch && takes_steps(pool))
        member->step(member);
    member->step = NULL;
    pool->fibers--;
    pool_wake(pool);
}

void tending_advance(struct pool *pool)
{
    EACH_MEMBER(member, pool) {
        if (member->standing == STANDING_SURVEYED && pool->has_table)
            roster_place(member);
    }
    EACH_MEMBER(member, pool) {
        if (member->step || !member_is_connected(member) ||
            !takes_steps(pool) || !(member->step = next_step(member)))
            continue;
        member->step_epoch = member->epoch;
        pool->fibers++;
        fiber_start(take_step, member);
    }
}
