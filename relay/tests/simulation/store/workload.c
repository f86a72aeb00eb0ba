#include "workload.h"

#include "audit.h"
#include "faults.h"
#include "harm.h"
#include "tenant.h"

static bool is_any_retiring(void)
{
    EACH_MEMBER(member)
        if (member->is_retiring)
            return true;
    return false;
}

/* Whether one more member may fail, and the store still take writes. */
static bool can_spare_a_member(void)
{
    return !is_any_retiring() && harm_allowance() &&
           site.count - site_survey() > site_quorum();
}

static void restart(void)
{
    if (one_in(2))
        site_stop();
    else
        site_kill();
    site_remove_retired();
    site_open();
}

/* ---- Episodes ---- */

static void rest(void)
{
    tenant_finish();
    run_for(spread(100 * MS, 5 * SECONDS));
}

static void fill(void)
{
    struct version *volume = versions[0];

    for (unsigned i = 0; i < windows_within(volume->size); i++)
        tenant_send(volume, STORM_WRITE, window_offset(i),
                    WINDOW_BLOCKS * site.block_size);
    tenant_finish();
    order_snapshot();
}

static void lose_member_awhile(void)
{
    static const enum ailment ailments[] = {DOWN, POWERLESS, HUNG, PARTITIONED};

    if (can_spare_a_member())
        harm_afflict(any_sound_member(), ailments[below(COUNT(ailments))],
                     spread(100 * MS, 10 * SECONDS));
}

static void spoil_member(void)
{
    if (!can_spare_a_member())
        return;
    (one_in(2) ? harm_wipe : harm_corrupt)(any_sound_member());
    if (one_in(2))
        audit_heal();
}

static void rebuild_member(void)
{
    if (can_spare_a_member()) {
        harm_wipe(any_sound_member());
        audit_heal();
    }
}

static void add_member(void)
{
    if (!site.has_disperse || site.count == MAX_MEMBERS || site_survey())
        return;
    TALLY("members added");
    site_stop();
    site_remove_retired();
    site_add_member();
    site_open();
}

static void replace_member(void)
{
    if (!site.parity || site.is_tight || site.count == MAX_MEMBERS ||
        site_survey() || is_any_retiring())
        return;
    TALLY("members lost, and replaced by one of another name");
    site_stop();
    harm_write_off(any_sound_member());
    site_add_member();
    site_open();
}

static void retire_member(void)
{
    if (site.is_tight || site.count < site.parity + 3 || site_survey() ||
        is_any_retiring())
        return;
    TALLY("members told to retire");
    any_sound_member()->is_retiring = true;
    restart();
}

/* ---- From start to end ---- */

void workload_begin(void)
{
    site_init();
    versions_init();
    tenant_init();
    site.ready = versions_restart;

    const struct storm_error *outcome = site_run("--format");
    if (outcome->code)
        violation("open", "--format: %s", outcome->message);
    site.is_formatted = true;
    site_open();
    for (unsigned i = site.is_tight ? 2 : 0; i > 0; i--)
        fill();
}

void workload_episode(void)
{
    static const struct chance chances[] = {
        {6, order_snapshot}, {4, order_clone},        {4, order_rollback},
        {4, order_deletion}, {2, order_growth},       {1, fill},
        {3, rest},           {3, lose_member_awhile}, {3, spoil_member},
        {1, add_member},     {2, retire_member},      {2, replace_member},
        {2, restart},        {1, site_grow_members},  {4, order_collection},
    };

    tenant_allow(between(2, 10));
    for (unsigned i = between(1, 3); i > 0; i--) {
        run_steps(spread(1, 100), 100 * MS);
        do_any(chances, COUNT(chances));
    }
    tenant_finish();
}

void workload_tour(void)
{
    static void (*const stops[])(void) = {order_snapshot, order_clone,
                                          rebuild_member, order_collection};

    for (size_t i = 0; i < COUNT(stops); i++) {
        tenant_allow(between(5, 10));
        run_steps(spread(1, 100), 100 * MS);
        stops[i]();
        tenant_finish();
    }
}

void workload_end(void)
{
    tenant_finish();
    audit_heal();
    audit_contents();
    audit_check(true);

    struct store_counters counters = site_status(site.store).counters;
    if (counters.shared_blocks)
        TALLY("stores that shared equal blocks");
    if (counters.discarded_rows)
        TALLY("stores that gave room back to their members");
    bool is_emptied = site.is_tight || one_in(4);
    if (is_emptied)
        audit_emptying();
    site_stop();
    if (site.relay->outcome.code)
        violation("serve", "it stopped badly: %s", site.relay->outcome.message);
    site_remove_retired();
    if (!is_emptied)
        audit_ruin();
    else if (site.has_disperse)
        audit_erasure();
}
