#include "voters.h"

#include <assert.h>
#include <string.h>

void voters_add(struct voters *voters, uint64_t id, const char *name)
{
    assert(voters->count < RECORD_WITNESSES);
    struct voter *voter = &voters->each[voters->count++];
    voter->id = id;
    strcpy(voter->name, name);
}

bool voters_have(const struct voters *voters, uint64_t id)
{
    for (size_t i = 0; i < voters->count; i++)
        if (voters->each[i].id == id)
            return true;
    return false;
}

bool voters_have_name(const struct voters *voters, const char *name)
{
    for (size_t i = 0; i < voters->count; i++)
        if (!strcmp(voters->each[i].name, name))
            return true;
    return false;
}

bool voters_equal(const struct voters *a, const struct voters *b)
{
    if (a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (!voters_have(b, a->each[i].id) ||
            !voters_have_name(b, a->each[i].name))
            return false;
    return true;
}

static size_t in_common(const struct voters *a, const struct voters *b)
{
    size_t count = 0;
    for (size_t i = 0; i < a->count; i++)
        count += voters_have(b, a->each[i].id);
    return count;
}

bool voters_can_open(const struct voters *voters, const struct voters *present)
{
    return 2 * in_common(voters, present) > voters->count;
}

bool voters_can_write(const struct voters *voters, const struct voters *present)
{
    return 2 * in_common(voters, present) >= voters->count;
}
