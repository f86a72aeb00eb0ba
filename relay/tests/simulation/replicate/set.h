/* A replicated volume: its stores, and the relay that is kept running on them.
 */
#pragma once

#include "instance.h"
#include "storage.h"

#define MAX_MEMBERS 5

/* The first block, where the relay has a landmark unless the guest writes. */
#define LABEL_SIZE (4 * KIB)

struct member {
    struct storage *store;
    bool is_retiring;
    bool is_lost; /* For good. It is retiring, and its URL is not given. */

    /* For a copy: what the relay says, and when it last had cause for doubt. */
    bool is_in_sync;
    uint64_t doubted;
};

struct members {
    struct member *at[MAX_MEMBERS];
    size_t count;
};

#define EACH(one, members)                                                     \
    for (struct member *const *at_ = (members).at, *one;                       \
         at_ < (members).at + (members).count && (one = *at_); at_++)

struct set {
    /* The first copy is the back end. A witness shares a host with the copy
     * that has the same place. */
    struct members copies, witnesses;
    struct storage *state_file; /* In place of witnesses, or NULL. */
    uint64_t room;              /* What a copy can grow to. */
    uint64_t timeout, rebuild_rate;

    struct instance *relay;     /* The latest, or NULL. */
    struct instance *old_relay; /* One that it is replacing, or NULL. */
    const char *awaited;        /* The type of an event, or NULL for any. */
    bool has_news;              /* A relay has emitted one. */
    bool has_label;             /* A blank copy cannot pass for a good one. */
    bool may_lack_proof;        /* Enough was destroyed to need --choose. */
    bool owes_rescan;           /* Copies grew while no relay could be told. */
    bool has_rot;               /* A copy was changed on purpose. */
};

extern struct set set;

/* Makes the stores. The original holds data, and the model knows it. */
void set_init(void);
/* Adds a blank copy, and a witness beside it. It takes a restart. */
void set_add_host(void);
void set_remove(struct members *members, struct member *member);
struct member *any_of(const struct members *members);
/* Of the smallest copy that is to stay. */
uint64_t set_size(void);
void set_each_store(void (*visit)(struct storage *store));
/* Only those that hold the records. */
void set_each_home(void (*visit)(struct storage *store));

/* Starts a relay, with up to two more arguments that may be NULL. */
struct instance *set_start(const char *action, const char *argument);
/* From now on a relay is started whenever none is running, or no longer. */
void set_supervise(bool is_on);
bool set_is_serving(void);
bool set_has_ended(void);
