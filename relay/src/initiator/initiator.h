/* One connection to a target: dialling, logging in, and noticing silence. */
#pragma once

#include "initiator/exchange.h"
#include "initiator/login.h"
#include "initiator/route.h"

struct initiator {
    /* The owner fills in these, and the route's home and allowed. After
     * initiator_connect, logged_in may run, and then lost runs once. Open tasks
     * end after it, as SCSI_TASK_LOST. */
    struct url url;
    struct credentials credentials;
    enum digests digests;
    uint64_t silence_ms; /* A session may be silent for at least so long. */
    void (*logged_in)(struct initiator *initiator);
    void (*lost)(struct initiator *initiator, const struct storm_error *why);

    struct exchange exchange;
    struct route route;
    /* Where the latest login succeeded, after any redirects. */
    struct sockaddr_storage peer;
    socklen_t peer_length;
    struct watch dialling;
    struct dialogue *dialogue; /* Only while logging in. */
    struct timer watchdog;
    unsigned silent_ticks;
};

void initiator_connect(struct initiator *initiator);
/* Resets the connection, if there is one, without calling lost. */
void initiator_disconnect(struct initiator *initiator);

/* Returns a socket that is connecting, and that is reset when it is closed, or
 * a negative errno. */
int start_dialling(const struct sockaddr *address, socklen_t length);
