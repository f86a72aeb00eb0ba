/* The login and text PDUs of a session that is passed through.
 *
 * The two ends authenticate and negotiate with each other. The relay learns the
 * outcome, keeps them from terms that it could not follow, and leaves out the
 * storage's addresses and other targets.
 */
#pragma once

#include "iscsi/chap.h"
#include "iscsi/pdu.h"
#include "passive/stream.h"

struct negotiation {
    const char *target; /* The only name that a login may ask for. */

    char initiator[ISCSI_NAME_MAX + 1];
    uint8_t isid[ISCSI_ISID_SIZE];
    char account[CHAP_TEXT_MAX + 1];
    struct framing framing;

    uint32_t tag; /* Of the login. */
    bool has_begun, awaits_reply, is_complete;
    enum login_status refusal; /* What to tell the initiator, if it failed. */
};

/* Whether a connection's first PDU asks for a discovery session. */
bool asks_for_discovery(const uint8_t *header, const uint8_t *data);

/* Each edits a whole PDU in place, and may shorten it. */
int negotiate_login_request(struct negotiation *negotiation, uint8_t *header,
                            uint8_t *data, struct storm_error *error);
int negotiate_login_reply(struct negotiation *negotiation, uint8_t *header,
                          uint8_t *data, struct storm_error *error);
int negotiate_text(const struct negotiation *negotiation, uint8_t *header,
                   uint8_t *data, struct storm_error *error);
