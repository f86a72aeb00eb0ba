/* Finding, attaching and listing volumes and snapshots. */
#pragma once

#include "state.h"

#define ANY_KIND VERSION_NONE

/* It lasts until the next checkpoint ends. */
static inline const struct version *version_at(const struct store *store,
                                               unsigned number)
{
    return &store->catalogue.versions[number];
}

int version_check_name(const char *name, struct storm_error *error);
int version_check_size(uint64_t size, uint32_t block_size,
                       struct storm_error *error);
int version_find(const struct store *store, const char *name,
                 enum version_kind kind, unsigned *number,
                 struct storm_error *error);
bool version_is_attached(const struct store *store, unsigned number);
