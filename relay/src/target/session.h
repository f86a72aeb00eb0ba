/* The state of the relay's iSCSI target, and of each connection to it. */
#pragma once

#include "iscsi/params.h"
#include "iscsi/url.h"
#include "iscsi/wire.h"
#include "scsi/lun.h"
#include "target/accounts.h"

#define TARGET_MAX_SESSIONS 16
/* Visitors are connections that are logging in or discovering. */
#define TARGET_MAX_VISITORS 32
#define TARGET_PORTAL_GROUP 1
#define SESSION_WINDOW 64 /* No more than taken_ahead has bits. */
#define SESSION_MAX_ABORTS 16
/* The data of a session's running commands. Those past it wait their turn. */
#define SESSION_BUDGET (8 * MIB)
/* How long a session that is to end may take to send its last replies. */
#define FAREWELL_MS 5000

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
    struct text *text;     /* The keys of a text request, as they come. */
    uint32_t text_segment; /* The segment length that they have declared. */
    struct timer deadline; /* For a visitor, or a session that is to end. */
    const char *farewell;  /* Why it is to end. */
    bool has_logged_out;

    struct portal peer;
    char initiator[ISCSI_NAME_MAX + 1];
    uint8_t isid[ISCSI_ISID_SIZE];
    uint16_t connection_id;
    char account[CHAP_TEXT_MAX + 1];
    struct params params;
    uint32_t stat_sn, exp_cmd_sn, max_cmd_sn;
    uint64_t taken_ahead; /* Bit n: exp_cmd_sn + n counts as received. */
    struct nexus nexus;   /* Attached in SESSION_NORMAL. */

    /* Unanswered commands, oldest first. From first_waiting on, they wait. */
    TAILQ_HEAD(, command) commands;
    struct command *first_waiting;
    unsigned command_count, barrier_count;
    size_t budget_used;
    uint32_t last_transfer_tag;

    /* The tags of task management requests that wait for orphans to end. */
    uint32_t aborts[SESSION_MAX_ABORTS];
    unsigned abort_count;
    bool owes_cold_reset;

    struct task disposal;
    TAILQ_ENTRY(session) link;
};

/* An initiator that went away without logging out. It may come back, and go on
 * with what it has cached. */
struct absentee {
    char initiator[ISCSI_NAME_MAX + 1]; /* Empty if the place is free. */
    char account[CHAP_TEXT_MAX + 1];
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
    struct absentee absentees[TARGET_MAX_SESSIONS];
    uint16_t last_tsih;

    /* Commands that are still in the stack, though they were aborted or their
     * session ended. No new I/O starts until they are done, or an old
     * write could land on top of a newer one. */
    unsigned orphans;
    struct task orphans_done;

    storm_callback_fn *stopped; /* Set while the target is stopping. */
    void *stopped_context;
};

enum reject_reason {
    REJECT_DATA_DIGEST = 0x02,
    REJECT_PROTOCOL_ERROR = 0x04,
    REJECT_NOT_SUPPORTED = 0x05,
    REJECT_TOO_MANY_IMMEDIATE = 0x06,
    REJECT_INVALID_FIELD = 0x09,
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
/* Whether a request addresses the disk. */
bool session_has_lun(const struct session *session, const uint8_t *header);
/* Whether a CmdSN is in the window, and has not been taken. */
bool session_window_has(const struct session *session, uint32_t number);
/* Takes one that is. Only the next in line may keep its slot in the window. */
void session_take_number(struct session *session, uint32_t number,
                         bool keeps_slot);
/* Reads no more, and ends the session once its replies are sent. */
void session_finish(struct session *session, const char *why);
