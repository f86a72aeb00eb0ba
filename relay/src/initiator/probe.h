/* Asks a LUN what it is, after every login and before any I/O. */
#pragma once

#include <storm/service.h>

#include "initiator/exchange.h"

struct lun_facts {
    struct storm_geometry geometry;
    uint32_t max_transfer; /* Bytes, as is max_discard. */
    uint32_t max_discard;
    bool supports_fua;
    bool is_relay; /* And so may be told classes. */
    /* A hash of the serial number and the first designator. */
    uint8_t identity[32];
    /* It is one that tgt made up, and other hosts have the same. */
    bool identity_is_local;
};

/* Whether no other LUN in the world should have this identity. */
static inline bool lun_has_own_identity(const struct lun_facts *facts)
{
    return !is_zero(facts->identity, sizeof facts->identity) &&
           !facts->identity_is_local;
}

struct probe {
    /* The owner fills in these. error is NULL on success. If the connection
     * ends first, done does not run. */
    struct exchange *exchange;
    void (*done)(struct probe *probe, const struct storm_error *error);
    bool wants_sole_lun; /* Fail if the target shows any other disk. */

    struct lun_facts facts;
    struct scsi_task task;
    size_t step;
    unsigned attentions;
    bool sees_other_lun_0;
    uint8_t reply[255];
};

void probe_start(struct probe *probe);
