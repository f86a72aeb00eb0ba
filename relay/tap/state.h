/* All that the tap remembers. Every table has a fixed size. */
#pragma once

#include "files.h"
#include "followed.h"
#include "guest/kernel.h"
#include "memo.h"
#include "names.h"
#include "options.h"
#include "outbox.h"
#include "processes.h"
#include "transfers.h"
#include "uring.h"

/* A system call that has not returned, and whose result matters. */
struct pending {
    uint64_t frame; /* Its address, or 0. */
    uint64_t ip;
    uint32_t number;
    bool is_named;
};

#define PENDING_SETS 512
#define PENDING_WAYS 4

/* It starts afresh when the guest boots. */
struct records {
    struct pending pending[PENDING_SETS][PENDING_WAYS];
    struct {
        uint64_t frame, task;
    } last_caller; /* Since threads were last switched. */
    struct processes processes;
    struct files files;
    struct names names;
    struct transfers transfers;
    struct rings rings;
    struct followed followed;
    struct memo memo;
    uint64_t next_copy_notice;
    /* File systems write a file out as it is closed, if it was truncated. */
    bool close_writes_back;
    /* So they do before a direct read, once some file is open for that. */
    bool reads_write_back;
};

struct tap {
    struct options options;
    struct kernel kernel;
    bool knows_kernel, doubts_kernel;
    const char *problem; /* With the kernel, as last reported. */
    uint64_t next_tick;
    struct records records;
    struct outbox outbox;
};
