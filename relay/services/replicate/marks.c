#include "marks.h"

/* Each costs a commit now, and the next write to its place another. */
#define PLANT_EVERY_MS 1000
#define FEW_LANDMARKS 2

static bool touches(const struct grains *set, const struct landmark *landmark)
{
    return grains_touch(set, landmark->offset, landmark->length);
}

void marks_offer(struct volume *volume, uint64_t offset, const void *data,
                 uint64_t length)
{
    length = MIN(length, LANDMARK_MAX_LENGTH);
    /* The first block has a place of its own, whatever it holds. */
    if (offset == 0) {
        volume->candidates[0] = landmark_of(offset, data, length);
    } else if (!all_zero(data, length)) {
        volume->next_candidate = volume->next_candidate % (CANDIDATES - 1) + 1;
        volume->candidates[volume->next_candidate] =
            landmark_of(offset, data, length);
    }
}

void marks_withdraw(struct volume *volume, uint64_t offset, uint64_t length)
{
    for (size_t i = 0; i < CANDIDATES; i++) {
        struct landmark *candidate = &volume->candidates[i];

        if (candidate->offset < offset + length &&
            offset < candidate->offset + candidate->length)
            candidate->length = 0;
    }
}

/* A copy that is away can only be known by landmarks from before it left. So
 * the first to go is one that it has missed. */
static void make_room(struct volume *volume)
{
    struct record *record = volume->record;
    uint32_t away = volume_copies(volume, COPY_BEHIND);

    if (record->landmark_count < RECORD_LANDMARKS || !away)
        return;
    for (size_t i = 0; i < record->landmark_count; i++) {
        const struct landmark *landmark = &record->landmarks[i];
        bool is_needed = landmark->offset == 0;

        EACH_COPY(copy, volume, away)
            is_needed |= !touches(&copy->missed, landmark);
        if (!is_needed) {
            record_forget_landmarks(record, landmark->offset, landmark->length);
            return;
        }
    }
}

bool marks_plant(struct volume *volume)
{
    bool has_planted = false;

    for (size_t i = 0; i < CANDIDATES; i++) {
        struct landmark *candidate = &volume->candidates[i];

        if (!candidate->length || touches(&volume->written.fresh, candidate) ||
            touches(&volume->written.flushing, candidate))
            continue;
        make_room(volume);
        record_add_landmark(volume->record, *candidate);
        candidate->length = 0;
        has_planted = true;
        volume->plant_at = storm_now() + PLANT_EVERY_MS;
    }
    return has_planted;
}

bool marks_are_due(const struct volume *volume)
{
    uint64_t early = volume->record->landmark_count < FEW_LANDMARKS
                         ? PLANT_EVERY_MS * 9 / 10
                         : 0;

    return storm_now() + early >= volume->plant_at;
}

bool marks_for(const struct copy *copy, struct record *record)
{
    static const uint8_t zeroes[LANDMARK_MAX_LENGTH];
    const struct record *draft = copy->volume->record;
    bool has_evidence = false;

    *record = *draft;
    record->landmark_count = 0;
    for (size_t i = 0; i < draft->landmark_count; i++) {
        const struct landmark *landmark = &draft->landmarks[i];

        if (!copy_is_current(copy) && touches(&copy->missed, landmark))
            continue;
        record->landmarks[record->landmark_count++] = *landmark;
        has_evidence |= landmark->checksum !=
                        landmark_of(0, zeroes, landmark->length).checksum;
    }
    return has_evidence;
}
