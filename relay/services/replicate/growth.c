#include "growth.h"

#include "copies.h"
#include "ledger.h"

void growth_notice(struct volume *volume)
{
    volume->owes_answer = true;
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (copy->is_refused) /* Perhaps for being too small. */
            copy->retry_at = 0;
    }
    volume_wake(volume, 0);
}

/* A replica may be larger than the volume, so it takes the original to say that
 * the volume has grown. With that away, the smallest must be seen to grow. */
static uint64_t wanted_size(struct volume *volume)
{
    const struct copy *original = &volume->copies[0], *smallest = NULL;

    EACH_COPY(copy, volume, ALL_COPIES) {
        if (!copy->size_before)
            copy->size_before = copy_size(copy);
        if ((copy_is_current(copy) || copy->state == COPY_REBUILDING) &&
            (!smallest || copy_size(copy) < copy_size(smallest)))
            smallest = copy;
    }

    uint64_t size = copy_size(smallest);
    if (!original->is_retired && copy_is_connected(original))
        size = MIN(size, copy_size(original));
    else if (!original->is_retired && size == smallest->size_before)
        size = volume->size;
    return size - size % volume->record->block_size;
}

static void grow(struct volume *volume, uint64_t size)
{
    uint64_t old_size = volume->size;

    record_grow(volume->record, size);
    volume_set_size(volume, size);
    if (volume->is_selective)
        volume->record->intent = (struct regions){0};
    else
        copies_doubt(volume, old_size, size - old_size);
    EACH_COPY(copy, volume, ALL_COPIES)
        copy->size_before = copy_size(copy);
    volume->growth_ticket = ledger_commit(volume);
    volume->is_growing = true;
}

bool growth_advance(struct volume *volume)
{
    bool has_grown = volume->is_growing;

    if (!volume_is_live(volume) || volume_is_read_only(volume) ||
        !ledger_is_durable(volume, volume->growth_ticket))
        return false;
    if (!has_grown && wanted_size(volume) > volume->size) {
        grow(volume, wanted_size(volume));
        return false;
    }
    /* With no growth, it says that the service has seen the leg's. */
    if (has_grown || volume->owes_answer)
        storm_stage_grow(volume->stage, volume->size);
    volume->is_growing = volume->owes_answer = false;
    if (has_grown)
        volume_wake(volume, 0);
    return has_grown;
}
