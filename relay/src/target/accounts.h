/* The CHAP accounts that initiators may log in with. */
#pragma once

#include <storm/service.h>

#include "iscsi/chap.h"

#define ACCOUNTS_MAX 32

struct account {
    char name[CHAP_TEXT_MAX + 1];
    char secret[CHAP_TEXT_MAX + 1];
};

/* A zeroed struct lets anyone in. */
struct accounts {
    bool required;
    size_t count;
    struct account entries[ACCOUNTS_MAX];
};

int accounts_add(struct accounts *accounts, const char *name,
                 const char *secret, struct storm_error *error);
const struct account *accounts_find(const struct accounts *accounts,
                                    const char *name);
/* Whether one who got in under this name, which may be empty, still would. */
bool accounts_keep(const struct accounts *before, const struct accounts *after,
                   const char *name);
