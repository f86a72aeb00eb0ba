#include "target/presence.h"

#include <errno.h>
#include <string.h>

void presence_note_end(const struct session *session)
{
    struct absentee *absentees = session->target->absentees, *place = NULL;

    for (size_t i = 0; i < TARGET_MAX_SESSIONS; i++) {
        struct absentee *at = &absentees[i];

        if (!strcasecmp(at->initiator, session->initiator) &&
            !strcmp(at->account, session->account))
            *at->initiator = '\0';
        if (!*at->initiator)
            place = at;
    }
    if (place && !session->has_logged_out) {
        strcpy(place->initiator, session->initiator);
        strcpy(place->account, session->account);
    }
}

void presence_note_accounts(struct target *target, const struct accounts *next)
{
    for (size_t i = 0; i < TARGET_MAX_SESSIONS; i++) {
        struct absentee *at = &target->absentees[i];

        if (!accounts_keep(&target->accounts, next, at->account))
            *at->initiator = '\0';
    }
}

int presence_check_none(const struct target *target, struct storm_error *error)
{
    const struct session *session;

    TAILQ_FOREACH(session, &target->sessions, link)
        if (session->state == SESSION_NORMAL && !session->has_logged_out)
            return storm_fail(error, EBUSY, "%s is logged in",
                              session->initiator);
    for (size_t i = 0; i < TARGET_MAX_SESSIONS; i++)
        if (*target->absentees[i].initiator)
            return storm_fail(error, EBUSY,
                              "%s went away without logging out, and may come "
                              "back; let it log out, or remove its account",
                              target->absentees[i].initiator);
    return 0;
}
