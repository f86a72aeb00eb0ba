/* What a box may say to a target. Bytes in, verdicts out, no system calls. */
#pragma once

#include "core/error.h"
#include "iscsi/digest.h"
#include "iscsi/pdu.h"
#include "iscsi/text.h"
#include "scsi/scsi.h"

#define ANY_LUN (-1)

/* Whom a leg is for. NULL stands for any name. */
struct terms {
    const char *target_name;
    const char *initiator_name;
    int lun;
    bool passthrough; /* See passthrough.h. It goes with names and a LUN. */
};

/* How the target will cut the stream into PDUs, once the login is over. */
struct framing {
    bool header_digest, data_digest;
    uint32_t max_data_length;
};

/* A login so far. A zeroed struct has yet to begin. */
struct login {
    unsigned requests;
    /* Every key that each side has sent. */
    struct text asked, answered;
    bool complete;
    struct framing framing;
};

/* These refuse with a negative number, and an enum login_status as the
 * error's code. A header is checked before its data is waited for. */
int login_check_header(const uint8_t *header, enum pdu_opcode expected,
                       struct storm_error *error);
int login_check_request(struct login *login, const struct terms *terms,
                        const uint8_t *pdu, struct storm_error *error);
int login_check_reply(struct login *login, const uint8_t *pdu,
                      struct storm_error *error);

/* Checks a header that follows the login, and may disarm it. Returns how many
 * bytes lie between its digest and the next header, or a negative number. */
int request_check(const struct terms *terms, const struct framing *framing,
                  uint8_t *header, struct storm_error *error);

static inline uint32_t padded(uint32_t length)
{
    return length + pdu_padding(length);
}
