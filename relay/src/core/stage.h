/* One service on one volume: what it may ask, and the calls into it. */
#pragma once

#include "core/disk.h"
#include "core/loop.h"
#include "core/spec.h"

struct storm_stage {
    struct storm_disk disk; /* What the stage exports. */
    struct storm_disk *below;
    struct stack *stack;
    struct storm_service service;
    struct spec spec;
    struct storm_run run;
    const void *key;
    size_t key_length;
    bool is_built_in, is_unasked;
    bool created, started, is_quiescing;
    bool is_behind; /* Something below grew, and the stage has not followed. */
    bool keeps_order; /* If it transforms: it only adds shift to offsets. */
    uint64_t shift;
    unsigned runs_checked; /* By pass.c. */
    void *self;

    /* It has worked on the loop before its start, and has not quiesced. */
    bool is_live;
    struct handover *handover;

    /* For a service with assemble. */
    bool is_assembling;
    struct task *assembled;
    struct storm_error failure;
    uint8_t identity[32];
    struct local_file *files;
};

/* These stand in for callbacks that a service lacks. stage_open and
 * stage_erase block. */
bool stage_uses_classes(const struct storm_stage *stage);
int stage_create(struct storm_stage *stage, struct storm_error *error);
int stage_open(struct storm_stage *stage, bool format,
               struct storm_error *error);
int stage_erase(struct storm_stage *stage, struct storm_error *error);
/* For a service that has assemble. When done runs, failure has the result. */
void stage_assemble(struct storm_stage *stage, struct task *done);
void stage_start(struct storm_stage *stage);
void stage_status(const struct storm_stage *stage, struct storm_report *report);
/* For a service that has command. */
int stage_command(const struct storm_stage *stage, const char *action,
                  const char *argument, struct storm_report *report,
                  struct storm_error *error);
