#include "draft.h"

#include "store/basket.h"
#include "store/map/merge.h"

/* If even a mark finds no room for the weak blocks, they stay in their rows.
 * Those are suspects, so the mender will see to them. */
static bool may_copy_weak(const struct store *store)
{
    return store->is_room_unknown || store_room(store, FOR_CHECKPOINT, 0) >= 0;
}

static void copy_weak(struct scribe *scribe, struct entry *changes,
                      size_t count)
{
    struct store *store = scribe->store;
    struct basket basket = {0};

    for (struct entry *change = changes; change < changes + count; change++)
        if (change->is_weak)
            basket_add(&basket, change->pointer, change);
    basket_read(&basket, store, POOL_QUIET);
    EACH(block, basket.blocks) {
        struct entry *change = basket_owner(&basket, block);

        if (!block->err)
            change->pointer = scribe_put(scribe, block->data,
                                         store->shape->block_size, change->tag);
    }
    basket_clear(&basket);
}

static void give_places(struct scribe *scribe, struct entry *changes,
                        size_t count, bool copies_weak)
{
    const struct store *store = scribe->store;
    size_t batch = store->config.limits.batch_blocks;

    for (size_t i = 0; i < count; i++)
        if (changes[i].payload)
            changes[i].pointer =
                scribe_put(scribe, changes[i].payload, store->shape->block_size,
                           changes[i].tag);
    for (size_t i = 0; copies_weak && i < count && !scribe->error.code;
         i += batch)
        copy_weak(scribe, changes + i, MIN(count - i, batch));
}

void draft_begin(struct draft *draft, struct store *store,
                 const struct version *left_out)
{
    entry_vector changes = log_changes(&store->log);
    bool copies_weak = may_copy_weak(store);

    *draft = (struct draft){.scribe.store = store};
    catalogue_copy(&draft->catalogue, &store->catalogue);
    for (size_t first = 0, end = 0; first < changes.count; first = end) {
        unsigned volume = changes.at[first].volume;
        const struct version *version = &store->catalogue.versions[volume];

        while (end < changes.count && changes.at[end].volume == volume)
            end++;
        if (version->kind != VERSION_VOLUME || version == left_out)
            continue;
        give_places(&draft->scribe, changes.at + first, end - first,
                    copies_weak);
        if (draft->scribe.error.code)
            break;
        merge_changes(&draft->scribe, &draft->catalogue.versions[volume],
                      changes.at + first, end - first);
    }
    CLEAR(changes);
}

void draft_end(struct draft *draft, bool may_be_used)
{
    scribe_end(&draft->scribe, may_be_used);
    catalogue_clear(&draft->catalogue);
}
