/* What a service may ask of a leg, and do to it. */
#include <string.h>

#include "core/blame.h"
#include "core/stage.h"
#include "initiator/leg.h"

#define LEG_OF(given)                                                          \
    (REQUIRE((given)->is_leg, "the disk is not a leg"),                        \
     CONTAINER(given, struct leg, disk))

const struct storm_leg_state *storm_leg_state(const struct storm_disk *disk)
{
    return &LEG_OF(disk)->shown;
}

static bool have_same_peer(const struct initiator *a, const struct initiator *b)
{
    return a->peer_length == b->peer_length &&
           !memcmp(&a->peer, &b->peer, a->peer_length);
}

bool storm_leg_is_same(const struct storm_disk *one,
                       const struct storm_disk *other)
{
    const struct leg *a = LEG_OF(one), *b = LEG_OF(other);

    /* Other hosts may have the same names for other LUNs. */
    return a->was_ready && b->was_ready && leg_may_be_same(a, b) &&
           (lun_has_own_identity(&a->facts) ||
            have_same_peer(&a->initiator, &b->initiator));
}

static void tell(struct task *news)
{
    struct leg *leg = CONTAINER(news, struct leg, news);
    const struct storm_stage *stage = leg->disk.user;
    BLAME(stage->service.name);

    if (stage->is_live)
        leg->changed(leg->changed_context);
}

void storm_leg_take(struct storm_disk *disk, uint64_t patience_ms,
                    storm_callback_fn *changed, void *context)
{
    struct leg *leg = LEG_OF(disk);
    const struct storm_stage *stage = disk->user;

    REQUIRE(!stage->created, "it is only for create");
    REQUIRE(stage->service.assemble, "it is for a service with assemble");
    REQUIRE(changed, "changed is NULL");
    leg->is_taken = true;
    leg->initiator.silence_ms = patience_ms;
    leg->news.run = tell;
    leg->changed = changed;
    leg->changed_context = context;
}

void storm_leg_reset(struct storm_disk *disk, const char *why)
{
    struct leg *leg = LEG_OF(disk);

    REQUIRE_LOOP();
    REQUIRE(leg->is_taken, "the leg was not taken");
    BLAME(NULL);

    leg_redial(leg, why);
}
