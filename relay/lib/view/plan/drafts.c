#include <inttypes.h>
#include <stdio.h>

#include "view/plan/steps.h"

struct draft *plan_draft(struct plan *plan, uint32_t number)
{
    struct draft *draft = lookup_pointer(&plan->draft_of, number);

    if (draft)
        return draft;

    const struct inode *before = model_inode(plan->model, number);

    draft = arena_at(&plan->draft_arena,
                     arena_take(&plan->draft_arena, sizeof *draft));
    *draft = (struct draft){number, before, .after = *before};
    lookup_set(&plan->draft_of, number, (uintptr_t)draft);
    PUSH(plan->drafts, draft);
    if (!model_has_chunk(plan->model, number))
        lookup_set(&plan->new_chunks, number / CHUNK_INODES, true);
    return draft;
}

const struct draft *plan_find_draft(const struct plan *plan, uint32_t number)
{
    return lookup_pointer(&plan->draft_of, number);
}

const struct inode *plan_inode_after(const struct plan *plan, uint32_t number)
{
    const struct draft *draft = plan_find_draft(plan, number);

    return draft ? &draft->after : model_inode(plan->model, number);
}

bool plan_has_reborn(const struct plan *plan, uint32_t inode)
{
    const struct draft *draft = plan_find_draft(plan, inode);

    return draft && draft->reborn;
}

void plan_damage(struct plan *plan, uint32_t inode, uint64_t block,
                 const char *what)
{
    if (*plan->damage || (plan->source == PLAN_IN_PLACE && block &&
                          !lookup_get(&plan->is_new, block)))
        return;
    snprintf(plan->damage, sizeof plan->damage, "inode %" PRIu32 " has %s",
             inode, what);
}

bool plan_may_parse(struct plan *plan, uint32_t inode, uint64_t block)
{
    if (!lookup_set(&plan->parsed, block, true))
        return true;
    plan_damage(plan, inode, block, "a block that is used twice");
    return false;
}

bool plan_checksum_fits(const struct plan *plan, const struct draft *owner,
                        const uint8_t *block, size_t length, uint32_t checksum)
{
    uint32_t life[] = {owner->number, owner->after.generation};

    if (plan->source != PLAN_IN_PLACE ||
        !ext2fs_has_feature_metadata_csum(plan->shape->super))
        return true;
    return checksum ==
           digest_of(digest_of(plan->shape->ext->csum_seed, life, sizeof life),
                     block, length);
}

int plan_check_size(const struct plan *plan, size_t extra,
                    struct storm_error *error)
{
    size_t size = BYTES(plan->items) + BYTES(plan->lines) + plan->told_bytes +
                  BYTES(plan->draft_of) + arena_memory(&plan->draft_arena) +
                  plan->new_chunks.used * MODEL_CHUNK_BYTES +
                  plan->stock.fetched;

    if (size + extra > plan->limit)
        return storm_fail(error, EFBIG, TOO_LARGE);
    return 0;
}
