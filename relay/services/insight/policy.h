/* The class of a file: by its size, unless the tenant overrides that. */
#pragma once

#include "mark.h"
#include "paths/pathglob.h"

#define POLICY_MAX_OVERRIDES 256

struct override {
    struct glob glob;
    uint32_t io_class;
};

struct policy {
    struct override *overrides; /* The first that covers a path counts. */
    size_t count;
};

/* Reads the options. There is nothing to free after a failure. */
int policy_load(struct policy *policy, const struct storm_stage *stage,
                struct storm_error *error);
void policy_free(struct policy *policy);

uint32_t class_of_size(uint64_t size);
/* NULL if none covers the path. */
const struct override *policy_find(const struct policy *policy,
                                   const char *path);
/* Whether moving a directory may change the class of a file beneath it. */
bool policy_tells_apart(const struct policy *policy, const char *directory,
                        const char *other);
