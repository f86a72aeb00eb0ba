#include "set.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guest.h"
#include "model.h"
#include "network.h"

#define WITNESS_SIZE (512 * KIB)

struct set set;

static bool is_supervised;
/* Ticks: when a relay last came or went, and a copy last lost its cache. */
static uint64_t last_restart, last_loss;

/* ---- When what was not flushed may be lost ---- */

/* Some copy must have lost its cache. Even so, a relay that has run all along
 * knows which, and has the data if it had no cause to doubt one of the others.
 */
static bool is_excused(uint64_t written, uint64_t promised)
{
    bool was_upset = false;

    if (last_loss < written)
        return false;
    if (last_restart > promised)
        return true;
    EACH(copy, set.copies) {
        if (copy->is_in_sync && copy->doubted < written)
            return false;
        was_upset |= copy->doubted > promised;
    }
    return was_upset;
}

static void copy_noticed(struct storage *store, enum mishap mishap)
{
    struct member *copy = store->owner;

    copy->doubted = world_tick();
    if (mishap == MISHAP_LOSS)
        last_loss = copy->doubted;
}

static void copy_written(struct storage *store, const struct process *writer)
{
    if (writer != &set.relay->process)
        violation("fence", "%s wrote to %s after it was replaced", writer->name,
                  store->name);
}

/* ---- Members ---- */

static struct member *add(struct members *members, const char *kind,
                          unsigned number, uint64_t size, uint64_t room)
{
    struct member *member = NEW(struct member);
    char name[sizeof member->store->name];

    snprintf(name, sizeof name, "%s%u", kind, number);
    member->store = storage_new(name, size, room);
    member->store->owner = member;
    return members->at[members->count++] = member;
}

static void add_host(uint64_t size)
{
    static unsigned hosts;
    struct member *copy = add(&set.copies, "copy", ++hosts, size, set.room);

    copy->store->noticed = copy_noticed;
    copy->store->written = copy_written;
    if (!set.state_file)
        add(&set.witnesses, "witness", hosts, WITNESS_SIZE, WITNESS_SIZE);
}

void set_add_host(void)
{
    uint64_t size = 0;

    EACH(copy, set.copies)
        size = MAX(size, copy->store->size);
    add_host(size);
}

void set_remove(struct members *members, struct member *member)
{
    size_t kept = 0;

    EACH(other, *members)
        if (other != member)
            members->at[kept++] = other;
    members->count = kept;
}

struct member *any_of(const struct members *members)
{
    struct member *member;

    do
        member = members->at[below(members->count)];
    while (member->is_lost);
    return member;
}

uint64_t set_size(void)
{
    uint64_t size = UINT64_MAX;

    EACH(copy, set.copies)
        if (!copy->is_retiring)
            size = MIN(size, copy->store->size);
    return size;
}

void set_each_store(void (*visit)(struct storage *store))
{
    EACH(copy, set.copies)
        if (!copy->is_lost)
            visit(copy->store);
    set_each_home(visit);
}

void set_each_home(void (*visit)(struct storage *store))
{
    EACH(witness, set.witnesses)
        if (!witness->is_lost)
            visit(witness->store);
    if (set.state_file)
        visit(set.state_file);
}

static void fill(struct storage *original)
{
    uint32_t version = world_tick();
    uint64_t data[SECTOR / sizeof(uint64_t)];
    bool is_hole = false;

    for (size_t i = 0; i < original->size / SECTOR; i++) {
        is_hole ^= i >= LABEL_SIZE / SECTOR && one_in(24);
        model_stamp(data, i, version);
        if (!is_hole)
            storage_poke(original, i, data);
    }
}

void set_init(void)
{
    uint64_t size = between(32 * KIB / SECTOR, 160 * KIB / SECTOR) * SECTOR;

    set.room = 2 * size;
    set.timeout = between(1, 4);
    set.rebuild_rate = spread(32 * KIB, 64 * MIB);
    set.has_label = !one_in(3);
    if (one_in(4))
        set.state_file = storage_new("state", WITNESS_SIZE, WITNESS_SIZE);
    add_host(size);
    for (unsigned replicas = between(1, 2); replicas > 0; replicas--)
        add_host(one_in(6) ? size + 8 * KIB : size);

    fill(set.copies.at[0]->store);
    model_init(size, set.room, is_excused);
    model_adopt(set.copies.at[0]->store);
    guests_init(set.has_label ? LABEL_SIZE : 0);
}

/* ---- What the relay says ---- */

static void restart(struct alarm *alarm)
{
    if (instance_is_alive(set.relay))
        instance_kill(set.relay);
    else if (is_supervised)
        set_start(NULL, NULL);
}

static struct alarm supervisor = {.ring = restart};

static void copy_changed(struct member *copy, const char *state)
{
    bool is_in_sync = !strcmp(state, "in-sync");

    if (copy->is_in_sync != is_in_sync)
        copy->doubted = world_tick();
    if (copy->is_in_sync && !is_in_sync)
        TALLY("copies dropped");
    if (!strcmp(state, "rebuilding"))
        TALLY("rebuilds begun");
    if (is_in_sync && set.relay->guest && !set.has_rot &&
        network_joins(&set.relay->process, copy->store)) {
        TALLY("copies held against the model as they became in-sync");
        model_check_durable(copy->store, guest_size(set.relay->guest));
    }
    copy->is_in_sync = is_in_sync;
}

static void heard(struct instance *relay, const char *type,
                  const struct storm_field *fields)
{
    set.has_news |= !set.awaited || !strcmp(type, set.awaited);
    if (relay != set.relay) {
        if (!strcmp(type, "fenced"))
            TALLY("old relays that came back and found themselves fenced");
    } else if (!strcmp(type, "ready")) {
        last_restart = world_tick();
        if (instance_is_alive(set.old_relay))
            guest_supersede(set.old_relay->guest);
    } else if (!strcmp(type, "fenced")) {
        /* The claim of a relay that died while opening can do this. */
        alarm_set(&supervisor, 1 * SECONDS);
    } else if (!strcmp(type, "differs") && !set.has_rot) {
        violation("verify", "it reports a difference that nobody made");
    } else if (!strcmp(type, "stalled")) {
        TALLY("stalls");
    } else if (!strcmp(type, "witness-failed")) {
        TALLY("witnesses failed");
    } else if (list_index("failed|rebuilding|in-sync", '|', type) >= 0) {
        EACH(copy, set.copies)
            if (!strcmp(copy->store->name, field_text(fields, "copy")))
                copy_changed(copy, type);
    }
}

static void ended(struct instance *relay)
{
    bool has_refused = !relay->guest && relay->outcome.code != EINTR &&
                       relay->config.action == ACTION_SERVE;

    if (relay != set.relay)
        return;
    if (has_refused)
        TALLY("relays that refused to open");
    last_restart = world_tick();
    if (is_supervised)
        alarm_set(&supervisor, has_refused ? between(1 * SECONDS, 5 * SECONDS)
                                           : spread(100, 2 * SECONDS));
}

/* ---- Running it ---- */

static void list(FILE *text, const struct members *members, const char *option,
                 const struct member *backend)
{
    EACH(member, *members) {
        const char *name = member->store->name;

        if (member == backend)
            fprintf(text, ",name=%s", name);
        else if (!member->is_lost)
            fprintf(text, ",%s=%s#%s", option, network_url(member->store),
                    name);
        if (member->is_retiring)
            fprintf(text, ",retire=%s", name);
    }
}

struct instance *set_start(const char *action, const char *argument)
{
    static const struct observer observer = {heard, ended};
    const struct member *backend = set.copies.at[0];
    char service[2048];
    FILE *text = must(fmemopen(service, sizeof service, "w"));

    if (backend->is_lost)
        backend = any_of(&set.copies);
    fprintf(text, "--service=replicate,timeout=%" PRIu64, set.timeout);
    fprintf(text, ",rebuild-rate=%" PRIu64, set.rebuild_rate);
    list(text, &set.copies, "replica", backend);
    list(text, &set.witnesses, "witness", NULL);
    if (set.state_file)
        fprintf(text, ",state=%s", set.state_file->name);
    fclose(text);

    alarm_clear(&supervisor);
    set.relay = instance_new(&observer);
    instance_start(set.relay,
                   (const char *[]){service, network_url(backend->store),
                                    action, argument, NULL});
    return set.relay;
}

void set_supervise(bool is_on)
{
    is_supervised = is_on;
    if (is_on && !instance_is_alive(set.relay))
        set_start(NULL, NULL);
}

bool set_is_serving(void)
{
    return instance_is_serving(set.relay);
}

bool set_has_ended(void)
{
    return !instance_is_alive(set.relay);
}
