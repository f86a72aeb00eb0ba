#include "checks.h"

#include <stdio.h>
#include <string.h>

#include "guest.h"

#define FIRST_POLL (50 * MS)
#define LONGEST_POLL (5 * SECONDS)
#define SWEEP_PIECE (32 * KIB)
#define PATIENCE (60 * SECONDS)

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static json_int_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* Asks about the status less and less often, since that takes the time. */
static bool await_status(bool (*condition)(const json_t *status),
                         uint64_t limit)
{
    uint64_t deadline = world_now() + limit;

    for (uint64_t poll = FIRST_POLL;; poll = MIN(2 * poll, LONGEST_POLL)) {
        json_t *status = set_is_serving() ? instance_status(set.relay) : NULL;
        bool holds = status && condition(status);
        bool is_late = world_now() >= deadline;

        if (status && is_late)
            TRACE("the status is %s", json_dumps(status, 0));
        json_decref(status);
        if (holds || is_late)
            return holds;
        run_for(poll);
    }
}

/* ---- Serving ---- */

static bool is_idle(void)
{
    return set_is_serving() && guest_is_idle(set.relay->guest);
}

/* Whether a request succeeds by the deadline. */
static bool does(enum storm_op op, uint64_t offset, uint64_t length,
                 uint64_t deadline)
{
    if (!run_until(is_idle, deadline - world_now()))
        return false;

    struct guest *guest = set.relay->guest;
    unsigned failures = guest_failures(guest);

    guest_send(guest, op, offset, length);
    return run_until(is_idle, deadline - world_now()) &&
           guest == set.relay->guest && guest_failures(guest) == failures;
}

bool takes_writes(uint64_t limit)
{
    uint64_t deadline = world_now() + limit;

    guests_allow(0);
    return does(STORM_WRITE, LABEL_SIZE + below(32) * SECTOR, SECTOR,
                deadline) &&
           does(STORM_FLUSH, 0, 0, deadline);
}

/* ---- Healing ---- */

/* Returns NULL if the list lacks it. */
static const json_t *entry_of(const json_t *status, const char *list,
                              const struct member *member)
{
    json_t *entry;
    size_t i;

    json_array_foreach(json_object_get(status, list), i, entry)
        if (!strcmp(text_at(entry, "name"), member->store->name))
            return entry;
    return NULL;
}

static bool are_settled(const json_t *status, const char *list,
                        const struct members *members, const char *good)
{
    EACH(member, *members) {
        const json_t *entry = entry_of(status, list, member);

        if (member->is_lost && !entry)
            continue;
        if (strcmp(text_at(entry, "state"),
                   member->is_retiring ? "retired" : good) ||
            (!member->is_retiring && number_at(entry, "bytes_left")))
            return false;
    }
    return true;
}

/* The volume may follow a larger back end while a smaller copy is dropped. */
static void extend_small_copies(void)
{
    EACH(copy, set.copies) {
        if (copy->store->size < guest_size(set.relay->guest)) {
            copy->store->size = guest_size(set.relay->guest);
            instance_rescan(set.relay);
        }
    }
}

static bool is_healthy(const json_t *status)
{
    if (set.owes_rescan)
        instance_rescan(set.relay);
    set.owes_rescan = false;
    extend_small_copies();
    return !strcmp(text_at(status, "health"), "healthy") &&
           are_settled(status, "copies", &set.copies, "in-sync") &&
           are_settled(status, "witnesses", &set.witnesses, "voting") &&
           guest_size(set.relay->guest) == set_size();
}

bool heals(uint64_t limit)
{
    return await_status(is_healthy, limit);
}

/* ---- Contents ---- */

static void compare(const struct storage *one, const struct storage *other,
                    uint64_t size)
{
    TALLY("pairs of in-sync copies compared");
    for (size_t i = 0; i < size / SECTOR; i++)
        if (memcmp(storage_peek(one, i), storage_peek(other, i), SECTOR))
            violation("equal",
                      "%s and %s are in-sync, but differ in sector %zu",
                      one->name, other->name, i);
}

void check_contents(void)
{
    guests_allow(0);
    if (!run_until(is_idle, PATIENCE))
        violation("serve", "a request was never answered");

    uint64_t size = guest_size(set.relay->guest);
    for (uint64_t at = 0; at < size; at += SWEEP_PIECE)
        if (!does(STORM_READ, at, MIN(SWEEP_PIECE, size - at),
                  world_now() + PATIENCE))
            violation("serve", "a read of a volume that works has failed");

    json_t *status = instance_status(set.relay);
    const struct storage *first = NULL;

    EACH(copy, set.copies) {
        const json_t *entry = entry_of(status, "copies", copy);

        if (strcmp(text_at(entry, "state"), "in-sync") ||
            copy->store->ailment != WELL)
            continue;
        if (first)
            compare(first, copy->store, size);
        first = copy->store;
    }
    json_decref(status);
}

void check_images(void)
{
    const struct storage *first = set.copies.at[0]->store;

    EACH(copy, set.copies)
        for (size_t i = 0; i < set_size() / SECTOR; i++)
            if (memcmp(storage_peek(first, i),
                       storage_peek_durable(copy->store, i), SECTOR))
                violation("equal",
                          "after a clean stop, sector %zu of %s is not durably "
                          "that of %s",
                          i, copy->store->name, first->name);
}

/* ---- Verifying ---- */

static unsigned differences;

static bool is_not_verifying(const json_t *status)
{
    return strcmp(text_at(status, "verify_state"), "running");
}

static bool has_verified(const json_t *status)
{
    differences = number_at(status, "differences");
    return !strcmp(text_at(status, "verify_state"), "done");
}

void start_verify(void)
{
    static unsigned started;
    char id[16];

    snprintf(id, sizeof id, "%u", ++started);
    json_decref(instance_command(set.relay, "verify", id));
}

unsigned count_differences(void)
{
    if (!await_status(is_not_verifying, PATIENCE))
        violation("verify", "it never ends");
    start_verify();
    if (!await_status(has_verified, PATIENCE))
        violation("verify", "it did not succeed on a healthy volume");
    return differences;
}
