#include "extents.h"

#include <search.h>

struct extent extent_within(struct extent extent, uint64_t offset, uint64_t end)
{
    uint64_t first = MAX(offset, extent.offset);

    extent.length = excess(MIN(end, extent_end(&extent)), first);
    if (extent.op == STORM_WRITE)
        extent.position += first - extent.offset;
    extent.offset = first;
    return extent;
}

/* Two that overlap are equal, so a search finds the one nearest the root. */
static int compare(const void *one, const void *other)
{
    const struct extent *a = one, *b = other;

    return extent_end(a) <= b->offset ? -1 : extent_end(b) <= a->offset;
}

static struct extent *find(const struct extents *map, uint64_t offset,
                           uint64_t end)
{
    struct extent range = {.offset = offset, .length = end - offset};
    struct extent **node =
        offset < end ? tfind(&range, &map->root, compare) : NULL;

    return node ? *node : NULL;
}

static void insert(struct extents *map, struct extent extent)
{
    if (extent.length &&
        !tsearch(duplicate(&extent, sizeof extent), &map->root, compare))
        abort();
}

static void cut(struct extents *map, uint64_t offset, uint64_t end)
{
    struct extent *found;

    while ((found = find(map, offset, end))) {
        tdelete(found, &map->root, compare);
        insert(map, extent_within(*found, 0, offset));
        insert(map, extent_within(*found, end, UINT64_MAX));
        free(found);
    }
}

void extents_put(struct extents *map, struct extent extent)
{
    cut(map, extent.offset, extent_end(&extent));
    insert(map, extent);
}

void extents_list(const struct extents *map, uint64_t offset, uint64_t end,
                  extent_list *list)
{
    const struct extent *found = find(map, offset, end);

    if (!found)
        return;
    extents_list(map, offset, found->offset, list);
    PUSH(*list, extent_within(*found, offset, end));
    extents_list(map, extent_end(found), end, list);
}

void extents_retire(struct extents *map, uint64_t offset, uint64_t end,
                    uint64_t position)
{
    extent_list list = {0};

    extents_list(map, offset, end, &list);
    EACH(extent, list)
        if (extent->position < position)
            cut(map, extent->offset, extent_end(extent));
    CLEAR(list);
}

void extents_clear(struct extents *map)
{
    tdestroy(map->root, free);
    map->root = NULL;
}
