/* What the tap does at each system call of x86-64 Linux. */
#pragma once

#include "call.h"

struct handler {
    /* Returns whether leave is to follow. Without it, leave always does. */
    bool (*enter)(struct tap *tap, const struct call *call);
    void (*leave)(struct tap *tap, const struct call *call);
    /* It may write dirty pages out, so the relay must have heard of them. */
    bool may_write_back;
    /* leave has nothing to do unless the thread went to a disk. */
    bool only_reads;
};

/* NULL for a call of no interest. */
const struct handler *calls_handler(uint32_t number);
/* Whether the call may write dirty pages out, as things stand. */
bool calls_may_write_back(const struct tap *tap, uint32_t number);
/* The class that iread or iwrite put in the fifth argument, or NO_CLASS. */
int calls_named_class(uint64_t argument);
