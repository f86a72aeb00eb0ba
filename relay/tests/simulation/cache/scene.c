#include "scene.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "../faults.h"
#include "../guest.h"
#include "../model.h"
#include "../network.h"
#include "disk.h"

#define MOST_GROWTH (64 * KIB)
#define OPEN_TRIES 4

struct scene scene;

static char service[512];
static uint64_t room, last_loss, last_doubt;
static bool log_was_upset;

/* ---- What may be lost ---- */

/* With a log no write may be. But one that failed may turn up after a crash,
 * unless a flush has succeeded since. */
static bool is_excused(uint64_t written, uint64_t promised)
{
    if (scene.log)
        return written < promised && promised < last_doubt;
    return written < last_loss;
}

static void noticed(struct storage *storage, enum mishap mishap)
{
    if (storage == scene.volume && mishap == MISHAP_LOSS)
        last_loss = world_tick();
    log_was_upset |= storage == scene.log;
}

static void written(struct storage *storage, const struct process *writer)
{
    const struct instance *relay = CONTAINER(writer, struct instance, process);

    if (relay->config.action == ACTION_CHECK)
        violation("check", "--check wrote to %s", storage->name);
    if (relay != scene.relay && scene.relay->guest)
        violation("fence", "%s wrote to %s after it was replaced", writer->name,
                  storage->name);
    if (storage == scene.volume && scene.is_paused)
        violation("pause", "the volume was written during a pause");
}

/* ---- The relay ---- */

static void heard(struct instance *relay, const char *type,
                  const struct storm_field *fields)
{
    if (!strcmp(type, "log-recovered"))
        TALLY("opens that found writes in the log");
    if (!strcmp(type, "log-failed"))
        TALLY("logs that could not append or drain");
    if (!strcmp(type, "undrained"))
        TALLY("stops that could not drain");
    if (!strcmp(type, "disk-damaged"))
        TALLY("hits that failed their check");
    if (!strcmp(type, "disk-full") || !strcmp(type, "disk-failed"))
        TALLY("cache disks that were full or failed");
}

static void ended(struct instance *relay)
{
    if (log_was_upset && relay->guest)
        last_doubt = world_tick();
    if (relay == scene.relay)
        scene.is_paused = log_was_upset = false;
}

void relay_launch(const char *action)
{
    static const struct observer observer = {heard, ended};
    static unsigned port = 3000;
    char listen[32];

    snprintf(listen, sizeof listen, "--listen=127.0.0.1:%u", ++port);
    scene.relay = instance_new(&observer);
    instance_start(scene.relay,
                   (const char *[]){"--backend-timeout=8", listen,
                                    "--service=insight,source=off", service,
                                    network_url(scene.volume), action, NULL});
}

static bool has_ended(void)
{
    return !instance_is_alive(scene.relay);
}

static bool serves_or_has_ended(void)
{
    return instance_is_serving(scene.relay) || has_ended();
}

bool relay_settles(void)
{
    if (!run_until(serves_or_has_ended, LONG_ENOUGH))
        violation("open", "it hangs");
    return instance_is_serving(scene.relay);
}

static void cure_all(void)
{
    cure(scene.volume);
    if (scene.log)
        cure(scene.log);
    disk_cure();
}

void relay_open(void)
{
    for (unsigned tries = 0; tries < OPEN_TRIES; tries++) {
        relay_launch(NULL);
        if (relay_settles())
            return;
        if (scene.relay->outcome.code == EBADMSG ||
            strstr(scene.relay->outcome.message, "adopt-log"))
            break;
        cure_all();
        run_for(3 * SECONDS);
    }
    violation("open", "%s", scene.relay->outcome.message);
}

void relay_kill(void)
{
    instance_kill(scene.relay);
}

bool relay_shut_down(void)
{
    scene.is_paused = false;
    instance_stop(scene.relay);
    run_until(has_ended, LONG_ENOUGH);
    return !scene.relay->outcome.code;
}

/* ---- Reading ---- */

static struct {
    uint64_t began;
    bool is_back;
    int err;
} reading;

static void was_read(void *context, struct storm_io *io, int err)
{
    model_end(io, reading.began, err == 0);
    storm_io_free(io);
    reading.err = err;
    reading.is_back = true;
}

static bool is_back(void)
{
    return reading.is_back;
}

void relay_read(uint64_t offset, uint64_t length, void *data)
{
    turn_begin(&scene.relay->process);

    struct storm_io *io = storm_io_new(STORM_READ, offset, length, data);
    reading.began = model_begin(io);
    reading.is_back = false;
    storm_io_submit(stack_top(&scene.relay->relay.stack), io, was_read, NULL);
    turn_end();
    if (!run_until(is_back, LONG_ENOUGH) || reading.err)
        violation("serve", "all is well, and a read fails or hangs");
}

void mislabel(struct storm_io *io)
{
    io->io_class = one_in(8) ? below(UINT32_MAX) : below(7);
    io->hints = one_in(8) ? below(UINT32_MAX) : 1u << below(8);
    if (io->op == STORM_READ && one_in(20))
        io->flags |= STORM_UNCACHED;
}

/* ---- The whole ---- */

static bool is_idle(void)
{
    return guest_is_idle(scene.relay->guest);
}

void scene_calm(void)
{
    guests_allow(0);
    cure_all();
    if (!run_until(is_idle, LONG_ENOUGH))
        violation("serve", "all is well, and a request hangs");
    /* Long enough to have noticed any connection that has ended. */
    run_for(40 * SECONDS);
}

void scene_grow(void)
{
    uint64_t sectors = (room - scene.volume->size) / SECTOR;

    if (!sectors)
        return;
    TALLY("volumes that grew");
    scene.volume->size += between(1, sectors) * SECTOR;
    instance_rescan(scene.relay);
}

static struct storage *new_storage(const char *name, uint64_t size,
                                   uint64_t most)
{
    struct storage *storage = storage_new(name, size, most);

    storage->noticed = noticed;
    storage->written = written;
    storage->hides_losses = one_in(4);
    return storage;
}

static void describe_service(void)
{
    FILE *text = must(fmemopen(service, sizeof service, "w"));
    unsigned map = below(101), base = below(101 - map);
    uint64_t size = spread(64 * KIB, 512 * KIB);
    bool is_lru = one_in(3), prefetches = !one_in(4);

    fprintf(text,
            "--service=cache,file=f,size=%" PRIu64
            ",policy=%s,shares=%u:%u:%u,prefetch=%s",
            size, is_lru ? "lru" : "insight", map, base, 100 - map - base,
            prefetches ? "1M" : "0");
    if (scene.log)
        fprintf(text, ",write=back,log=%s", network_url(scene.log));
    fclose(text);
}

void scene_init(void)
{
    uint64_t size = spread(128, 768) * SECTOR;

    room = size + MOST_GROWTH;
    scene.volume = new_storage("volume", size, room);
    if (world_seed() % 2) {
        uint64_t log_size = spread(512, 2048) * SECTOR;

        scene.log = new_storage("log", log_size, log_size);
    }
    /* Until it drains, a discard reads as zeroes. And storage that ignores one
     * may go on showing what it has failed to store. */
    if (scene.log || scene.volume->hides_losses)
        model_let_discards_waver();
    describe_service();
    model_init(size, room, is_excused);
    model_adopt(scene.volume);
    guests_init(0);
    guests_label(mislabel);
    if (scene.log) {
        relay_launch("--format");
        if (relay_settles() || scene.relay->outcome.code)
            violation("format", "%s", scene.relay->outcome.message);
    }
    relay_open();
}
