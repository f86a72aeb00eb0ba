/* Negotiating a session's operational keys (RFC 7143, section 13). */
#pragma once

#include <storm/service.h>

#include "core/util.h"
#include "iscsi/text.h"

/* The MaxRecvDataSegmentLength that the relay declares, on both sides. */
#define OUR_SEGMENT_LENGTH (256 * KIB)

enum param {
    PARAM_PEER_SEGMENT_LENGTH,
    PARAM_MAX_BURST,
    PARAM_FIRST_BURST,
    PARAM_INITIAL_R2T,
    PARAM_IMMEDIATE_DATA,
    PARAM_HEADER_DIGEST, /* 1 for CRC32C. */
    PARAM_DATA_DIGEST,
    PARAM_COUNT,
};

/* The digests that an initiator insists on. Another one it uses only if the
 * target requires it, and under DIGESTS_NONE not even then. */
enum digests {
    DIGESTS_AS_REQUIRED,
    DIGESTS_HEADER,
    DIGESTS_DATA,
    DIGESTS_BOTH = DIGESTS_HEADER | DIGESTS_DATA,
    DIGESTS_NONE,
};

struct params {
    uint32_t value[PARAM_COUNT];
};

/* What holds for the keys that are never mentioned. */
void params_init(struct params *params);
void params_declare(struct text *out);

/* As a target: answers the initiator's offers, and takes the digests that it
 * prefers. */
void params_answer(struct params *params, const struct text *offers,
                   struct text *out);

/* As an initiator: makes every offer, and takes in the target's keys. */
void params_offer(enum digests digests, struct text *out);
int params_accept(struct params *params, const struct text *answers,
                  struct text *out, struct storm_error *error);
/* At the end of the login: fails unless the digests are ones it offered. */
int params_check(const struct params *params, enum digests digests,
                 struct storm_error *error);
