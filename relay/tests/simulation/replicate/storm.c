#include "storm.h"

#include "checks.h"
#include "guest.h"
#include "network.h"

static bool has_news(void)
{
    return set.has_news;
}

void await_event(const char *type, uint64_t limit)
{
    set.awaited = type;
    set.has_news = false;
    run_until(has_news, limit);
}

void let_time_pass(void)
{
    guests_allow(spread(1, 24));
    switch (below(3)) {
    case 0:
        run_for(spread(1 * MS, 6 * SECONDS));
        break;
    case 1:
        run_steps(spread(1, 300), 3 * SECONDS);
        break;
    default:
        await_event(NULL, 5 * SECONDS);
        run_steps(spread(1, 60) - 1, 1 * SECONDS);
    }
}

static uint64_t any_duration(void)
{
    return one_in(3) ? spread(1 * MS, 1 * SECONDS)
                     : spread(500 * MS, 30 * SECONDS);
}

static struct storage *any_store(void)
{
    bool wants_copy = set.state_file || !one_in(3);

    return any_of(wants_copy ? &set.copies : &set.witnesses)->store;
}

void afflict_host(size_t place, enum ailment ailment, uint64_t duration)
{
    if (!set.copies.at[place]->is_lost)
        afflict(set.copies.at[place]->store, ailment, duration);
    if (place < set.witnesses.count && !set.witnesses.at[place]->is_lost)
        afflict(set.witnesses.at[place]->store, ailment, duration);
}

void wipe(struct storage *store)
{
    TALLY("stores that came back blank");
    afflict(store, POWERLESS, any_duration());
    storage_wipe(store);
}

/* ---- The faults ---- */

static void afflict_store(void)
{
    struct storage *store = any_store();
    enum ailment ailment = any_ailment();

    afflict(store, ailment, any_duration());
}

static void afflict_any_host(void)
{
    size_t place = below(set.copies.count);
    enum ailment ailment = any_ailment();

    afflict_host(place, ailment, any_duration());
}

static void afflict_all_copies(void)
{
    enum ailment ailment = any_ailment();

    TALLY("faults that struck every copy at once");
    EACH(copy, set.copies)
        if (!copy->is_lost)
            afflict(copy->store, ailment, any_duration());
}

static void afflict_records(void)
{
    if (set.state_file) {
        enum ailment ailment = any_local_ailment();

        afflict(set.state_file, ailment, any_duration());
    } else {
        struct storage *witness = any_of(&set.witnesses)->store;
        enum ailment ailment = any_ailment();

        afflict(witness, ailment, any_duration());
    }
}

static void break_connection(void)
{
    struct storage *store = any_store();

    TRACE("the connections to %s break", store->name);
    network_break(store);
}

static void destroy_store(void)
{
    if (!set.has_label)
        return;
    set.may_lack_proof = true;
    wipe(any_store());
}

static void crash_relay(void)
{
    if (set_is_serving())
        TALLY("relays killed while serving");
    else if (!set_has_ended())
        TALLY("relays killed while opening or stopping");
    instance_kill(set.relay);
}

static void stop_relay(void)
{
    instance_stop(set.relay);
}

static void cut_power(struct storage *store)
{
    if (store == set.state_file)
        storage_lose_cache(store);
    else
        afflict(store, POWERLESS, any_duration());
}

static void cut_all_power(void)
{
    TALLY("power cuts of everything");
    instance_kill(set.relay);
    set_each_store(cut_power);
}

/* The classic way to a stale copy: those that were away are all that is left.
 */
void swap_sides(struct storage *store)
{
    if (store == set.state_file)
        return;
    if (store->ailment == WELL)
        afflict(store, DOWN, between(5 * SECONDS, 20 * SECONDS));
    else
        cure(store);
}

static void crash_and_swap_sides(void)
{
    TALLY("crashes after which only the stores that were away are back");
    instance_kill(set.relay);
    set_each_store(swap_sides);
}

static void abort_request(void)
{
    if (set_is_serving())
        guest_abort(set.relay->guest);
}

static void order_rebuild(void)
{
    const char *name = any_of(&set.copies)->store->name;

    if (set_is_serving())
        json_decref(instance_command(set.relay, "rebuild", name));
}

static void order_verify(void)
{
    if (set_is_serving())
        start_verify();
}

static const struct chance faults[] = {
    {16, afflict_store},       {10, afflict_any_host}, {3, afflict_all_copies},
    {5, afflict_records},      {6, break_connection},  {1, destroy_store},
    {12, crash_relay},         {3, stop_relay},        {3, cut_all_power},
    {4, crash_and_swap_sides}, {4, abort_request},     {2, order_rebuild},
    {2, order_verify},
};

void storm(void)
{
    for (unsigned count = between(1, 10); count > 0; count--) {
        let_time_pass();
        do_any(faults, COUNT(faults));
    }
    let_time_pass();
}
