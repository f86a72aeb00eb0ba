/* The members of one store, and the relay that serves it. */
#pragma once

#include "instance.h"
#include "storage.h"
#include "store/store.h"

#define MAX_MEMBERS 9

struct member {
    struct storage *storage;
    /* The relay says that it is in-sync, and nothing has befallen it since. */
    bool is_sound;
    bool is_spoilt; /* It was wiped or corrupted, and is yet to be healed. */
    bool is_retiring, is_retired;
    bool is_written_off; /* It is to retire, and no healing brings it back. */
};

struct site {
    bool has_disperse, has_dedup;
    unsigned parity, block_size;
    uint64_t size; /* Of the first volume. */
    bool is_tight; /* The volumes can hold more than the members. */
    /* With a cache, requests have random classes. */
    enum caching {
        NO_CACHE,
        REAL_CACHE,
        TRUSTING_CACHE, /* trusting_shelf.h, above the lowest store. */
    } caching;
    struct member *members[MAX_MEMBERS];
    unsigned count;

    bool is_formatted, is_being_erased;
    struct instance *relay, *old_relay; /* The second is NULL, or a rival. */
    /* The relay's, while it serves. They differ if dedup is above disperse. */
    struct store *store, *base;
    /* More may fail than the parity covers, and so may requests. */
    bool is_stormy;
    /* The tick at which a member last lost something that was not flushed. */
    uint64_t last_loss;

    /* Each may be NULL. writing runs just before a member carries one out. */
    void (*writing)(void);
    void (*ready)(void);
};

extern struct site site;

#define EACH_MEMBER(member)                                                    \
    for (struct member **at_##member = site.members, *member;                  \
         at_##member < site.members + site.count && (member = *at_##member);   \
         at_##member++)

/* Chooses the services and the shape, and makes blank members. */
void site_init(void);
/* These two take effect at the next start. */
void site_add_member(void);
void site_remove_retired(void);
/* The relay hears of it at once. */
void site_grow_members(void);

/* action is such as "--format", or NULL to serve. */
void site_start(const char *action);
/* Likewise, and waits for its end. Returns its outcome. */
const struct storm_error *site_run(const char *action);
/* Starts one, and returns whether it has come to serve. */
bool site_try_open(void);
/* It must. */
void site_open(void);
void site_stop(void);
void site_kill(void);

bool site_is_serving(void);
/* Whether this relay has taken the store over, and does not merely read. */
bool site_has_term(void);
/* For one that is serving. */
struct store_status site_status(const struct store *store);
/* Runs work on a fiber of the relay, and waits for it. */
void site_call(storm_callback_fn *work, void *context);

/* Brings is_sound and is_retired up to date, and counts the unsound. */
unsigned site_survey(void);
/* How many members a writer needs. */
unsigned site_quorum(void);
