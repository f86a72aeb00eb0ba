/* What the index holds: a block with some checksum was once at some address. */
#pragma once

#include "store/base.h"

struct hint {
    uint64_t key;     /* The checksum, shuffled: keys are spread evenly. */
    uint64_t address; /* 0 where there is no hint. */
};

/* Which of so many equal shares of all keys this one is in. It keeps order. */
static inline uint64_t key_share(uint64_t key, uint64_t shares)
{
    return (unsigned __int128)key * shares >> 64;
}
