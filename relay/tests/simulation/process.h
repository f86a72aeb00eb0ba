/* A simulated process. This stands in for core/loop.c: each process has tasks
 * and timers of its own, and its threads take turns with its loop. */
#pragma once

#include "core/loop.h"
#include "world.h"

TAILQ_HEAD(task_queue, task);

struct process {
    /* The owner fills in these. stopped ends the turn that called loop_stop. */
    char name[16];
    void (*stopped)(struct process *process);

    bool is_alive, is_stopping;
    struct task_queue deferred, late, last;
    TAILQ_HEAD(, timer) timers; /* Soonest first. */
    struct alarm alarm;
};

/* The process whose turn it is, or NULL. */
extern struct process *running;

void process_start(struct process *process);
/* Between turns. Nothing of it runs again. */
void process_kill(struct process *process);

/* The relay's code runs only between these. The second runs the tasks. */
void turn_begin(struct process *process);
void turn_end(void);
