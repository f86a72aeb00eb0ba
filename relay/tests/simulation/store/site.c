#include "site.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "../../../services/dedup/index/index.h"
#include "caches.h"
#include "history.h"
#include "network.h"
#include "store/fiber.h"
#include "store/pool/label.h"

/* Far longer than any time-out of the relay's. */
#define LONG_ENOUGH (300 * SECONDS)
/* A member may be busy for seconds with the late writes of the last relay. */
#define OPEN_TRIES 3
#define ROOMY_ROWS 512
#define MOST_GROWTH (256 * KIB)
#define RESERVE_ROWS 64
/* Blocks that the store keeps free, for the nodes that writes may need. */
#define HEADROOM 48

struct site site;

static struct store_limits limits;
static uint64_t backlog, ring_size, member_size, timeout, rebuild_rate;
static uint64_t index_memory;
static bool is_cache_on_top;

/* ---- Small stores, which go through everything in a few requests ---- */

__typeof__(store_new) __wrap_store_new, __real_store_new;
__typeof__(store_format) __wrap_store_format, __real_store_format;
__typeof__(index_new) __wrap_index_new, __real_index_new;

struct store *__wrap_store_new(const struct store_config *config)
{
    struct store_config small = *config;
    bool is_dedups = config->sharing.sift;

    small.limits = limits;
    small.pool.backlog = backlog;
    if (site.caching == TRUSTING_CACHE && is_dedups && site.has_disperse)
        small.pool.is_heeded_below = true;
    else if (site.caching == TRUSTING_CACHE)
        small.pool.shelf = new_trusting_shelf();

    struct store *store = __real_store_new(&small);
    if (is_dedups || !site.has_dedup)
        site.store = store;
    if (!is_dedups || !site.has_disperse)
        site.base = store;
    return store;
}

int __wrap_store_format(struct store *store, const struct pool_shape *wanted,
                        uint64_t size, unsigned flags,
                        struct storm_error *error)
{
    struct pool_shape small = *wanted;

    small.ring_size = ring_size;
    return __real_store_format(store, &small, size, flags, error);
}

struct index *__wrap_index_new(struct store *store, uint64_t memory)
{
    struct index *index = __real_index_new(store, index_memory);

    if (site.caching)
        index_expect_classes(index);
    return index;
}

static void choose_limits(void)
{
    limits = (struct store_limits){
        .cached_nodes = spread(4, 32),
        .log_entries = spread(16, 256),
        .dirty_nodes = spread(32, 1024),
        .least_garbage = spread(4, 64),
        .discard_rows = spread(1, 16),
        .batch_blocks = spread(4, 64),
        .idle_ms = spread(50, 2000),
    };
    backlog = spread(32 * KIB, 4 * MIB);
    ring_size = between(16, 32) * site.block_size;
    index_memory = spread(512, 16 * KIB);
    timeout = between(1, 4);
    rebuild_rate = spread(256 * KIB, 64 * MIB);
}

/* ---- Members ---- */

static void noticed(struct storage *storage, enum mishap mishap)
{
    if (mishap == MISHAP_LOSS)
        site.last_loss = world_tick();
}

static void written(struct storage *storage, const struct process *writer)
{
    const struct instance *relay = CONTAINER(writer, struct instance, process);

    if (relay->config.action == ACTION_CHECK)
        violation("check", "--check wrote to %s", storage->name);
    if (relay != site.relay && site.relay->guest && site_has_term())
        violation("fence", "%s wrote to %s after it was replaced", writer->name,
                  storage->name);
    if (site.writing)
        site.writing();
}

void site_add_member(void)
{
    static unsigned made;
    struct member *member = NEW(struct member);
    uint64_t size = member_size;
    char name[sizeof member->storage->name];

    snprintf(name, sizeof name, "member%u", ++made);
    member->storage = storage_new(name, size, size + MOST_GROWTH);
    member->storage->noticed = noticed;
    member->storage->written = written;
    site.members[site.count++] = member;
    if (one_in(4))
        member_size += between(1, 64) * SECTOR;
}

void site_grow_members(void)
{
    static bool has_grown;

    if (has_grown)
        return;
    has_grown = true;
    TALLY("stores whose members grew");
    member_size += MOST_GROWTH;
    EACH_MEMBER(member)
        member->storage->size += MOST_GROWTH;
    instance_rescan(site.relay);
}

void site_remove_retired(void)
{
    unsigned kept = 0;

    EACH_MEMBER(member)
        if (!member->is_retired)
            site.members[kept++] = member;
    site.count = kept;
}

void site_init(void)
{
    static const struct {
        unsigned members, parity;
        bool has_dedup;
    } shapes[] = {
        {7, 3, false}, {3, 1, false}, {1, 0, true},  {6, 2, false},
        {4, 1, true},  {3, 0, false}, {2, 1, false}, {1, 0, true},
        {4, 2, false}, {5, 2, false},
    };
    static const uint64_t sizes[] = {SMALL_VOLUME, MEDIUM_VOLUME, LARGE_VOLUME,
                                     LARGE_VOLUME};
    static const enum caching cachings[] = {
        REAL_CACHE, NO_CACHE,       TRUSTING_CACHE, NO_CACHE,
        REAL_CACHE, TRUSTING_CACHE, NO_CACHE,
    };
    /* In turn, so that even a few seeds have both services. */
    unsigned shape = world_seed() % COUNT(shapes);
    unsigned members = shapes[shape].members;

    /* A branch pays for each page that it has to be given afresh. */
    mallopt(M_MMAP_THRESHOLD, 16 * MIB);
    mallopt(M_TRIM_THRESHOLD, 64 * MIB);

    site.has_dedup = shapes[shape].has_dedup;
    site.has_disperse = members > 1;
    site.caching = cachings[(shape + world_seed() / 30) % COUNT(cachings)];
    site.parity = shapes[shape].parity;
    site.block_size = !site.has_dedup && one_in(5) ? 8192 : 4096;
    site.is_tight =
        !(site.has_dedup && site.has_disperse) && world_seed() % 3 == 0;
    site.size = site.is_tight ? LARGE_VOLUME : sizes[below(COUNT(sizes))];
    choose_limits();
    is_cache_on_top = site.caching == REAL_CACHE && one_in(3);

    uint64_t rows = site.parity ? ROOMY_ROWS : 2 * ROOMY_ROWS / members;
    if (site.is_tight)
        rows = RESERVE_ROWS / (site.parity ? 1 : members) +
               HEADROOM / MAX(members - 2 * site.parity, 1) +
               between(50, 120) / (members - site.parity);
    member_size = RING_OFFSET + ring_size + rows * site.block_size;
    while (members-- > 0)
        site_add_member();
    histories_init(site.block_size, site.has_dedup ? 2 : 12);
}

static void survey_member(struct member *member)
{
    struct member_status status;

    for (size_t i = 0; pool_member(store_pool(site.base), i, &status); i++) {
        if (site.has_disperse && strcmp(status.name, member->storage->name))
            continue;
        member->is_retired = status.state == MEMBER_RETIRED;
        member->is_sound = status.state == MEMBER_IN_SYNC &&
                           member->storage->ailment == WELL &&
                           network_joins(&site.relay->process, member->storage);
    }
}

unsigned site_survey(void)
{
    unsigned unsound = 0;

    EACH_MEMBER(member) {
        if (site_is_serving())
            survey_member(member);
        unsound +=
            !member->is_retired && (!member->is_sound || member->is_spoilt);
    }
    return unsound;
}

unsigned site_quorum(void)
{
    return MAX(site.count - site.parity, site.parity + 1);
}

/* ---- The relay ---- */

static void heard(struct instance *relay, const char *type,
                  const struct storm_field *fields)
{
    if (relay == site.relay && !strcmp(type, "ready") && site.ready)
        site.ready();
}

static void describe_disperse(FILE *text, const struct member *backend)
{
    fprintf(text, "--service=disperse,parity=%u,block-size=%u", site.parity,
            site.block_size);
    if (!site.has_dedup)
        fprintf(text, ",size=%" PRIu64, site.size);
    fprintf(text, ",timeout=%" PRIu64 ",rebuild-rate=%" PRIu64, timeout,
            rebuild_rate);
    EACH_MEMBER(member) {
        const char *name = member->storage->name;

        if (member == backend)
            fprintf(text, ",name=%s", name);
        else
            fprintf(text, ",member=%s#%s", network_url(member->storage), name);
        if (member->is_retiring)
            fprintf(text, ",retire=%s", name);
    }
}

void site_start(const char *action)
{
    static const struct observer observer = {.event = heard};
    const struct member *backend = site.members[below(site.count)];
    const char *arguments[8] = {"--backend-timeout=8"}, **next = arguments + 1;
    char dedup[64], disperse[2048];
    FILE *text = must(fmemopen(disperse, sizeof disperse, "w"));

    snprintf(dedup, sizeof dedup, "--service=dedup,size=%" PRIu64, site.size);
    describe_disperse(text, backend);
    fclose(text);
    /* The tenant gives the classes. */
    *next++ = "--service=insight,source=off";
    if (site.caching == REAL_CACHE && is_cache_on_top)
        *next++ = cache_service();
    if (site.has_dedup)
        *next++ = dedup;
    if (site.caching == REAL_CACHE && !is_cache_on_top)
        *next++ = cache_service();
    if (site.has_disperse)
        *next++ = disperse;
    *next++ = network_url(backend->storage);
    *next = action;

    site.relay = instance_new(&observer);
    instance_start(site.relay, arguments);
}

bool site_is_serving(void)
{
    return instance_is_serving(site.relay);
}

bool site_has_term(void)
{
    return site_is_serving() && pool_term(store_pool(site.store)) &&
           pool_term(store_pool(site.base));
}

static bool has_ended(void)
{
    return !instance_is_alive(site.relay);
}

static bool has_opened_or_ended(void)
{
    return site_is_serving() || has_ended();
}

/* As a supervisor would, this starts it again if it says that may help. */
static void start_until(const char *action, bool (*is_over)(void))
{
    for (unsigned tries = 1;; tries++) {
        site_start(action);
        if (!run_until(is_over, LONG_ENOUGH))
            violation("open", "it hangs");
        if (site.relay->outcome.code != EAGAIN || tries == OPEN_TRIES)
            return;
        run_for(3 * SECONDS);
    }
}

const struct storm_error *site_run(const char *action)
{
    start_until(action, has_ended);
    return &site.relay->outcome;
}

bool site_try_open(void)
{
    start_until(NULL, has_opened_or_ended);
    return site_is_serving();
}

void site_open(void)
{
    if (!site_try_open())
        violation("open", "%s", site.relay->outcome.message);
}

void site_stop(void)
{
    site_survey();
    instance_stop(site.relay);
    run_until(has_ended, LONG_ENOUGH);
}

void site_kill(void)
{
    site_survey();
    instance_kill(site.relay);
}

struct store_status site_status(const struct store *store)
{
    struct store_status status;

    store_status(store, &status);
    return status;
}

/* ---- Calls that need a fiber ---- */

static struct {
    storm_callback_fn *work;
    bool has_returned;
} call;

static void make_call(void *context)
{
    call.work(context);
    call.has_returned = true;
}

static bool has_returned(void)
{
    return call.has_returned;
}

void site_call(storm_callback_fn *work, void *context)
{
    call.work = work;
    call.has_returned = false;
    turn_begin(&site.relay->process);
    fiber_start(make_call, context);
    turn_end();
    if (!run_until(has_returned, LONG_ENOUGH))
        violation("serve", "a call into the store never returned");
}
