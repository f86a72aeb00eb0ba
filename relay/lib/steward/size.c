/* The size of the volume that is served: size=, and following the room. */
#include <inttypes.h>

#include "parts.h"

int steward_read_size(struct steward *steward, struct storm_error *error)
{
    const char *text = storm_stage_option(steward->stage, "size", 0) ?: "";

    if (!strcmp(text, "backend"))
        steward->ceiling = storm_stage_run(steward->stage)->backend;
    steward->follows_room = steward->ceiling || !strcmp(text, "room");
    if (steward->follows_room)
        return 0;
    if (storm_stage_number(steward->stage, "size", 4 * KIB, STORE_MAX_SIZE,
                           &steward->size, error) < 0)
        return -error->code;
    if (steward->size % (4 * KIB))
        return storm_fail(error, EINVAL, "size must be a multiple of 4K");
    return 0;
}

/* The size that the volume is to grow to now, or 0. What cannot be written is
 * still worth reading. */
static uint64_t next_size(const struct steward *steward)
{
    struct storm_geometry geometry = store_geometry(steward->volume);
    uint64_t wanted = steward->follows_room ? store_fitting_size(steward->store)
                                            : steward->size;

    if (geometry.flags & STORM_READ_ONLY ||
        pool_condition(store_pool(steward->store), NULL) < 0)
        return 0;
    return wanted > geometry.size ? wanted : 0;
}

int steward_settle_size(struct steward *steward, struct storm_error *error)
{
    uint64_t size = store_geometry(steward->volume).size;
    uint64_t next = next_size(steward);

    if (steward->size && steward->size < size)
        return storm_fail(error, EINVAL,
                          "size is less than the volume's %" PRIu64
                          " bytes, and a volume never shrinks",
                          size);
    return next ? store_grow(steward->store, steward->version, next, error) : 0;
}

/* ---- While it is served ---- */

static void announce(struct steward *steward)
{
    steward->owes_size = false;
    storm_stage_grow(steward->stage, store_geometry(steward->volume).size);
}

/* After a failure, the next change of the members brings another try. */
static void grow(void *context)
{
    struct steward *steward = context;
    struct storm_error error;
    int err = steward->is_closing ? 0 : steward_settle_size(steward, &error);

    steward->is_growing = false;
    if (steward->is_closing)
        return;
    if (!err) {
        steward_follow_room(steward);
        return;
    }
    storm_stage_event(steward->stage, STORM_WARNING, "growth-failed",
                      STORM_FIELDS(STORM_TEXT("reason", error.message)));
    announce(steward);
}

/* A rescan is answered only with the size that it leads to in the end. */
void steward_follow_room(struct steward *steward)
{
    if (!steward->is_started || steward->is_closing || steward->is_growing ||
        pool_is_growing(store_pool(steward->store)))
        return;
    if (next_size(steward)) {
        steward->is_growing = steward->owes_size = true;
        steward_employ(steward, grow, steward);
    } else if (steward->owes_size) {
        announce(steward);
    }
}

void steward_start(void *self)
{
    struct steward *steward = self;

    steward->is_started = true;
    steward_follow_room(steward);
}

void steward_resize(void *self)
{
    struct steward *steward = self;

    steward->owes_size = true;
    pool_notice_growth(store_pool(steward->store));
    steward_follow_room(steward);
}
