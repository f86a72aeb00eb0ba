/* Where classes come from. */
#pragma once

#include "late.h"
#include "rulebook.h"
#include "tally.h"

/* What a source works with. */
struct means {
    struct storm_stage *stage;
    struct storm_disk *below;
    struct rulebook rulebook;
    uint64_t memory; /* For a view. */
    bool is_quick;   /* It indexes nothing while the guest works. */
    struct tally tally;
    struct late late;
};

/* As in struct storm_service. Only resize may be NULL. */
struct source {
    void *(*create)(struct means *means);
    int (*open)(void *self, struct storm_error *error);
    void (*start)(void *self);
    void (*submit)(void *self, struct storm_io *io);
    void (*resize)(void *self);
    void (*quiesce)(void *self, storm_callback_fn *done, void *context);
    void (*status)(void *self, struct storm_report *report);
    void (*destroy)(void *self);
};

extern const struct source view_source, tap_source;
