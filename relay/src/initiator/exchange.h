/* SCSI tasks over a session that has logged in: what goes out for each, and
 * what the target's PDUs mean for it. */
#pragma once

#include "iscsi/params.h"
#include "iscsi/wire.h"
#include "scsi/scsi.h"

/* The status of a task whose connection ended first. */
#define SCSI_TASK_LOST (-1)

struct scsi_task {
    /* The caller fills in these, and keeps the data until done. */
    uint8_t cdb[CDB_SIZE];
    bool writes;
    bool ordered;  /* Runs only after every earlier task of the LUN. */
    bool to_lun_0; /* Instead of the LUN of the exchange. Not for a write. */
    uint8_t *data;
    uint32_t length;
    void (*done)(struct scsi_task *task); /* Always deferred. */

    /* The result. */
    int status;
    uint32_t sense;
    uint32_t transferred;

    uint32_t tag;
    unsigned holds; /* The awaited status, and each burst not yet sent. */
    struct task completion;
    TAILQ_ENTRY(scsi_task) link;
};

TAILQ_HEAD(scsi_tasks, scsi_task);

struct exchange {
    struct wire wire;
    uint16_t lun;
    struct params params;
    uint32_t cmd_sn, max_cmd_sn, exp_stat_sn, last_tag;
    struct scsi_tasks unsent, sent;
};

/* Forgets the sequence numbers of any earlier session. */
void exchange_reset(struct exchange *exchange);
/* Fills in a request's task tag and sequence numbers. */
void exchange_stamp(struct exchange *exchange, uint8_t *header, uint32_t tag);
/* Notes the sequence numbers of any PDU from the target. */
void exchange_observe(struct exchange *exchange, const uint8_t *header);

void exchange_submit(struct exchange *exchange, struct scsi_task *task);
void exchange_ping(struct exchange *exchange);
/* Ends every task with SCSI_TASK_LOST. Close the wire first. */
void exchange_abandon(struct exchange *exchange);

/* As in struct wire_handler. */
int exchange_place(struct exchange *exchange, const uint8_t *header,
                   uint8_t **data, struct storm_error *error);
int exchange_receive(struct exchange *exchange, const uint8_t *header,
                     const uint8_t *data, struct storm_error *error);
