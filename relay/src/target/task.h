/* A SCSI command as its session sees it: what RFC 7143 calls a task. */
#pragma once

#include "target/session.h"

struct command {
    struct scsi_command scsi;
    struct target *target;
    struct session *session; /* NULL once nobody waits for its reply. */
    enum {
        WAITING,
        COLLECTING,
        RUNNING,
    } state;
    bool is_orphan;
    uint32_t tag;
    uint8_t flags;
    bool holds_window;
    uint16_t lun_address;
    uint32_t expected; /* The transfer length that the initiator states. */
    uint32_t cost;     /* Its share of the budget, once admitted. */

    /* The outcome that takes the place of its own, if any. A command that is
     * not running ends with it as soon as no data is on its way. */
    uint32_t fault;

    /* The run of Data-Out PDUs that is on its way, if any. */
    bool in_burst;
    uint32_t transfer_tag, burst_end, data_number, r2t_count;

    TAILQ_ENTRY(command) link;
};
