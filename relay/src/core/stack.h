/* The services of one volume, in order from the initiator to the storage. */
#pragma once

#include "core/stage.h"

#define STACK_MAX_STAGES 16

struct stack {
    /* The owner fills in these five. */
    const struct storm_service *const *builtins;
    struct storm_disk *volume;
    struct storm_run run;
    int (*add_leg)(struct stack *stack, const char *url,
                   struct storm_disk **leg, struct storm_error *error);
    int (*stop)(struct stack *stack, struct storm_error *error);

    struct storm_stage stages[STACK_MAX_STAGES + 1]; /* One comes unasked. */
    size_t count;

    unsigned plaintext_reads; /* No stage quiesces while one is open. */
    size_t quiesced, quiesce_end;
    bool is_dismantling;
    storm_callback_fn *quiet;
    void *quiet_context;
};

/* Adds a service below the others, and checks its options. */
int stack_add(struct stack *stack, const char *text, struct storm_error *error);
/* After the last stack_add. If a stage uses classes and none is insight, puts
 * that above the first stage that does, or that transforms. */
int stack_supply_classes(struct stack *stack, struct storm_error *error);
/* After that. Gives memory= to an insight that has none. */
void stack_limit_insight(struct stack *stack, const char *memory);
/* The first built-in insight, asked for or not, or NULL. */
const struct storm_stage *stack_insight(const struct stack *stack);
struct storm_stage *stack_find(struct stack *stack, const char *name);
/* The disk that the initiator sees. */
struct storm_disk *stack_top(struct stack *stack);
/* The last stage if it has assemble, or NULL. The others stand on it. */
struct storm_stage *stack_base(struct stack *stack);
/* The disk that formats lie on: what the base exports, or else the volume. */
struct storm_disk *stack_floor(struct stack *stack);
/* Whether a service above the base does. */
bool stack_keeps_format(const struct stack *stack);
bool stack_transforms(const struct stack *stack);
/* Whether the stored data is of use only through these services. */
bool stack_owns_data(const struct stack *stack);
/* Likewise for the base: its legs are not plain copies. */
bool stack_base_owns_data(const struct stack *stack);
/* Whether a cache writes back. Its log has a format, though the volume has
 * none.
 */
bool stack_has_log(const struct stack *stack);
void stack_forget_keys(struct stack *stack);
/* The lowest stage that has yet to follow a growth, or NULL. */
const struct storm_stage *stack_laggard(const struct stack *stack);

/* The life of a stack, in order. Keys are needed only during stack_create.
 * stack_open blocks, and with format it formats each stage before opening.
 * It and stack_quiesce leave out the base, which stage_assemble brings up
 * before them, and stack_dismantle takes down after them, with any other stage
 * that is still live. */
int stack_create(struct stack *stack, struct storm_error *error);
int stack_open(struct stack *stack, bool format, struct storm_error *error);
void stack_start(struct stack *stack);
void stack_quiesce(struct stack *stack, storm_callback_fn *done, void *context);
void stack_dismantle(struct stack *stack, storm_callback_fn *done,
                     void *context);
/* Counts off one of plaintext_reads. */
void stack_end_read(struct stack *stack);
void stack_destroy(struct stack *stack);
