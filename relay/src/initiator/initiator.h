/* One connection to a target: dialling, logging in, and noticing silence. */
#pragma once

#include "initiator/exchange.h"
#include "initiator/login.h"

struct initiator {
    /* The owner fills in these. After initiator_connect, logged_in may run,
     * and then lost runs once. Open tasks end after it, as SCSI_TASK_LOST. */
    struct url url;
    struct credentials credentials;
    struct addrinfo *addresses;
    void (*logged_in)(struct initiator *initiator);
    void (*lost)(struct initiator *initiator, const struct storm_error *why);

    struct exchange exchange;
    const struct addrinfo *next_address;
    struct watch dialling;
    struct dialogue *dialogue; /* Only while logging in. */
    struct timer watchdog;
    unsigned silent_ticks;
};

void initiator_connect(struct initiator *initiator);
/* Resets the connection, if there is one, without calling lost. */
void initiator_disconnect(struct initiator *initiator);
