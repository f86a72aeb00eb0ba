#include "audit.h"

#include <inttypes.h>
#include <string.h>

#include "faults.h"
#include "harm.h"
#include "tenant.h"

#define HEALING_SECONDS 120
/* For the list of versions, and for dedup's index. */
#define OWN_BLOCKS (site.has_dedup ? 48 : 4)

void audit_contents(void)
{
    for (unsigned i = 0; i < version_count; i++) {
        struct version *version = versions[i];
        unsigned windows = windows_within(version->size);

        /* One at a time, so that one buffer serves. */
        while (version_is_usable(version) && windows-- > 0) {
            tenant_send(version, STORM_READ, window_offset(windows),
                        WINDOW_BLOCKS * site.block_size);
            tenant_finish();
        }
    }
}

/* ---- The check ---- */

static void lost(void *context, const struct store_loss *loss)
{
    violation("check", "%s of \"%s\" is lost, at %" PRIu64,
              loss->is_map ? "the map" : "data", loss->version, loss->offset);
}

static struct store_findings findings;

static void check(void *store)
{
    struct storm_error error;

    if (store_check(store, &findings, lost, NULL, &error) < 0)
        violation("check", "%s", error.message);
}

static void check_store(struct store *store, bool is_healed)
{
    site_call(check, store);
    if (findings.lost_blocks || findings.stray_blocks ||
        (is_healed && findings.damaged_blocks))
        violation("check",
                  "blocks: %" PRIu64 " lost, %" PRIu64 " stray, %" PRIu64
                  " damaged",
                  findings.lost_blocks, findings.stray_blocks,
                  findings.damaged_blocks);
}

void audit_check(bool is_healed)
{
    TRACE("the store is checked");
    check_store(site.store, is_healed);
    if (site.base != site.store)
        check_store(site.base, is_healed);
    if (is_healed)
        TALLY("clean checks");
}

/* ---- Healing ---- */

static bool is_whole(void)
{
    site_survey();
    EACH_MEMBER(member)
        if (member->is_retiring ? !member->is_retired : !member->is_sound)
            return false;
    return site_has_term();
}

/* One whose label is gone is left alone until it is named. */
static void admit_spoilt(void)
{
    struct member_status status;
    struct storm_error ignored;
    struct pool *pool = store_pool(site.base);

    turn_begin(&site.relay->process);
    EACH_MEMBER(member)
        for (size_t i = 0; member->is_spoilt && pool_member(pool, i, &status);
             i++)
            if (!strcmp(status.name, member->storage->name) &&
                status.state == MEMBER_FAILED && status.is_connected)
                pool_rebuild(pool, member->storage->name, &ignored);
    turn_end();
}

static void await_wholeness(void)
{
    uint64_t began = world_now();

    for (uint64_t pause = 1 * MS; !is_whole();
         pause = MIN(2 * pause, SECONDS)) {
        if (world_now() - began > HEALING_SECONDS * SECONDS)
            violation("heal", "a member never became in-sync, or retired");
        if (!site_is_serving())
            violation("heal", "the relay ended: %s",
                      site.relay->outcome.message);
        admit_spoilt();
        run_for(pause);
    }
}

static uint64_t ticket;

static bool is_verified(void)
{
    return site_status(site.base).verified >= ticket;
}

static void verify(void *context)
{
    struct storm_error error;

    if (store_verify(site.base, &ticket, &error) < 0)
        violation("heal", "it cannot verify: %s", error.message);
}

static void collect(void *store)
{
    struct storm_error error;

    if (store_collect(store, &error) < 0)
        violation("heal", "it cannot collect: %s", error.message);
}

void audit_heal(void)
{
    bool was_spoilt = false;

    TRACE("the store is healed");
    EACH_MEMBER(member) {
        if (!member->is_written_off)
            cure(member->storage);
        was_spoilt |= member->is_spoilt;
    }
    /* One that could only read is started again, once the members are back. */
    if (!site_has_term() && !run_until(site_has_term, 3 * SECONDS)) {
        site_stop();
        site_open();
    }
    await_wholeness();
    if (!was_spoilt)
        return;

    /* Nothing else would find silent damage. The checkpoint renews the rest. */
    site_call(verify, NULL);
    if (!run_until(is_verified, HEALING_SECONDS * SECONDS))
        violation("heal", "the verification never ended");
    site_call(collect, site.base);
    run_for(SECONDS);
    await_wholeness();
    EACH_MEMBER(member)
        member->is_spoilt = false;
}

/* ---- Proofs ---- */

void audit_redundancy(void)
{
    site_kill();
    site_remove_retired();
    for (unsigned i = harm_allowance(); i > 0; i--)
        harm_afflict(any_sound_member(), DOWN, FOR_GOOD);
    site_open();
    audit_contents();
}

void audit_emptying(void)
{
    while (version_count > 1) {
        order_deletion();
        tenant_finish();
    }
    tenant_send(versions[0], STORM_DISCARD, 0, site.size);
    tenant_finish();
    site_call(collect, site.store);
    site_call(collect, site.store);

    struct store_status status = site_status(site.store);
    if (status.mapped || status.used > OWN_BLOCKS * site.block_size)
        violation("room", "with no data, it maps %" PRIu64 " and uses %" PRIu64,
                  status.mapped, status.used);

    unsigned refusals = tenant_refusals();
    tenant_send(versions[0], STORM_WRITE, 0, WINDOW_BLOCKS * site.block_size);
    tenant_finish();
    if (tenant_refusals() != refusals)
        violation("room", "an empty store has no room");
}

void audit_ruin(void)
{
    site.writing = NULL;
    site.is_stormy = true;
    harm_some(between(site.parity + 1, site.count));
    if (site_try_open()) {
        TALLY("stores read with more damage than parity");
        audit_contents();
    }
}

static void check_blank(const struct storage *storage)
{
    for (size_t i = 0; i < storage->size / SECTOR; i++)
        if (!storage_is_blank(storage, i))
            violation("erase", "sector %zu of %s is left", i, storage->name);
}

void audit_erasure(void)
{
    EACH_MEMBER(member) {
        if (!site.is_being_erased && one_in(4))
            harm_write_off(member);
        else if (one_in(3))
            cure(member->storage);
    }
    site.is_being_erased = true;

    const struct storm_error *outcome = site_run("--erase");
    if (outcome->code)
        violation("erase", "%s", outcome->message);
    EACH_MEMBER(member)
        if (member->storage->ailment == WELL)
            check_blank(member->storage);
    TALLY("stores erased");
}
