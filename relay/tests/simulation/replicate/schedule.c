/* A schedule for replicate: a format, a few episodes, and a recovery. */
#include <inttypes.h>

#include "checks.h"
#include "guest.h"
#include "model.h"
#include "network.h"
#include "storm.h"

/* Longer than any back-off. */
#define HEALING_LIMIT (900 * SECONDS)
#define OPENING_LIMIT (60 * SECONDS)

/* Long enough to notice a store that hangs, and to record that. */
static uint64_t settling_time(void)
{
    return (2 * set.timeout + 3) * SECONDS;
}

static void end_relay(void)
{
    set_supervise(false);
    (one_in(2) ? instance_stop : instance_kill)(set.relay);
    run_until(set_has_ended, OPENING_LIMIT);
}

/* ---- Actions ---- */

/* Returns whether it succeeded, which it must unless it is disturbed. */
static bool act(const char *action, const char *argument, bool is_disturbed)
{
    const struct instance *relay = set_start(action, argument);

    if (is_disturbed) {
        run_steps(spread(20, 600), 1 * SECONDS);
        instance_kill(set.relay);
    } else if (!run_until(set_has_ended, HEALING_LIMIT)) {
        violation("act", "%s never ends", action);
    } else if (relay->outcome.code) {
        violation("act", "%s failed: %s", action, relay->outcome.message);
    }
    return relay->outcome.code == 0;
}

static void format(void)
{
    if (!act("--format", NULL, one_in(8))) {
        TALLY("formats cut short");
        set.may_lack_proof = true;
    }
}

static bool holds_label(const struct storage *store)
{
    return !is_zero(storage_peek_durable(store, 0), SECTOR);
}

/* Any copy may be chosen, however stale. The volume is then what that holds. */
static void choose(void)
{
    struct member *chosen;

    TRACE("== choose");
    end_relay();
    set_each_store(cure);
    do
        chosen = any_of(&set.copies);
    while (chosen->is_retiring);
    while (!act("--choose", chosen->store->name, one_in(3)))
        TALLY("choices cut short");
    TALLY("choices");
    model_adopt(chosen->store);
    set.has_label &= holds_label(chosen->store);
    set.may_lack_proof = false;
    set_supervise(true);
}

/* ---- Recovery ---- */

static void dismiss_retired(struct members *members)
{
    for (size_t i = members->count; i-- > 0;) {
        struct member *member = members->at[i];

        if (member->is_retiring) {
            TALLY("members retired");
            afflict(member->store, POWERLESS, FOR_GOOD);
            set_remove(members, member);
        }
    }
}

/* Ends the faults. All must heal, and by itself unless records or the only
 * current copy may have been destroyed. */
static void recover(void)
{
    TRACE("== recover");
    set_each_store(cure);
    guests_allow(spread(1, 24));
    /* So that the relay has heard of every connection that broke. */
    run_for(100 * MS);
    if (set_is_serving())
        instance_rescan(set.relay);
    if (set.may_lack_proof && !heals(OPENING_LIMIT)) {
        TALLY("volumes that needed a choice, after stores were destroyed");
        choose();
    }
    if (!heals(HEALING_LIMIT))
        violation("heal", "the faults have ended, but the volume is not well");
    check_contents();
    /* A command that was slow may have cost a member its place meanwhile. */
    if (!heals(HEALING_LIMIT))
        violation("heal", "the volume did not stay well");
    TALLY("recoveries");
    set.may_lack_proof = false;
    dismiss_retired(&set.copies);
    dismiss_retired(&set.witnesses);
}

/* ---- Episodes ---- */

static void keep_if_absent(struct storage *store)
{
    bool is_absent = store->ailment == POWERLESS || store->ailment == DOWN ||
                     store->ailment == PARTITIONED || store->ailment == HUNG;

    (is_absent ? prolong : cure)(store);
}

/* What was enough for a relay to work is enough for the next to open. */
static void reopen_amid_faults(void)
{
    storm();
    TRACE("== the faults stay as they are");
    set_each_store(keep_if_absent);
    run_for(settling_time());
    if (set.may_lack_proof || !takes_writes(settling_time())) {
        set_each_store(cure);
        return;
    }
    run_for(settling_time());
    check_contents();
    instance_kill(set.relay);
    if (!takes_writes(OPENING_LIMIT))
        violation("open", "a relay worked, but the next does not");
    TALLY("restarts that had to open with the stores that were left");
    storm();
    set_each_store(cure);
}

static void lose_host(size_t place)
{
    static const enum ailment ways[] = {POWERLESS, DOWN, PARTITIONED, HUNG};
    enum ailment way = ways[below(COUNT(ways))];
    bool is_silent = way == PARTITIONED || way == HUNG;
    unsigned failures = guest_failures(set.relay->guest);

    guests_allow(8);
    run_steps(spread(1, 100), 1 * SECONDS);
    afflict_host(place, way, FOR_GOOD);
    if (!takes_writes(is_silent ? settling_time() : 2 * SECONDS) ||
        guest_failures(set.relay->guest) != failures)
        violation("serve", "the volume did not outlive a host");
    TALLY("hosts that the volume had to outlive");
    run_for(settling_time());
}

static void lose_all_hosts_but_one(void)
{
    recover();
    TRACE("== hosts are lost, one after another");
    size_t first = below(set.copies.count);
    for (size_t i = 1; i < set.copies.count; i++)
        lose_host((first + i) % set.copies.count);
    let_time_pass();
    set_each_store(cure);
}

static void lose_host_and_relay(void)
{
    recover();
    if (set.copies.count < 2 || (!set.state_file && set.witnesses.count < 3))
        return;
    TRACE("== a host is lost together with the relay");
    let_time_pass();
    instance_kill(set.relay);
    afflict_host(below(set.copies.count), POWERLESS, FOR_GOOD);
    if (!takes_writes(OPENING_LIMIT))
        violation("open", "a majority is there, but no relay opens");
    TALLY("restarts that had to open with a majority");
    let_time_pass();
    set_each_store(cure);
}

static void blank_one_store(void)
{
    recover();
    if (!set.has_label || set.copies.count < 2)
        return;
    TRACE("== a store comes back blank");
    let_time_pass();
    wipe(any_of(set.state_file || one_in(2) ? &set.copies : &set.witnesses)
             ->store);
    let_time_pass();
    recover();
}

/* Flushes fail and lose data, while other requests overtake them. */
static void fail_under_load(void)
{
    recover();
    TRACE("== stores fail commands under load");
    TALLY("rushes of requests at stores that fail some");
    guests_rush(between(30, 90));
    for (unsigned count = between(1, 4); count > 0; count--) {
        struct storage *store = any_of(&set.copies)->store;

        run_steps(spread(10, 100), 1 * SECONDS);
        afflict(store, one_in(4) ? SLOW : FAILING, spread(2 * MS, 100 * MS));
    }
    run_for(spread(10 * MS, 1 * SECONDS));
    recover();
}

/* A rebuild that only compares would find nothing to write. */
static void hide_a_loss(void)
{
    recover();
    if (set.copies.count < 2)
        return;
    TRACE("== a store hides what it loses");

    struct storage *store = any_of(&set.copies)->store;

    store->hides_losses = true;
    afflict(store, FAILING, spread(5 * MS, 1 * SECONDS));
    guests_rush(between(10, 30));
    run_for(1 * SECONDS);
    recover();
    store->hides_losses = false;
}

/* The guest overwrites what a copy has missed, ahead of its rebuild. */
static void race_a_rebuild(void)
{
    recover();
    TRACE("== writes race a rebuild");
    TALLY("rushes of requests during a rebuild");
    afflict(any_of(&set.copies)->store, DOWN, spread(5 * MS, 40 * MS));
    guests_rush(between(10, 30));
    await_event("rebuilding", 2 * SECONDS);
    guests_rush(between(30, 90));
    await_event("in-sync", 2 * SECONDS);
    storm();
}

static void delay_records(struct storage *store)
{
    afflict(store, HUNG, FOR_GOOD);
}

static void forget_commands(struct storage *store)
{
    if (one_in(2))
        network_forget(store);
    cure(store);
}

/* A copy is lost while that cannot be recorded, and is all that the next relay
 * finds. */
static void crash_before_a_drop_is_recorded(void)
{
    recover();
    TRACE("== the records lag behind a drop");
    guests_rush(between(10, 40));
    run_steps(spread(20, 400), 1 * SECONDS);
    set_each_home(delay_records);
    afflict(any_of(&set.copies)->store, DOWN, FOR_GOOD);
    run_for(spread(10 * MS, 1 * SECONDS));
    TALLY("crashes while a drop was being recorded");
    instance_kill(set.relay);
    set_each_home(forget_commands);
    EACH(copy, set.copies)
        swap_sides(copy->store);
    guests_rush(between(10, 40));
    run_for(spread(1 * SECONDS, 6 * SECONDS));
}

static void retire_host(size_t place, bool is_lost)
{
    struct member *copy = set.copies.at[place];

    copy->is_retiring = true;
    copy->is_lost = is_lost;
    if (!set.state_file) {
        set.witnesses.at[place]->is_retiring = true;
        set.witnesses.at[place]->is_lost = is_lost;
    }
}

/* Adds a host, retires one, or both. */
static void change_members(void)
{
    recover();
    TRACE("== the members change");
    size_t place = below(set.copies.count);
    bool adds = set.copies.count == 1 || (set.copies.count < 4 && !one_in(3));
    bool retires = !adds || set.copies.count == 3 || one_in(2);
    bool is_lost = retires && set.copies.count > 1 && one_in(2);

    if (is_lost) {
        TALLY("hosts lost for good");
        lose_host(place);
    }
    let_time_pass();
    end_relay();
    if (retires)
        retire_host(place, is_lost);
    if (adds) {
        TALLY("hosts added");
        set_add_host();
    }
    set_supervise(true);
    storm();
    recover();
}

/* The new part of a store may hold anything. */
static void extend(struct storage *store, uint64_t size)
{
    uint64_t junk[SECTOR / sizeof(uint64_t)];
    size_t sector = between(store->size / SECTOR, size / SECTOR - 1);

    TRACE("%s grows to %" PRIu64 " sectors", store->name, size / SECTOR);
    model_stamp(junk, sector, world_tick());
    storage_poke(store, sector, junk);
    store->size = size;
}

static void grow(void)
{
    uint64_t size = between(set_size() / SECTOR, set.room / SECTOR) * SECTOR;

    TRACE("== growth");
    TALLY("growths");
    EACH(copy, set.copies) {
        if (copy->store->size < size)
            extend(copy->store, size);
        if (one_in(3))
            storm();
    }
    /* One that is still opening may have seen the old sizes. */
    if (set_is_serving())
        instance_rescan(set.relay);
    else
        set.owes_rescan = true;
    storm();
}

static void verify(void)
{
    uint64_t rot[SECTOR / sizeof(uint64_t)];

    recover();
    if (set.copies.count < 2)
        return;
    TRACE("== verify");
    guests_allow(24);
    if (count_differences() != 0)
        violation("verify", "it counts a difference that nobody made");
    check_contents();

    struct storage *store = any_of(&set.copies)->store;
    size_t sector = below(set_size() / SECTOR);

    TRACE("sector %zu of %s rots", sector, store->name);
    set.has_rot = true;
    model_stamp(rot, sector, world_tick());
    storage_poke(store, sector, rot);
    if (count_differences() != 1)
        violation("verify", "it did not find the one sector that differs");
    TALLY("differences that verify had to find");
    json_decref(instance_command(set.relay, "rebuild", store->name));
    set.has_rot = false;
    recover();
}

static void shun_old_relay(struct storage *store)
{
    store->shunned = &set.old_relay->process;
}

static void maybe_admit_old_relay(struct storage *store)
{
    if (store->shunned && one_in(2)) {
        TRACE("%s can reach %s again", store->shunned->name, store->name);
        store->shunned = NULL;
    }
}

/* A relay is cut off and replaced, and comes back with no guard to stop it. */
static void replace_living_relay(void)
{
    storm();
    if (set.state_file || !set_is_serving())
        return;
    TRACE("== %s is cut off", set.relay->process.name);
    set.old_relay = set.relay;
    set_each_store(shun_old_relay);
    network_sever(&set.old_relay->process);
    set_start(NULL, NULL);
    if (run_until(set_is_serving, OPENING_LIMIT)) {
        TALLY("old relays that came back");
        for (unsigned i = 0; i < 4; i++) {
            set_each_store(maybe_admit_old_relay);
            let_time_pass();
        }
        storm();
    }
    instance_kill(set.old_relay);
    set.old_relay = NULL;
}

static const struct chance episodes[] = {
    {10, storm},
    {4, reopen_amid_faults},
    {2, lose_all_hosts_but_one},
    {2, lose_host_and_relay},
    {1, blank_one_store},
    {3, fail_under_load},
    {2, hide_a_loss},
    {2, crash_before_a_drop_is_recorded},
    {3, race_a_rebuild},
    {3, change_members},
    {2, grow},
    {1, verify},
    {2, replace_living_relay},
    {1, choose},
};

void run_schedule(void)
{
    set_init();
    format();
    set_supervise(true);
    for (unsigned count = between(2, 3); count > 0; count--)
        do_any(episodes, COUNT(episodes));
    recover();

    set_supervise(false);
    instance_stop(set.relay);
    run_until(set_has_ended, OPENING_LIMIT);
    if (set.relay->outcome.code)
        violation("stop", "%s", set.relay->outcome.message);
    check_images();
}
