/* One run of storm-relay, from its command line to its end. This stands in for
 * main.c, the iSCSI target and the event stream; the rest is real. */
#pragma once

#include <jansson.h>

#include "daemon/relay.h"
#include "process.h"

struct instance;

/* Each may be NULL. */
struct observer {
    /* An event of the relay or a service. It comes in the relay's turn. */
    void (*event)(struct instance *instance, const char *type,
                  const struct storm_field *fields);
    void (*ended)(struct instance *instance);
};

struct instance {
    struct process process;
    const struct observer *observer;
    struct guest *guest; /* From when it serves. */
    /* Why it ended. The code is 0 for success, and EINTR if it was killed. */
    struct storm_error outcome;
    struct alarm grace;
    struct config config;
    struct relay relay;
};

struct instance *instance_new(const struct observer *observer);
/* The arguments end with NULL. */
void instance_start(struct instance *instance, const char *const *arguments);
bool instance_is_alive(const struct instance *instance);
bool instance_is_serving(const struct instance *instance);
/* SIGTERM and SIGKILL. */
void instance_stop(struct instance *instance);
void instance_kill(struct instance *instance);

/* For one that is serving: asks every leg for its size. */
void instance_rescan(struct instance *instance);
/* Likewise. These return what the last service says, for the caller to release.
 */
json_t *instance_status(struct instance *instance);
json_t *instance_command(struct instance *instance, const char *action,
                         const char *argument);

/* The text of an event's field, or "". */
const char *field_text(const struct storm_field *fields, const char *name);
