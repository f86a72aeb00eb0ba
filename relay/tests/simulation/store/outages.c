/* A longer workload, with storms in which any number of members fail, with
 * rival relays, and with a crash now and then. */
#include "audit.h"
#include "crash.h"
#include "faults.h"
#include "harm.h"
#include "network.h"
#include "tenant.h"
#include "workload.h"

#define CRASHES_IN 400

static struct member *any_member(void)
{
    return site.members[below(site.count)];
}

/* ---- Storms ---- */

static void afflict_one(void)
{
    harm_afflict(any_member(), any_ailment(), spread(10 * MS, 20 * SECONDS));
}

static void break_connection(void)
{
    network_break(any_member()->storage);
}

static void cut_all_power(void)
{
    TALLY("power cuts of all members under a running relay");
    EACH_MEMBER(member) {
        harm_cut_power(member);
        harm_afflict(member, DOWN, spread(1 * MS, 5 * SECONDS));
    }
}

static void replace_relay(void)
{
    TALLY("relays started in a storm");
    if (one_in(3))
        site_stop();
    else
        site_kill();
    site_start(NULL);
}

static void storm(void)
{
    static const struct chance chances[] = {
        {8, afflict_one},    {2, break_connection}, {2, cut_all_power},
        {2, replace_relay},  {2, tenant_abort},     {1, order_snapshot},
        {1, order_rollback}, {1, order_deletion},
    };

    audit_heal();
    TRACE("---- a storm begins");
    site.is_stormy = true;
    for (unsigned i = between(1, 8); i > 0; i--) {
        tenant_allow(between(4, 30));
        run_steps(spread(1, 300), 10 * SECONDS);
        do_any(chances, COUNT(chances));
    }
    run_for(spread(10 * MS, 20 * SECONDS));

    TRACE("---- the storm ends");
    tenant_allow(0);
    EACH_MEMBER(member)
        cure(member->storage);
    /* For the legs to connect, and for what was slow to end. */
    run_for(8 * SECONDS);
    if (!site_is_serving()) {
        site_kill();
        site_open();
    }
    tenant_finish();
    site.is_stormy = false;
    if (pool_counters(store_pool(site.base))->resent_writes)
        TALLY("storms after which writes were sent again");
    audit_heal();
    audit_contents();
    audit_check(true);
}

/* ---- A rival ---- */

static void shun(const struct process *process)
{
    EACH_MEMBER(member)
        member->storage->shunned = process;
    if (process)
        network_sever(process);
}

/* The old relay is alive, and either still connected or cut off for a time. */
static void take_over(void)
{
    audit_heal();
    TRACE("---- a second relay starts");
    TALLY("stores taken from a relay that was still alive");
    site.old_relay = site.relay;
    site.is_stormy = true;
    tenant_allow(between(10, 60));
    run_steps(spread(1, 100), 1 * SECONDS);
    if (one_in(2))
        shun(&site.old_relay->process);
    site_open();
    site.is_stormy = false;
    for (unsigned i = 0; i < 6; i++) {
        tenant_tempt(site.old_relay);
        run_for(spread(1 * MS, 2 * SECONDS));
        if (one_in(2))
            shun(NULL);
    }
    instance_kill(site.old_relay);
    site.old_relay = NULL;
    tenant_finish();
    audit_contents();
}

void run_schedule(void)
{
    static const struct chance chances[] = {
        {12, workload_episode}, {3, storm}, {1, take_over}};

    crash_at_writes(CRASHES_IN);
    workload_begin();
    for (unsigned i = between(4, 14); i > 0; i--)
        do_any(chances, COUNT(chances));
    workload_end();
    TALLY("schedules of outages that ran to their end");
}
