#include "daemon/conversion.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/event.h"
#include "core/format.h"

#define FIRST_BLOCK 4096

/* Returns 1 if that proves them to be two, 0 if not, or an error. Each is read
 * twice, so that a stray write to one LUN does not pass for a difference. */
static int starts_differently(struct storm_disk *a, struct storm_disk *b,
                              struct storm_error *error)
{
    uint8_t seen[4][FIRST_BLOCK];

    if (MIN(a->geometry.size, b->geometry.size) < FIRST_BLOCK)
        return 0;
    for (size_t i = 0; i < COUNT(seen); i++)
        if (storm_disk_read(i % 2 ? b : a, 0, seen[i], FIRST_BLOCK, error) < 0)
            return -error->code;
    return memcmp(seen[0], seen[1], FIRST_BLOCK) &&
           !memcmp(seen[0], seen[2], FIRST_BLOCK) &&
           !memcmp(seen[1], seen[3], FIRST_BLOCK);
}

static int check_names(const struct relay *relay, struct storm_error *error)
{
    for (size_t i = 0; i < relay->leg_count; i++) {
        struct leg *leg = &relay->legs[i]->leg;

        if (leg == relay->plain)
            continue;
        if (leg->is_taken && !leg->shown.is_connected) {
            /* It may yet connect. */
            if (!strcasecmp(leg->shown.url, relay->plain->shown.url))
                return storm_fail(error, EINVAL,
                                  "the source and the destination are the same "
                                  "LUN, by their URLs");
            continue;
        }
        if (!leg_may_be_same(leg, relay->plain))
            continue;

        int differs =
            leg->facts.identity_is_local
                ? starts_differently(&leg->disk, &relay->plain->disk, error)
                : false;
        if (differs < 0)
            return differs;
        if (!differs)
            return storm_fail(error, EINVAL,
                              "the source and the destination are the same "
                              "LUN, by their serial numbers and sizes");
    }
    return 0;
}

/* One file behind two targets has two names, but a format has a unique start,
 * which the export would overwrite. */
static int check_contents(struct storm_disk *volume, struct storm_disk *plain,
                          struct storm_error *error)
{
    uint8_t ours[FIRST_BLOCK], theirs[FIRST_BLOCK];

    if (MIN(volume->geometry.size, plain->geometry.size) < FIRST_BLOCK)
        return 0;
    if (storm_disk_read(volume, 0, ours, sizeof ours, error) < 0 ||
        storm_disk_read(plain, 0, theirs, sizeof theirs, error) < 0)
        return -error->code;
    if (!is_zero(ours, sizeof ours) && !memcmp(ours, theirs, sizeof ours))
        return storm_fail(error, EINVAL,
                          "the source and the destination are the same LUN, "
                          "or clones: they start with the same header");
    return 0;
}

/* Each leg of a base that keeps a format has a start of its own, too. */
static int check_formats(struct relay *relay, struct storm_error *error)
{
    struct stack *stack = &relay->stack;
    struct storm_disk *plain = &relay->plain->disk;

    if (stack_keeps_format(stack) &&
        check_contents(stack_floor(stack), plain, error) < 0)
        return -error->code;
    for (size_t i = 0; i < relay->leg_count; i++) {
        struct leg *leg = &relay->legs[i]->leg;

        /* One that cannot be read is the service's to deal with. */
        if (stack_base_owns_data(stack) && leg->is_taken &&
            check_contents(&leg->disk, plain, error) == -EINVAL)
            return -EINVAL;
    }
    return 0;
}

static int check_geometry(const struct storm_geometry *from,
                          const struct storm_geometry *to, uint64_t resume_at,
                          struct storm_error *error)
{
    if (to->flags & STORM_READ_ONLY)
        return storm_fail(error, EROFS, "the destination is read-only");
    if (to->size < from->size)
        return storm_fail(error, ENOSPC,
                          "the destination is too small: it holds %" PRIu64
                          " bytes, and the source has %" PRIu64,
                          to->size, from->size);
    if (resume_at > from->size)
        return storm_fail(error, EINVAL,
                          "--resume-at is past the end of the source, which "
                          "has %" PRIu64 " bytes",
                          from->size);
    if (to->block_size != from->block_size)
        relay_event(STORM_WARNING, "block-size",
                    STORM_FIELDS(STORM_TEXT(
                        "reason", "the destination has another block size, so "
                                  "a partition table may need rewriting")));
    return 0;
}

int conversion_open(struct relay *relay, struct storm_error *error)
{
    struct stack *stack = &relay->stack;
    struct storm_disk *top = stack_top(stack), *plain = &relay->plain->disk;
    bool exports = relay->config->action == ACTION_EXPORT;
    struct copy *copy = &relay->copy;

    copy->source = exports ? top : plain;
    copy->destination = exports ? plain : top;
    /* What a service reads as zeroes need not be so on each of its legs. */
    copy->keeps_holes = exports || stack->count == 0;

    if (check_names(relay, error) < 0 || open_volume(stack, error) < 0 ||
        (exports && check_formats(relay, error) < 0))
        return -error->code;
    return check_geometry(&copy->source->geometry, &copy->destination->geometry,
                          relay->config->resume_at, error);
}
