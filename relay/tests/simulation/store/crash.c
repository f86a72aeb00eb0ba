#include "crash.h"

#include "audit.h"
#include "faults.h"
#include "harm.h"
#include "network.h"
#include "tenant.h"

static unsigned crashes_in;
/* In a branch: the write of the recovery at which it crashes again, or 0. */
static unsigned countdown;

static void count_what_is_under_way(void)
{
    if (site.has_dedup && site.has_disperse)
        TALLY("crashes of dedup above disperse");
    else if (site.has_dedup)
        TALLY("crashes of dedup");
    if (!site.is_formatted) {
        TALLY("crashes in a format");
        return;
    }
    if (!site_is_serving()) {
        if (site.is_being_erased)
            TALLY("crashes in an erasure");
        else if (site.relay->guest)
            TALLY("crashes in a clean stop");
        else
            TALLY("crashes in an opening");
        return;
    }

    struct store_status status = site_status(site.base);
    if (site_status(site.store).counters.shared_blocks)
        TALLY("crashes of a store that shares blocks");
    if (version_count > 1)
        TALLY("crashes of a store with snapshots or clones");
    if (status.is_checkpointing)
        TALLY("crashes in a checkpoint");
    if (status.is_collecting)
        TALLY("crashes in a collection");
    if (status.is_moving)
        TALLY("crashes in a relocation");
    if (status.is_scrubbing)
        TALLY("crashes in a scrub");
    if (status.is_full)
        TALLY("crashes of a full store");
    EACH_MEMBER(member) {
        if (member->is_retiring && !member->is_retired)
            TALLY("crashes while a member retires");
        if (member->is_spoilt && status.is_moving)
            TALLY("crashes in a rebuild or repair");
        if (member->storage->ailment != WELL)
            TALLY("crashes while a member is away");
    }
}

static void count_what_recovery_did(void)
{
    struct store_counters counters = site_status(site.store).counters;

    if (counters.replayed_records)
        TALLY("recoveries that replayed the journal");
    if (counters.torn_blocks)
        TALLY("recoveries that left out torn blocks");
    if (pool_counters(store_pool(site.base))->reconstructed_blocks)
        TALLY("recoveries that needed parity");
    if (!site_has_term())
        TALLY("recoveries with too few members to write");
}

/* Unless the first one came to its end, a format can be run again. */
static void format_again(void)
{
    site_run("--format");
    site.is_formatted = true;
}

static void check_offline(void)
{
    const struct storm_error *outcome = site_run("--check");

    TALLY("offline checks of a crashed store");
    if (outcome->code)
        violation("check", "--check: %s", outcome->message);
}

/* Those that were away are back, and any others are away for a while. The relay
 * may refuse to start, or fail reads, but must not settle for older data. */
static void start_with_other_members(void)
{
    EACH_MEMBER(member)
        if (member->is_spoilt || member->is_written_off)
            return;
    TALLY("recoveries that began with other members away");
    EACH_MEMBER(member)
        cure(member->storage);
    for (unsigned i = between(1, site.parity + 1); i > 0; i--)
        harm_afflict(site.members[below(site.count)], DOWN, FOR_GOOD);
    site.is_stormy = true;
    if (site_try_open())
        audit_contents();
    site_kill();
    site.is_stormy = false;
    EACH_MEMBER(member)
        cure(member->storage);
}

static void recover(void)
{
    if (!site.is_formatted)
        format_again();
    else if (site_survey() == 0 && one_in(8))
        check_offline();
    site_open();
    audit_contents();
    count_what_recovery_did();

    if (site_has_term() && one_in(4)) {
        TALLY("recoveries that took more writes before they were healed");
        tenant_allow(between(2, 10));
        tenant_finish();
    }
    if (site_survey() > 0 && one_in(4))
        audit_check(false);
    audit_heal();
    audit_check(true);
    countdown = 0;
    if (site.parity && one_in(4)) {
        TALLY("recoveries after which other members were lost");
        audit_redundancy();
    }
}

static _Noreturn void crash(bool has_power);

static void count_down(void)
{
    if (countdown && --countdown == 0) {
        TALLY("second crashes, during recovery");
        crash(one_in(2));
    }
}

static void crash(bool has_power)
{
    TRACE("---- the relay dies%s", has_power ? "" : ", and the power fails");
    count_what_is_under_way();
    site.writing = count_down;
    countdown = one_in(3) ? spread(1, 16 * site.count) : 0;
    tenant_allow(0);
    site_kill();

    bool is_total = !one_in(4);
    unsigned limit = one_in(4) ? 1 : site.parity;
    EACH_MEMBER(member) {
        if (!has_power && (is_total || one_in(2)))
            harm_cut_power(member);
        else if (one_in(4) && network_tear(member->storage))
            TALLY("deaths of the relay that tore a write");
        if (site.is_stormy)
            cure(member->storage);
        /* That takes up the write at which the world branched. */
        network_resume(member->storage);
    }
    site.is_stormy = false;
    if (site.is_formatted && !site.is_being_erased) {
        if (!one_in(3))
            harm_some(MIN(harm_allowance(), limit));
        else if (site.parity && one_in(2))
            start_with_other_members();
    }
    /* A member that is slow to answer the opener would be one fault more. */
    EACH_MEMBER(member)
        if (member->is_spoilt || member->is_written_off)
            network_hurry();
    if (site.is_being_erased)
        audit_erasure();
    else
        recover();
    TALLY("crashes survived");
    branch_end();
}

static void kill_relay(void)
{
    crash(true);
}

static void cut_power(void)
{
    crash(false);
}

/* Few writes come at such times, so each is the more likely to be chosen. */
static bool is_rare_moment(void)
{
    if (!site_is_serving())
        return site.is_being_erased;

    struct store_status status = site_status(site.base);
    return status.is_collecting || status.is_scrubbing || status.is_full;
}

static void consider(void)
{
    unsigned odds = is_rare_moment()     ? howmany(crashes_in, 20)
                    : !orders_are_done() ? howmany(crashes_in, 3)
                                         : crashes_in;

    TALLY("writes to members");
    if (site.old_relay || !one_in(odds))
        return;
    TALLY("writes at which it crashed in both ways");
    branch(kill_relay);
    branch(cut_power);
}

void crash_at_writes(unsigned odds)
{
    crashes_in = odds;
    site.writing = consider;
}
