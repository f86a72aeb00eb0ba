/* A guest works through a cache, which writes through for even seeds and back
 * for odd ones, while its relay, its disk, the volume and the log all fail. */
#include <stdlib.h>
#include <string.h>

#include "../faults.h"
#include "../guest.h"
#include "../model.h"
#include "../network.h"
#include "disk.h"
#include "scene.h"
#include "shelf/shelf.h"

#define PAGE 4096
#define CRASHES_IN_A_ROW 8

static struct storage *any_storage(void)
{
    return scene.log && one_in(2) ? scene.log : scene.volume;
}

static struct storm_stage *cache_stage(void)
{
    return stack_find(&scene.relay->relay.stack, "cache");
}

static int64_t count_in_status(const char *name)
{
    json_t *status = instance_status(scene.relay);
    int64_t count = json_integer_value(json_object_get(status, name));

    json_decref(status);
    return count;
}

/* ---- Checks ---- */

/* At rest the log has drained, and the cache has nothing that the volume lacks.
 * It may remember a discard as zeroes. */
static void compare_with_volume(void)
{
    uint8_t data[4 * PAGE];

    scene_calm();
    if (!scene.is_paused && count_in_status("log_used"))
        violation("drain", "the log does not drain when it is idle");
    for (uint64_t at = 0, size = guest_size(scene.relay->guest); at < size;
         at += sizeof data) {
        size_t length = MIN(sizeof data, size - at);

        relay_read(at, length, data);
        for (size_t i = 0; i < length && !scene.is_paused; i += SECTOR)
            if (memcmp(data + i, storage_peek(scene.volume, (at + i) / SECTOR),
                       SECTOR) &&
                !(scene.log && scene.volume->can_discard &&
                  is_zero(data + i, SECTOR)))
                violation("stale", "sector %zu is not as on the volume",
                          (size_t)(at + i) / SECTOR);
    }
    if (count_in_status("hits"))
        TALLY("relays that had hits");
    if (count_in_status("joined"))
        TALLY("relays in which reads shared a fetch");
    if (count_in_status("prefetch_hits"))
        TALLY("relays whose prefetches were used");
    if (count_in_status("evicted"))
        TALLY("relays that evicted");
    if (count_in_status("purges"))
        TALLY("relays that forgot all after a loss");
    if (count_in_status("log_drained") > count_in_status("log_size"))
        TALLY("logs that came round");
}

/* ---- Work ---- */

static void work(void)
{
    (one_in(3) ? guests_rush : guests_allow)(spread(10, 150));
    run_steps(spread(5, 2000), spread(1 * MS, 5 * SECONDS));
}

static void read_in_order(void)
{
    struct guest *guest = scene.relay->guest;
    uint64_t length = spread(1, 24) * SECTOR;
    uint64_t at = below(guest_size(guest) / SECTOR) * SECTOR;

    guests_allow(spread(1, 40));
    for (unsigned left = spread(4, 40);
         left && at + length <= guest_size(guest); left--, at += length) {
        guest_send(guest, STORM_READ, at, length);
        run_steps(spread(1, 20), 20 * MS);
    }
}

static void forget_request(void *context, struct storm_io *io, int err)
{
    storm_io_free(io);
}

static void classify(void)
{
    uint64_t sectors = guest_size(scene.relay->guest) / SECTOR;
    uint64_t first = below(sectors), count = spread(1, sectors - first);

    turn_begin(&scene.relay->process);

    struct storm_io *io =
        storm_io_new(STORM_CLASSIFY, first * SECTOR, count * SECTOR, NULL);
    mislabel(io);
    storm_io_submit(&cache_stage()->disk, io, forget_request, NULL);
    turn_end();
}

static void abort_request(void)
{
    guest_abort(scene.relay->guest);
}

static bool has_answered;

static void paused(void *context, int err)
{
    scene.is_paused = err == 0;
    has_answered = true;
}

static bool pause_is_answered(void)
{
    return has_answered;
}

/* As a store does around a snapshot. Meanwhile the log may fill. */
static void pause_for_a_while(void)
{
    struct shelf *shelf = shelf_above(cache_stage());
    bool is_at_rest = guest_is_idle(scene.relay->guest) && one_in(2);

    if (!scene.log)
        return;
    if (is_at_rest)
        guests_allow(0);
    has_answered = false;
    turn_begin(&scene.relay->process);
    shelf_pause(shelf, paused, NULL);
    turn_end();
    if (!run_until(pause_is_answered, LONG_ENOUGH))
        violation("pause", "it is never answered");
    if (!scene.is_paused)
        return;
    TALLY("pauses");
    if (is_at_rest)
        model_check_durable(scene.volume, guest_size(scene.relay->guest));
    work();
    scene.is_paused = false;
    turn_begin(&scene.relay->process);
    shelf_resume(shelf);
    turn_end();
}

/* ---- Faults ---- */

static void make_ill(void)
{
    struct storage *storage = any_storage();
    enum ailment ailment = any_ailment();

    afflict(storage, ailment, spread(10 * MS, 20 * SECONDS));
}

static void break_connection(void)
{
    network_break(any_storage());
}

static void cut_power(struct storage *storage)
{
    network_tear(storage);
    afflict(storage, POWERLESS, spread(1 * MS, 500 * MS));
}

static void cut_power_of_one(void)
{
    cut_power(any_storage());
}

static void die(void)
{
    bool is_blackout = one_in(3);

    if (is_blackout)
        cut_power(scene.volume);
    if (is_blackout && scene.log)
        cut_power(scene.log);
    relay_kill();
    run_for(spread(1 * MS, 1 * SECONDS));
}

static void crash(void)
{
    TALLY("crashes");
    die();
    while (one_in(3)) {
        relay_launch(one_in(4) ? "--check" : NULL);
        run_steps(spread(1, 300), 5 * SECONDS);
        TALLY("crashes of a relay that had just started");
        die();
    }
    relay_open();
}

static void crash_and_compare(void)
{
    guests_allow(0);
    crash();
    compare_with_volume();
}

static void crash_at_each_step(void)
{
    guests_rush(40);
    run_steps(spread(1, 300), 2 * SECONDS);
    for (unsigned i = 0; i < CRASHES_IN_A_ROW; i++) {
        branch(crash_and_compare);
        run_steps(1, 2 * SECONDS);
    }
}

static void restart(void)
{
    uint64_t size = guest_size(scene.relay->guest);

    if (relay_shut_down()) {
        TALLY("clean stops");
        model_check_durable(scene.volume, size);
    }
    relay_open();
}

static bool guest_rests(void)
{
    return guest_is_idle(scene.relay->guest);
}

/* The guest moves to a new relay, while the old one still has writes to drain.
 */
static void replace_relay(void)
{
    struct instance *old = scene.relay;

    if (!scene.log)
        return;
    scene_calm();
    guests_rush(60);
    run_steps(spread(10, 600), 1 * SECONDS);
    guests_allow(0);
    run_until(guest_rests, LONG_ENOUGH);
    guest_leave(old->guest, false);
    old->guest = NULL;
    TALLY("relays that were replaced while they lived");
    relay_open();
    guests_rush(40);
    run_for(spread(1 * MS, 3 * SECONDS));
    instance_kill(old);
}

void run_schedule(void)
{
    static const struct chance chances[] = {
        {40, work},
        {10, read_in_order},
        {5, classify},
        {5, abort_request},
        {4, pause_for_a_while},
        {2, scene_grow},
        {6, disk_tamper},
        {5, disk_change_health},
        {6, make_ill},
        {2, break_connection},
        {3, cut_power_of_one},
        {4, crash},
        {1, crash_at_each_step},
        {3, restart},
        {1, replace_relay},
        {4, compare_with_volume},
    };

    scene_init();
    for (unsigned left = between(20, 60); left; left--)
        do_any(chances, COUNT(chances));
    compare_with_volume();

    uint64_t size = guest_size(scene.relay->guest);
    if (!relay_shut_down())
        violation("stop", "%s", scene.relay->outcome.message);
    model_check_durable(scene.volume, size);
}
