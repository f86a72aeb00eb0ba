/* The witnesses whose word counts. */
#pragma once

#include "record.h"

/* A witness gets a new id whenever it is labelled, so one that has forgotten
 * its records is never taken for the voter that it was. */
struct voter {
    uint64_t id;
    char name[RECORD_NAME_SIZE];
};

struct voters {
    size_t count;
    struct voter each[RECORD_WITNESSES];
};

void voters_add(struct voters *voters, uint64_t id, const char *name);
bool voters_have(const struct voters *voters, uint64_t id);
bool voters_have_name(const struct voters *voters, const char *name);
bool voters_equal(const struct voters *a, const struct voters *b);

/* Whether those present are enough. Any that are enough to open have one in
 * common with any others that are enough, to open or to write. */
bool voters_can_open(const struct voters *voters, const struct voters *present);
bool voters_can_write(const struct voters *voters,
                      const struct voters *present);
