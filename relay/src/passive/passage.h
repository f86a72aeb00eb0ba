/* One initiator's connection, and the one to the storage that carries it on.
 * The two live and end together. */
#pragma once

#include "initiator/leg.h"
#include "passive/negotiation.h"
#include "passive/traffic.h"

struct passage {
    struct passive *passive;
    enum passage_state {
        PASSAGE_GREETING, /* The first PDU is yet to show what is wanted. */
        PASSAGE_LOGGING_IN,
        PASSAGE_WAITING, /* For the relay's own session to vouch for the LUN. */
        PASSAGE_OPEN,
        PASSAGE_DRAINING,
    } state;
    struct portal peer;
    struct sockaddr_storage dialled;

    struct watch initiator, storage;
    struct stream requests, replies;
    struct negotiation negotiation;
    struct traffic traffic;

    struct timer deadline; /* For any state but PASSAGE_OPEN. */
    struct task disposal;
    TAILQ_ENTRY(passage) link;
};

/* Takes over a connection from an initiator. */
void passage_accept(struct passive *passive, int socket);
/* Lets the commands of a passage that is waiting go through. */
void passage_open(struct passage *passage);
/* Passes no new command, and closes once the open ones are answered. */
void passage_drain(struct passage *passage);
void passage_close(struct passage *passage, const char *why);

static inline bool passage_has_session(const struct passage *passage)
{
    return passage->state >= PASSAGE_WAITING;
}
