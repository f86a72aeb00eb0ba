/* One volume's way from start to stop: legs, then the stack, then the target
 * or a copy. */
#pragma once

#include "core/copy.h"
#include "daemon/config.h"
#include "daemon/exports.h"
#include "initiator/leg.h"
#include "passive/passive.h"
#include "target/target.h"

#define RELAY_MAX_LEGS 160

enum relay_state {
    RELAY_WAITING,
    RELAY_OPENING,
    RELAY_SERVING,
    RELAY_COPYING,
    RELAY_STOPPING,
};

struct relay_leg {
    struct leg leg;
    struct relay *relay;
    char *url; /* As a service gave it, or NULL. */
};

struct relay {
    const struct config *config;
    enum relay_state state;
    char backend_secret[CHAP_TEXT_MAX + 1], plain_secret[CHAP_TEXT_MAX + 1];
    struct account backend_account; /* What it must prove, if it has a name. */
    struct accounts leg_secrets;    /* By a further leg's URL, or its user. */
    struct relay_leg *legs[RELAY_MAX_LEGS]; /* The first is the back end. */
    size_t leg_count, legs_awaited;
    uint64_t dialled_at;
    struct stack stack;
    struct task assembled;
    struct target target;
    struct exports exports;
    unsigned targets_awaited; /* Of those two, while it stops. */
    struct passive passive;   /* Has no sessions in active mode. */
    struct leg *plain;        /* The other end of an import or export. */
    struct copy copy;

    /* Why the relay ended, once the loop has stopped. The code 0 is success. */
    struct storm_error outcome;
};

/* The services that need no plugin, and then NULL. */
extern const struct storm_service *const relay_builtins[];

/* Checks all that can be checked without keys or storage. */
int relay_init(struct relay *relay, const struct config *config,
               struct storm_error *error);
/* Carries out the action, and stops the loop when it is over. */
void relay_start(struct relay *relay);
/* For a relay that is serving. */
void relay_stop(struct relay *relay);
void relay_destroy(struct relay *relay);
