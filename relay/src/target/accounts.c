#include "target/accounts.h"

#include <errno.h>
#include <string.h>

int accounts_add(struct accounts *accounts, const char *name,
                 const char *secret, struct storm_error *error)
{
    if (!*name || strlen(name) > CHAP_TEXT_MAX || !*secret ||
        strlen(secret) > CHAP_TEXT_MAX)
        return storm_fail(error, EINVAL,
                          "an account needs a name and a secret, each of 1 to "
                          "%d bytes",
                          CHAP_TEXT_MAX);
    if (accounts_find(accounts, name))
        return storm_fail(error, EINVAL, "the account %s is given twice", name);
    if (accounts->count == ACCOUNTS_MAX)
        return storm_fail(error, EINVAL, "more than %d accounts", ACCOUNTS_MAX);

    struct account *account = &accounts->entries[accounts->count++];
    strcpy(account->name, name);
    strcpy(account->secret, secret);
    return 0;
}

const struct account *accounts_find(const struct accounts *accounts,
                                    const char *name)
{
    for (size_t i = 0; i < accounts->count; i++)
        if (!strcmp(accounts->entries[i].name, name))
            return &accounts->entries[i];
    return NULL;
}

bool accounts_keep(const struct accounts *before, const struct accounts *after,
                   const char *name)
{
    const struct account *old = accounts_find(before, name);
    const struct account *new = accounts_find(after, name);

    if (!old)
        return !after->required;
    return new && !strcmp(old->secret, new->secret);
}
