/* The socket that a tap connects to, and the messages that come over it. */
#pragma once

#include "../mark.h"
#include "tap/protocol.h"

/* A message that keeps the protocol's limits. It lasts for the call. */
struct message {
    uint32_t type; /* enum tap_type, up to TAP_COPYING. */

    /* Of chunks. */
    uint8_t io_class, flags;
    size_t count;
    const uint8_t *sums; /* As on the wire. */
    const char *path;    /* Empty if it is not known. */

    /* Of a range. */
    uint64_t file, start, end;
};

struct audience {
    void (*hear)(void *context, const struct message *message);
    /* No more has come for now. */
    void (*pause)(void *context);
};

struct listener;

int listener_check_path(const char *path, struct storm_error *error);
struct listener *listener_new(const char *path, const struct audience *audience,
                              void *context);
/* Worker. Makes the socket, in place of one that nobody listens on. */
int listener_open(struct listener *listener, struct storm_error *error);
void listener_start(struct listener *listener);
/* Hears what has come, without waiting for the loop to get to it. */
void listener_drain(struct listener *listener);
bool listener_is_connected(const struct listener *listener);
/* False if the tap leaves files out, or has dropped messages of late. */
bool listener_hears_all(const struct listener *listener);
void listener_status(const struct listener *listener,
                     struct storm_report *report);
void listener_stop(struct listener *listener);
void listener_free(struct listener *listener);
