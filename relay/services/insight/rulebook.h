/* The class of a file: by its size, unless the tenant overrides that. */
#pragma once

#include "mark.h"
#include "paths/pathglob.h"

#define RULEBOOK_MAX_OVERRIDES 256

struct override {
    struct glob glob;
    uint32_t io_class;
};

struct rulebook {
    struct override *overrides; /* The first that covers a path counts. */
    size_t count;
};

/* Reads the options. There is nothing to free after a failure. */
int rulebook_load(struct rulebook *rulebook, const struct storm_stage *stage,
                  struct storm_error *error);
void rulebook_free(struct rulebook *rulebook);

uint32_t class_of_size(uint64_t size);
/* NULL if none covers the path. */
const struct override *rulebook_find(const struct rulebook *rulebook,
                                     const char *path);
/* Whether moving a directory may change the class of a file beneath it. */
bool rulebook_tells_apart(const struct rulebook *rulebook,
                          const char *directory, const char *other);
