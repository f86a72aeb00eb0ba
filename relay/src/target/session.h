/* The state of the relay's iSCSI target, and of each connection to it. */
#pragma once

#include "iscsi/params.h"
#include "iscsi/url.h"
#include "iscsi/wire.h"
#include "scsi/lun.h"
#include "target/accounts.h"

#define TARGET_MAX_SESSIONS 16
#define TARGET_PORTAL_GROUP 1
#define SESSION_WINDOW 64
#define SESSION_MAX_ABORTS 16
/* The data of a session's running commands. Those past it wait their turn. */
#define SESSION_BUDGET (8 * MIB)

enum session_state {
    SESSION_LOGGING_IN,
    SESSION_DISCOVERY,
    SESSION_NORMAL,
};

struct session {
    struct target *target;
    struct wire wire;
    enum session_state state;
    struct login *login;
    struct timer deadline; /* For any state but SESSION_NORMAL. */

    struct portal peer;
    char initiator[ISCSI_NAME_MAX + 1];
    uint8_t isid[ISCSI_ISID_SIZE];
    char account[CHAP_TEXT_MAX + 1];
    struct params params;
    uint32_t stat_sn, exp_cmd_sn, max_cmd_sn;

    /* Unanswered commands, oldest first. From first_waiting on, they wait. */
    TAILQ_HEAD(, command) commands;
    struct command *first_waiting;
    unsigned command_count;
    size_t budget_used;
    uint32_t last_transfer_tag;
    uint32_t attention;

    /* The tags of task management requests that wait for orphans to end. */
    uint32_t aborts[SESSION_MAX_ABORTS];
    unsigned abort_count;

    struct task disposal;
    TAILQ_ENTRY(session) link;
};

struct target {
    /* The owner fills in these. */
    const char *name;
    struct lun lun;
    struct accounts accounts;
    struct account own_account; /* For mutual CHAP. Without one, no name. */
    /* If set, takes each new connection, and may give it to target_adopt. */
    void (*divert)(struct target *target, int socket);

    int socket;
    struct watch listener;
    TAILQ_HEAD(, session) sessions;
    uint16_t last_tsih;

    /* Commands that are still in the stack, though they were aborted or their
     * session ended. No new I/O starts until they are done, or an old
     * write could land on top of a newer one. */
    unsigned orphans;
    struct task orphans_done;

    storm_callback_fn *stopped;
    void *stopped_context;
};

enum reject_reason {
    REJECT_NOT_SUPPORTED = 0x05,
    REJECT_TOO_MANY_IMMEDIATE = 0x06,
};

/* Fills in a reply's task tag and sequence numbers. A status takes a StatSN. */
void session_stamp(struct session *session, uint8_t *header, uint32_t tag,
                   bool is_status);
/* Queues a final reply with a status, and returns its header. */
uint8_t *session_reply(struct session *session, enum pdu_opcode opcode,
                       uint32_t tag, const void *data, uint32_t length);
void session_reject(struct session *session, const uint8_t *header,
                    enum reject_reason reason);
/* Whether other is an earlier login of the same initiator port. */
bool session_replaces(const struct session *session,
                      const struct session *other);
