/* How the store is doing: its events, and its part of the service's status. */
#include "parts.h"

/* A store that was opened to read lacks nothing. */
static int condition_of(const struct steward *steward, struct storm_error *why)
{
    int condition = pool_condition(store_pool(steward->store), why);

    return condition == -EROFS ? 0 : condition;
}

/* ---- Events ---- */

bool steward_is_watched(const struct steward *steward)
{
    uint32_t purpose = storm_stage_run(steward->stage)->purpose;

    return purpose == STORM_TO_SERVE || purpose == STORM_TO_READ;
}

void steward_pool_changed(void *self)
{
    struct steward *steward = self;
    struct storm_error why;
    int condition = condition_of(steward, &why);

    /* The relay tells of a plain disk's outage. Only a lasting one is news. */
    if (condition == -EAGAIN && !steward->has_legs)
        condition = 0;

    const char *type = !condition             ? NULL
                       : condition == -ESTALE ? "fenced"
                                              : "stalled";
    if (type && type != steward->announced_trouble &&
        steward_is_watched(steward))
        storm_stage_event(steward->stage, STORM_CRITICAL, type,
                          STORM_FIELDS(STORM_TEXT("reason", why.message)));
    steward->announced_trouble = type;
    steward_follow_room(steward);
}

/* ---- Status ---- */

/* The worst trouble is the one that is named. */
static const char *health_of(const struct steward *steward,
                             const struct store_status *status,
                             struct storm_error *why)
{
    const struct pool *pool = store_pool(steward->store);
    struct member_status member;

    if (condition_of(steward, why) < 0)
        return "stalled";
    *why = status->trouble;
    if (!why->code && status->is_full)
        storm_fail(why, ENOSPC, "the store is full");
    for (size_t i = 0; steward->has_legs && pool_member(pool, i, &member);
         i++) {
        if (member.state == MEMBER_FAILED) {
            storm_fail(why, EIO, "%.200s has failed: %.250s", member.name,
                       member.reason);
            break;
        }
        if (member.state == MEMBER_REBUILDING && !why->code)
            storm_fail(why, EIO, "%s is being rebuilt", member.name);
    }
    if (why->code)
        return "degraded";
    *why->message = '\0';
    return "healthy";
}

void steward_status(const struct steward *steward,
                    const struct store_status *status,
                    struct storm_report *report)
{
    struct store_version served = {0};
    struct storm_error why;
    const char *health = health_of(steward, status, &why);

    store_find_version(steward->store, steward->version, &served);
    storm_report_add(
        report,
        STORM_FIELDS(STORM_TEXT("health", health),
                     STORM_TEXT("reason", why.message),
                     STORM_NUMBER("full", status->is_full),
                     STORM_NUMBER("bytes_capacity", status->capacity),
                     STORM_NUMBER("bytes_used", status->used),
                     STORM_NUMBER("bytes_mapped", status->mapped),
                     STORM_TEXT("version", steward->version),
                     STORM_NUMBER("generation", served.generation),
                     STORM_NUMBER("version_count", status->versions),
                     STORM_NUMBER("revision", steward_revision(steward))));
}
