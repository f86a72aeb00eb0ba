/* Which processes are watched, and which copy or encrypt. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PROCESS_SLOTS 1024

struct process {
    uint64_t key; /* Changes when it runs another program. */
    bool is_watched, is_copier, is_encrypter;
    uint32_t echoes; /* Chunks in a row that it wrote as they had been read. */
};

struct processes {
    struct process known[PROCESS_SLOTS];
    /* Members of the watched tree that names and parents no longer show. */
    uint64_t members[PROCESS_SLOTS];
};

struct tap;

/* For the running thread. Its slot may later pass to another process. */
struct process *processes_find(struct tap *tap, uint64_t task);
bool process_is_copying(const struct process *process);

/* Before the running thread runs another program, or ends. */
void processes_before_exec(struct tap *tap, uint64_t task);
void processes_before_exit(struct tap *tap, uint64_t task);
