#include "peek.h"

struct pointer store_peek(const struct store *store, uint64_t position)
{
    uint64_t volume = position / MAX_BLOCKS - 1, block = position % MAX_BLOCKS;
    struct pointer absent;

    if (volume >= catalogue_size(&store->catalogue))
        return (struct pointer){0};

    const struct entry *entry = log_find(&store->log, volume, block);
    if (entry)
        return entry->pointer;

    const struct node *leaf = nodes_peek(
        &store->cache, store->catalogue.versions[volume].tree, block, &absent);
    return leaf ? leaf->children[child_index(1, block)] : (struct pointer){0};
}

bool peek_knows_leaf(const struct store *store, unsigned volume, uint64_t block)
{
    struct pointer absent;

    return log_touches_leaf(&store->log, volume, block) ||
           nodes_peek(&store->cache, store->catalogue.versions[volume].tree,
                      block, &absent);
}

/* Only the snapshot that the volume descends from is asked. While a node of its
 * tree is not in memory, the answer is yes, as for most blocks of a clone. */
struct ancestry peek_ancestry(struct store *store, unsigned volume,
                              uint64_t block, unsigned pin)
{
    const struct version *versions = store->catalogue.versions;
    unsigned parent = versions[volume].parent;
    struct pointer absent;

    if (versions[volume].kind == VERSION_SNAPSHOT)
        return (struct ancestry){.is_all_base = true};
    if (parent >= catalogue_size(&store->catalogue))
        return (struct ancestry){0};

    const struct node *leaf =
        nodes_peek(&store->cache, versions[parent].tree, block, &absent);
    if (absent.address && pool_has_listener(store->pool))
        nodes_prefetch(store, absent, pin);
    return (struct ancestry){absent.address, leaf};
}
