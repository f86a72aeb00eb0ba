/* What a service with a store does above the library: it serves one version,
 * takes commands about the others, opens them for export, and reports what
 * --check finds. doc/source/admin/versions.rst says what users see. */
#pragma once

#include "shelf/shelf.h"
#include "store/base.h"
#include "store/fiber.h"
#include "store/store.h"

/* For the service's list, which must also have "size". */
// clang-format off
#define STEWARD_OPTIONS                                                        \
    {.name = "version",                                                        \
     .description = "The snapshot or clone to use in place of the volume."},   \
    {.name = "salvage", .choices = "yes|no", .fallback = "no",                 \
     .description = "Serve what can be read, read-only, despite damage."},     \
    {.name = "memory",                                                         \
     .description = "For the map's cache and unflushed writes: 16M to 128M."}, \
    {.name = "check", .choices = "all|open|unused", .fallback = "all",         \
     .description = "Whether --check reads all that is stored."}
// clang-format on

/* The first member of the service's own struct, so that self points to it. */
struct steward {
    struct storm_stage *stage;
    struct store_volume *volume; /* The one that is served, while it is open. */

    /* The service sets these, after steward_init. */
    struct store *store;
    bool has_legs;           /* Not one plain disk. */
    storm_callback_fn *stop; /* Fiber. Ends its own work, before the close. */

    /* From the options. size is 0 unless it is given as a number. */
    const char *version;
    uint64_t size;
    uint64_t memory;                  /* For store_config. */
    const struct storm_disk *ceiling; /* Likewise. */
    bool follows_room, is_salvage;

    /* The rest is the steward's own. */
    LIST_HEAD(, opened_version) opened;
    struct shelf *cache; /* One above, which may hold writes back; or NULL. */
    struct fiber_lock ordering;
    const char *rolling_back; /* The name of a volume, or NULL. */
    unsigned fibers;
    bool is_started, is_closing;
    bool has_failed_to_close;   /* So the last writes may not be durable. */
    bool is_growing, owes_size; /* The relay has yet to be told of it. */
    struct condition changed;
    const char *announced_trouble; /* The type of its event, or NULL. */
    storm_callback_fn *quiet;
    void *quiet_context;
};

/* In create. */
int steward_init(struct steward *steward, struct storm_stage *stage,
                 struct storm_error *error);
/* Fiber, once the store is open. Attaches the volume, and lets it grow to
 * size=. For --check it reads the store, and fails if anything is lost. */
int steward_open(struct steward *steward, struct storm_error *error);
/* Starts a fiber that steward_quiesce waits for, once it has closed the store.
 */
void steward_employ(struct steward *steward, storm_callback_fn *run,
                    void *context);
/* Fiber. Leaves every member blank, and the store closed. */
int steward_erase(struct steward *steward, struct storm_error *error);

/* Whether anyone reads events. Any other run prints one line, if it fails. */
bool steward_is_watched(const struct steward *steward);
/* For pool_config. */
void steward_pool_changed(void *self);
/* Adds the health, and the figures for space and versions. */
void steward_status(const struct steward *steward,
                    const struct store_status *status,
                    struct storm_report *report);
/* others names the service's own actions, as "a, b, ", for an error. */
int steward_command(struct steward *steward, const char *action,
                    const char *argument, const char *others,
                    struct storm_report *report, struct storm_error *error);

/* The service's callbacks of those names. */
void steward_start(void *self);
void steward_resize(void *self);
void steward_quiesce(void *self, storm_callback_fn *done, void *context);
int steward_open_version(void *self, const char *name, struct storm_disk **disk,
                         struct storm_error *error);
void steward_close_version(void *self, struct storm_disk *disk);
