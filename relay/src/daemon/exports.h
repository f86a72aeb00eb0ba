/* Further targets, one for each snapshot or clone that is exported. The relay
 * is told the whole list that is wanted, and makes it so. */
#pragma once

#include "core/report.h"
#include "core/stack.h"
#include "target/target.h"

#define EXPORTS_MAX 64

struct export_order {
    struct storm_stage *stage; /* It has open_version. */
    char version[STORM_LABEL_SIZE];
    char target[ISCSI_NAME_MAX + 1];
    struct portal listen; /* With a numeric address. */
    unsigned lun;
    struct accounts accounts;
};

struct exports {
    struct stack *stack;
    const struct target *first; /* The relay's own. */
    TAILQ_HEAD(, exported) all;
    bool is_started;
    struct task settling;

    /* These wait for the exports that are closing. */
    struct storm_report *replies[16];
    size_t reply_count;
    storm_callback_fn *stopped;
    void *stopped_context;
};

void exports_init(struct exports *exports, struct stack *stack,
                  const struct target *first);
/* Replaces the list, and holds the reply until that is done. Before the start
 * it only takes note. */
int exports_set(struct exports *exports, const struct export_order *orders,
                size_t count, struct storm_report *reply,
                struct storm_error *error);
/* Once the stack serves. An export that fails does not hold up the others. */
void exports_start(struct exports *exports);
/* Calls done, later, when none is left. */
void exports_stop(struct exports *exports, storm_callback_fn *done,
                  void *context);
void exports_destroy(struct exports *exports);

/* Adds the list "exports". */
void exports_describe(const struct exports *exports,
                      struct storm_report *report);
