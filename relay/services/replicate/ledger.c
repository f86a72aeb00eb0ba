#include "ledger.h"

#include <assert.h>

static void refine(const struct record *record, const struct regions *coarse,
                   struct grains *fine)
{
    uint64_t length;

    for (uint64_t at = 0; regions_next(record, coarse, &at, &length);
         at += length)
        grains_add(fine, at, length);
}

/* A grain never lies in two regions. */
static void coarsen(const struct record *record, const struct grains *fine,
                    struct regions *coarse)
{
    uint64_t region = UINT64_C(1) << record->region_shift;
    struct extent grain;

    assert(fine->shift <= record->region_shift);
    for (uint64_t at = 0; (grain = grains_next(fine, at, 1)).length;
         at = roundup(grain.offset + 1, region))
        regions_add(record, coarse, grain.offset, grain.length);
}

static void load_copy(struct copy *copy, const struct record_copy *entry)
{
    const struct volume *volume = copy->volume;

    copy->is_partial = entry->is_partial;
    copy->is_whole = entry->is_whole;
    if (entry->state == RECORD_IN_SYNC) {
        copy->state = COPY_SUSPECT;
        return;
    }
    copy->state = COPY_BEHIND;
    refine(volume->record, &entry->missed, &copy->missed);
    grains_merge(&copy->missed, &volume->unreconciled);
    if (copy->is_partial && volume->run->purpose == STORM_TO_ERASE)
        grains_add(&copy->missed, 0, volume->size);
    else
        copy->is_barred = entry->is_barred;
    copy->needs_vetting =
        copy->is_partial && !volume->is_selective && !copy_misses_all(copy);
}

void ledger_load(struct volume *volume)
{
    const struct record *record = volume->record;

    for (size_t i = 0; i < record->copy_count; i++)
        if (!volume_find(volume, record->copies[i].name))
            volume_add_copy(volume, record->copies[i].name, NULL);
    volume_set_size(volume, record->size);
    refine(record, &record->intent, &volume->unreconciled);
    for (size_t i = 0; i < record->copy_count; i++)
        load_copy(volume_find(volume, record->copies[i].name),
                  &record->copies[i]);
}

static void store_copy(const struct copy *copy)
{
    const struct volume *volume = copy->volume;
    struct record *record = volume->record;
    struct record_copy *entry = record_find(record, copy->name);

    if (copy->state == COPY_OUTSIDE) {
        if (entry)
            record_remove(record, entry);
        return;
    }
    if (!entry)
        entry = record_add(record, copy->name, RECORD_BEHIND);
    entry->state = copy_is_current(copy) ? RECORD_IN_SYNC : RECORD_BEHIND;
    entry->is_partial = copy->is_partial;
    entry->is_whole = copy->is_whole;
    entry->is_barred = copy->is_barred;
    entry->missed = (struct regions){0};
    if (!copy_is_current(copy))
        coarsen(record, &copy->missed, &entry->missed);
    if (copy->state == COPY_REBUILDING) {
        coarsen(record, &volume->mended.fresh, &entry->missed);
        coarsen(record, &volume->mended.flushing, &entry->missed);
    }
}

uint64_t ledger_commit(struct volume *volume)
{
    if (volume_is_read_only(volume))
        return 0;
    EACH_COPY(copy, volume, ALL_COPIES)
        store_copy(copy);
    return records_commit(volume->records);
}

bool ledger_is_durable(const struct volume *volume, uint64_t ticket)
{
    return !ticket || records_is_durable(volume->records, ticket);
}

void ledger_trim_intent(struct volume *volume)
{
    struct record *record = volume->record;
    const struct range_claim *claim;
    struct regions kept = {0};

    coarsen(record, &volume->unreconciled, &kept);
    coarsen(record, &volume->written.fresh, &kept);
    coarsen(record, &volume->written.flushing, &kept);
    coarsen(record, &volume->recent, &kept);
    TAILQ_FOREACH(claim, &volume->lock.claims, link)
        if (!claim->is_shared)
            regions_add(record, &kept, claim->offset, claim->length);
    for (size_t i = 0; i < RECORD_REGIONS / 64; i++)
        record->intent.words[i] &= kept.words[i];
}

bool ledger_has_intent(const struct volume *volume)
{
    const struct record *record = volume->record;

    return regions_touch(record, &record->intent, 0, record->size);
}
