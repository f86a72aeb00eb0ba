/* For the large tables at both ends of a tap. */
#pragma once

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE (2 << 20)

/* Zeroes, to be freed with free, or NULL. Lookups go all over such a table, and
 * with small pages each would miss the TLB. */
static inline void *new_huge_table(size_t size)
{
    void *table;

    if (posix_memalign(&table, HUGE_PAGE, size))
        return NULL;
    madvise(table, size, MADV_HUGEPAGE);
    return memset(table, 0, size);
}
