/* A system call of the running thread, as it begins or ends. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct call {
    uint64_t frame; /* Its address, which no other open call has. */
    uint64_t task;
    uint32_t number;
    uint64_t argument[6];
    /* At its end. RESULT_UNKNOWN if the thread goes on in a signal handler. */
    int64_t result;
};

struct tap;
