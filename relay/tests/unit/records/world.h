/* Stands in for the relay around the records: a clock, and volumes whose
 * requests take a random time, hang, fail, tear and land late. */
#pragma once

#include "../check.h"
#include "records.h"

#define VOLUMES 5
#define TIMEOUT_MS 2000

struct volume {
    uint8_t bytes[RECORDS_SIZE];
    uint64_t size;
    bool hangs, refuses_writes;
    unsigned writes;
};

extern struct volume volumes[VOLUMES];

/* A relay's leg to a volume. */
struct storm_disk {
    struct relay *relay;
    struct volume *volume;
    struct storm_geometry geometry;
    struct storm_leg_state state;
};

struct relay {
    struct records *records;
    struct storm_disk legs[RECORD_WITNESSES];
    size_t leg_count;
    bool has_ended, is_fenced, is_closed;
    enum records_outcome outcome;
    struct storm_error error;
    char events[256]; /* Such as "b-b+a=": failed, restored, retired. */
    void (*committed)(struct relay *relay);
};

/* Blank volumes, all within reach. No relay may be left. */
void world_reset(unsigned seed);
void world_run(uint64_t milliseconds);
/* Ends or restores every relay's connection. */
void world_set_reachable(int volume, bool is_reachable);
/* Drops the writes that dead relays have left on their way. */
void world_drop_late_writes(void);

/* Each letter is a witness: "a" is volume 0, and so on. A capital leads to the
 * same volume under another name. */
struct relay *relay_new(const char *letters);
/* Starts records_read, records_open or records_force. */
void relay_begin(struct relay *relay,
                 void (*call)(struct records *, records_done_fn *, void *));
enum records_outcome relay_wait(struct relay *relay);
void relay_close(struct relay *relay);
/* Its open writes may yet land, in part. */
void relay_crash(struct relay *relay);
