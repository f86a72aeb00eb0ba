#include "volume.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct volume *volume_new(struct storm_stage *stage, storm_callback_fn *advance,
                          void *context)
{
    struct volume *volume = storm_allocate(sizeof *volume);

    *volume = (struct volume){
        .stage = stage,
        .run = storm_stage_run(stage),
        .timer = storm_timer_new(advance, context),
        .wake_at = NEVER,
    };
    range_lock_init(&volume->lock);
    TAILQ_INIT(&volume->held);
    return volume;
}

/* A size of 0 frees them. */
static void fit_maps(struct volume *volume, uint64_t size)
{
    struct grains *maps[6 + 2 * MAX_COPIES] = {
        &volume->unreconciled,  &volume->recent,
        &volume->written.fresh, &volume->written.flushing,
        &volume->mended.fresh,  &volume->mended.flushing,
    };
    size_t count = 6;

    EACH_COPY(copy, volume, ALL_COPIES) {
        maps[count++] = &copy->missed;
        maps[count++] = &copy->unsound;
    }
    for (size_t i = 0; i < count; i++) {
        if (size)
            grains_resize(maps[i], size);
        else
            grains_free(maps[i]);
    }
}

void volume_free(struct volume *volume)
{
    fit_maps(volume, 0);
    if (volume->records)
        records_free(volume->records);
    storm_timer_free(volume->timer);
    free(volume);
}

struct copy *volume_add_copy(struct volume *volume, const char *name,
                             struct storm_disk *disk)
{
    struct copy *copy = &volume->copies[volume->copy_count];

    *copy = (struct copy){
        .volume = volume,
        .index = volume->copy_count++,
        .disk = disk,
        .is_retired = volume_retires(volume, name),
        .epoch = 1,
    };
    strcpy(copy->name, name);
    TAILQ_INIT(&copy->parts);
    return copy;
}

struct copy *volume_find(struct volume *volume, const char *name)
{
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (!strcmp(copy->name, name))
            return copy;
    }
    return NULL;
}

void volume_name_copies(struct volume *volume, uint32_t set,
                        const char *separator, char *names, size_t size)
{
    *names = '\0';
    EACH_COPY(copy, volume, set)
        append_text(names, size, "%s%s", *names ? separator : "", copy->name);
}

bool volume_retires(const struct volume *volume, const char *name)
{
    const char *given;

    for (size_t i = 0; (given = storm_stage_option(volume->stage, "retire", i));
         i++)
        if (!strcmp(given, name))
            return true;
    return false;
}

void volume_set_size(struct volume *volume, uint64_t size)
{
    volume->size = size;
    volume->changes++;
    fit_maps(volume, size);
}

void volume_wake(struct volume *volume, uint64_t delay)
{
    uint64_t when = storm_now() + delay;

    if (when < volume->wake_at && volume->phase != PHASE_CLOSED) {
        volume->wake_at = when;
        storm_timer_start(volume->timer, delay);
    }
}

bool volume_is_time(struct volume *volume, uint64_t when)
{
    if (when <= storm_now())
        return true;
    if (when != NEVER)
        volume_wake(volume, when - storm_now());
    return false;
}

uint32_t volume_copies(const struct volume *volume, enum copy_state state)
{
    uint32_t set = 0;

    for (size_t i = 0; i < volume->copy_count; i++)
        if (volume->copies[i].state == state)
            set |= COPY_BIT(&volume->copies[i]);
    return set;
}

uint32_t volume_takers(const struct volume *volume)
{
    return volume_copies(volume, COPY_TRUSTED) |
           volume_copies(volume, COPY_REBUILDING);
}

bool volume_is_read_only(const struct volume *volume)
{
    return volume->run->purpose == STORM_TO_READ;
}

/* Without its witnesses, a relay cannot know that no other has taken over. */
bool volume_is_live(const struct volume *volume)
{
    return volume_copies(volume, COPY_TRUSTED) && !*volume->halted &&
           (volume_is_read_only(volume) || !records_trouble(volume->records));
}

bool volume_drops_are_durable(const struct volume *volume)
{
    return !volume->drop_ticket ||
           records_is_durable(volume->records, volume->drop_ticket);
}

uint64_t volume_piece(const struct volume *volume)
{
    uint64_t piece = MIB;

    while (piece > 4 * KIB && piece > volume->size / 16)
        piece /= 2;
    return piece;
}

bool copy_is_current(const struct copy *copy)
{
    return copy->state == COPY_TRUSTED || copy->state == COPY_SUSPECT;
}

bool copy_is_taken(const struct copy *copy)
{
    return copy->disk && !(copy->volume->is_selective && copy->index == 0);
}

bool copy_is_connected(const struct copy *copy)
{
    return copy->disk && storm_leg_state(copy->disk)->is_connected;
}

bool copy_misses_all(const struct copy *copy)
{
    return grains_bytes(&copy->missed) >= copy->volume->size;
}

uint64_t copy_size(const struct copy *copy)
{
    return copy->disk ? storm_disk_geometry(copy->disk)->size : 0;
}

void append_text(char *text, size_t size, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

void copy_explain(struct copy *copy, const char *format, ...)
{
    char reason[sizeof copy->reason];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    strcpy(copy->reason, reason);
}

const char *copy_absence(const struct copy *copy)
{
    if (!copy->disk)
        return "no option gives its URL";

    const struct storm_error *trouble = &storm_leg_state(copy->disk)->trouble;
    return trouble->code ? trouble->message : "it does not answer";
}

bool unflushed_is_empty(const struct unflushed *unflushed)
{
    return !unflushed->fresh.count && !unflushed->flushing.count;
}

void unflushed_add_to(const struct unflushed *unflushed, struct grains *set)
{
    grains_merge(set, &unflushed->fresh);
    grains_merge(set, &unflushed->flushing);
}
