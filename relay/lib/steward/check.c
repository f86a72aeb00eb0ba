/* --check: reads all that is stored, and tells what is damaged. */
#include <inttypes.h>
#include <stdio.h>

#include "parts.h"

#define MOST_RANGES 100

struct lost_range {
    char version[STORE_NAME_SIZE];
    uint64_t offset, length;
    bool is_map;
};

struct losses {
    struct lost_range ranges[MOST_RANGES];
    size_t count;
    uint64_t unlisted; /* Blocks for which there was no room. */
    uint64_t hidden;   /* Those of the service's own, which it makes anew. */
};

/* The versions are walked side by side, so their losses come mixed. */
static void note_loss(void *context, const struct store_loss *loss)
{
    struct losses *losses = context;
    struct lost_range *range = losses->ranges + losses->count;

    if (!*loss->version && loss->length) {
        losses->hidden++;
        return;
    }
    for (struct lost_range *at = losses->ranges; at < range; at++) {
        if (at->offset + at->length == loss->offset &&
            at->is_map == loss->is_map && !strcmp(at->version, loss->version)) {
            at->length += loss->length;
            return;
        }
    }
    if (losses->count == MOST_RANGES) {
        losses->unlisted++;
        return;
    }
    losses->count++;
    *range = (struct lost_range){
        .offset = loss->offset, .length = loss->length, .is_map = loss->is_map};
    strcpy(range->version, loss->version);
}

static void tell_loss(const struct steward *steward,
                      const struct lost_range *range)
{
    storm_stage_event(
        steward->stage, STORM_ERROR, "lost",
        STORM_FIELDS(STORM_TEXT("version", range->version),
                     STORM_NUMBER("offset", range->offset),
                     STORM_NUMBER("length", range->length),
                     STORM_TEXT("part", range->is_map ? "map" : "data")));
}

/* Returns how many have failed. */
static unsigned tell_members(const struct steward *steward)
{
    struct member_status member;
    unsigned failed = 0;

    for (size_t i = 0; pool_member(store_pool(steward->store), i, &member);
         i++) {
        failed += member.state == MEMBER_FAILED;
        if (member.damaged_blocks)
            storm_stage_event(
                steward->stage, STORM_WARNING, "member-damaged",
                STORM_FIELDS(STORM_TEXT("name", member.name),
                             STORM_NUMBER("blocks", member.damaged_blocks)));
    }
    return failed;
}

static int conclude(const struct steward *steward,
                    const struct store_findings *found, uint64_t unlisted,
                    struct storm_error *error)
{
    unsigned failed = tell_members(steward);
    struct store_status status;

    store_status(steward->store, &status);

    bool is_broken = found->lost_blocks || found->stray_blocks;
    bool is_weak = found->damaged_blocks || failed;
    storm_stage_event(
        steward->stage, is_broken || is_weak ? STORM_WARNING : STORM_INFO,
        "inspected",
        STORM_FIELDS(STORM_TEXT("verdict", is_broken ? "broken"
                                           : is_weak ? "degraded"
                                                     : "sound"),
                     STORM_NUMBER("versions", status.versions),
                     STORM_NUMBER("checked_blocks", found->checked_blocks),
                     STORM_NUMBER("damaged_blocks", found->damaged_blocks),
                     STORM_NUMBER("lost_blocks", found->lost_blocks),
                     STORM_NUMBER("unlisted_blocks", unlisted),
                     STORM_NUMBER("stray_blocks", found->stray_blocks),
                     STORM_NUMBER("failed_members", failed)));
    if (found->lost_blocks)
        return storm_fail(error, EIO,
                          "%" PRIu64 " of %" PRIu64 " blocks cannot be read",
                          found->lost_blocks, found->checked_blocks);
    if (found->stray_blocks)
        return storm_fail(error, EIO,
                          "%" PRIu64 " blocks are in use but listed as free; "
                          "export the data before anything is written",
                          found->stray_blocks);
    return 0;
}

int steward_check(struct steward *steward, struct storm_error *error)
{
    struct losses *losses = NEW(struct losses);
    struct store_findings found = {0};
    int err = store_check(steward->store, &found, note_loss, losses, error);

    found.lost_blocks -= losses->hidden;
    found.damaged_blocks += losses->hidden;
    for (size_t i = 0; i < losses->count; i++)
        tell_loss(steward, &losses->ranges[i]);
    if (!err)
        err = conclude(steward, &found, losses->unlisted, error);
    free(losses);
    return err;
}
