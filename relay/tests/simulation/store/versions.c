#include "versions.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "site.h"
#include "store/fiber.h"

#define RETRY_MS 500

struct order {
    enum kind {
        SNAPSHOT,
        CLONE,
        ROLLBACK,
        DELETION,
        GROWTH,
        COLLECTION,
    } kind;
    struct version *subject, *source; /* Without a source, the two are one. */
    uint64_t began;
    bool is_over;
    LIST_ENTRY(order) link;
};

static const char *const verbs[] = {"snapshot", "clone", "roll back",
                                    "delete",   "grow",  "collect"};

struct version *versions[MAX_VERSIONS];
unsigned version_count;

static LIST_HEAD(, order) orders;

/* ---- The list ---- */

static struct version *add(const char *kind, uint64_t size)
{
    static unsigned made;
    struct version *version = NEW(struct version);

    snprintf(version->name, sizeof version->name, "%s%u", kind, made++);
    version->size = version->size_ordered = size;
    return versions[version_count++] = version;
}

static void drop(const struct version *version)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < version_count; i++)
        if (versions[i] != version)
            versions[kept++] = versions[i];
    version_count = kept;
}

void versions_init(void)
{
    struct version *first = add("", site.size);

    strcpy(first->name, STORE_FIRST_VOLUME);
    first->history = history_new(first->name);
}

bool version_is_usable(const struct version *version)
{
    return version->is_listed && !version->is_leaving;
}

/* Returns whether it is still to be reckoned with. */
static bool find_again(struct version *version)
{
    struct store_version found;
    bool is_final = site_has_term();

    history_restart(version->history, site.last_loss, is_final);
    version->is_listed = store_find_version(site.store, version->name, &found);
    if (!version->is_listed && !version->is_doubtful)
        violation("list", "%s is missing", version->name);
    if (!version->is_listed)
        return !is_final;
    if (found.is_snapshot != version->is_snapshot ||
        (found.size != version->size && found.size != version->size_ordered))
        violation("list", "%s has another kind or size", version->name);
    if (is_final) {
        version->is_doubtful = false;
        version->size = version->size_ordered = found.size;
    }
    return true;
}

void versions_restart(void)
{
    struct store_version found;
    unsigned listed = 0, expected = 0;

    for (unsigned i = version_count; i-- > 0;) {
        struct version *version = versions[i];

        if (!find_again(version))
            drop(version);
        expected += version->is_listed;
    }
    for (size_t cursor = 0; store_next_version(site.store, &cursor, &found);)
        listed++;
    if (listed != expected)
        violation("list", "there are %u versions, not %u", listed, expected);
    if (site_has_term())
        site.last_loss = 0;
}

/* ---- Orders ---- */

static void conclude(struct order *order, enum outcome outcome)
{
    struct version *subject = order->subject;

    order->is_over = true;
    LIST_REMOVE(order, link);
    subject->orders--;
    order->source->orders--;
    subject->is_leaving = false;

    if (order->kind == COLLECTION)
        return;
    if (order->kind == ROLLBACK) {
        history_end_rollback(subject->history, order->began, outcome);
    } else if (order->kind == GROWTH) {
        if (outcome == SUCCEEDED)
            subject->size = subject->size_ordered;
    } else if (order->kind == DELETION) {
        subject->is_doubtful = true;
        if (outcome == SUCCEEDED)
            drop(subject);
    } else if (outcome == FAILED) {
        drop(subject);
    } else {
        subject->history = history_copy(order->source->history, order->began,
                                        subject->name, subject->is_snapshot);
        subject->is_listed = outcome == SUCCEEDED;
        subject->is_doubtful = outcome == INTERRUPTED;
    }
}

static int roll_back(const char *volume, const char *snapshot,
                     struct storm_error *error)
{
    struct store_version now = {0};

    store_find_version(site.store, volume, &now);
    return store_rollback(site.store, volume, snapshot, now.generation + 1,
                          error);
}

static int attempt(const struct order *order, struct storm_error *error)
{
    const char *subject = order->subject->name, *source = order->source->name;

    switch (order->kind) {
    case SNAPSHOT:
        return store_snapshot(site.store, source, subject, error);
    case CLONE:
        return store_clone(site.store, source, subject, error);
    case ROLLBACK:
        return roll_back(subject, source, error);
    case DELETION:
        return store_delete(site.store, subject, error);
    case GROWTH:
        return store_grow(site.store, subject, order->subject->size_ordered,
                          error);
    default:
        return store_collect(site.store, error);
    }
}

static bool is_wanted(const struct order *order)
{
    return !order->is_over && site_is_serving() &&
           running == &site.relay->process;
}

/* One that fails is repeated, as store.h asks. */
static void carry_out(void *context)
{
    struct order *order = context;
    struct storm_error error;

    for (bool is_first = true; is_wanted(order); is_first = false) {
        int err = attempt(order, &error);

        TRACE("%s answers the order to %s %s: %s", running->name,
              verbs[order->kind], order->subject->name,
              err ? error.message : "done");
        if (order->is_over)
            return;
        if (err == 0) {
            TALLY("orders carried out");
            conclude(order, SUCCEEDED);
        } else if (err == -ENOSPC && site.is_tight && is_first &&
                   order->kind != DELETION) {
            conclude(order, FAILED);
        } else if (is_wanted(order) && !site.is_stormy) {
            violation("serve", "it failed to %s %s: %s", verbs[order->kind],
                      order->subject->name, error.message);
        } else {
            fiber_sleep(RETRY_MS);
        }
    }
}

static void give(enum kind kind, struct version *subject,
                 struct version *source)
{
    struct order *order = NEW(struct order);

    TRACE("%s is ordered to %s %s, from %s", site.relay->process.name,
          verbs[kind], subject->name, source->name);
    *order = (struct order){.kind = kind, .subject = subject, .source = source};
    order->began = kind == ROLLBACK ? history_begin_rollback(subject->history,
                                                             source->history)
                                    : world_tick();
    subject->orders++;
    source->orders++;
    LIST_INSERT_HEAD(&orders, order, link);
    turn_begin(&site.relay->process);
    fiber_start(carry_out, order);
    turn_end();
}

/* One that no order is about, or NULL. */
static struct version *any_version(bool is_snapshot)
{
    struct version *chosen = NULL;

    for (unsigned i = 0, fit = 0; i < version_count && site_has_term(); i++) {
        struct version *version = versions[i];

        if (version_is_usable(version) && !version->orders &&
            version->is_snapshot == is_snapshot && one_in(++fit))
            chosen = version;
    }
    return chosen;
}

static void derive(enum kind kind)
{
    struct version *source = any_version(kind == CLONE);

    if (source && version_count < MAX_VERSIONS) {
        struct version *made = add(verbs[kind], source->size);

        made->is_snapshot = kind == SNAPSHOT;
        give(kind, made, source);
    }
}

void order_snapshot(void)
{
    derive(SNAPSHOT);
}

void order_clone(void)
{
    derive(CLONE);
}

void order_rollback(void)
{
    struct version *volume = any_version(false), *snapshot = any_version(true);

    if (volume && snapshot && snapshot->size <= volume->size)
        give(ROLLBACK, volume, snapshot);
}

void order_deletion(void)
{
    struct version *version = any_version(!one_in(3));

    if (version && version != versions[0] && !version->users) {
        version->is_leaving = true;
        give(DELETION, version, version);
    }
}

void order_growth(void)
{
    struct version *volume = any_version(false);

    if (volume && volume != versions[0] && volume->size < LARGE_VOLUME) {
        volume->size_ordered = volume->size < MEDIUM_VOLUME && one_in(2)
                                   ? MEDIUM_VOLUME
                                   : LARGE_VOLUME;
        give(GROWTH, volume, volume);
    }
}

void order_collection(void)
{
    if (site_has_term())
        give(COLLECTION, versions[0], versions[0]);
}

bool orders_are_done(void)
{
    return LIST_EMPTY(&orders);
}

void orders_interrupt(void)
{
    struct order *order;

    while ((order = LIST_FIRST(&orders))) {
        if (order->kind == SNAPSHOT)
            TALLY("snapshots interrupted");
        else if (order->kind == CLONE)
            TALLY("clones interrupted");
        else if (order->kind == ROLLBACK)
            TALLY("rollbacks interrupted");
        else if (order->kind == DELETION)
            TALLY("deletions interrupted");
        conclude(order, INTERRUPTED);
    }
}
