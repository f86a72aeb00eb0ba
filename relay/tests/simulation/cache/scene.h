/* A volume, perhaps a log, and the relay with a cache that serves them. */
#pragma once

#include "../instance.h"
#include "../storage.h"

/* Far longer than any time-out of the relay's. */
#define LONG_ENOUGH (600 * SECONDS)

struct scene {
    struct storage *volume, *log; /* log is NULL to write through. */
    struct instance *relay;
    bool is_paused;
};

extern struct scene scene;

/* Leaves the relay serving. */
void scene_init(void);
void scene_grow(void);
/* Makes everything well, and waits until no request is open. */
void scene_calm(void);

/* Starts a relay, and does not wait for it. action may be NULL. */
void relay_launch(const char *action);
/* Waits until it serves or has ended, and returns whether it serves. */
bool relay_settles(void);
/* Starts one that must come to serve, if need be after a cure. */
void relay_open(void);
void relay_kill(void);
/* Returns whether it stopped well. */
bool relay_shut_down(void);

/* Reads through the relay, with the model looking on. */
void relay_read(uint64_t offset, uint64_t length, void *data);
/* Gives any class and hints. */
void mislabel(struct storm_io *io);
