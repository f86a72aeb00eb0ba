/* What a service with a store does above the library: it serves one version,
 * takes commands about the others, opens them for export, and reports what
 * --check finds. doc/source/admin/versions.rst says what users see. */
#pragma once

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
    {.name = "check", .choices = "all|open", .fallback = "all",                \
     .description = "Whether --check reads all that is stored."}
// clang-format on

/* The first member of the service's own struct, so that self points to it. */
struct steward {
    struct storm_stage *stage;
    struct store *store;         /* The service sets this. */
    struct store_volume *volume; /* The one that is served, while it is open. */

    /* From the options. size is 0 if it is not given. */
    const char *version;
    uint64_t size;
    bool is_salvage;

    /* The rest is the steward's own. */
    LIST_HEAD(, opened_version) opened;
    struct fiber_lock ordering;
    const char *rolling_back; /* The name of a volume, or NULL. */
    unsigned fibers;
    bool is_closing;
    struct condition changed;
};

/* In create. */
int steward_init(struct steward *steward, struct storm_stage *stage,
                 struct storm_error *error);
/* Fiber, once the store is open. Attaches the volume, and lets it grow to
 * size=. For --check it reads the store, and fails if anything is lost. */
int steward_open(struct steward *steward, struct storm_error *error);
/* Starts a fiber that steward_close waits for, once it has closed the store. */
void steward_employ(struct steward *steward, storm_callback_fn *run,
                    void *context);
/* Fiber, in quiesce. Carries out a rollback that has waited for that, and
 * detaches the volume. */
void steward_detach(struct steward *steward);
/* Fiber, in quiesce. That, and store_close. */
void steward_close(struct steward *steward);

/* Adds the figures for space and versions. */
void steward_status(const struct steward *steward,
                    const struct store_status *status,
                    struct storm_report *report);
/* others names the service's own actions, as "a, b, ", for an error. */
int steward_command(struct steward *steward, const char *action,
                    const char *argument, const char *others,
                    struct storm_report *report, struct storm_error *error);

/* The service's callbacks of those names. */
int steward_open_version(void *self, const char *name, struct storm_disk **disk,
                         struct storm_error *error);
void steward_close_version(void *self, struct storm_disk *disk);
