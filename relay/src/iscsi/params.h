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
    PARAM_COUNT,
};

struct params {
    uint32_t value[PARAM_COUNT];
};

/* What holds for the keys that are never mentioned. */
void params_init(struct params *params);
void params_declare(struct text *out);

/* As a target: answers the initiator's offers. */
void params_answer(struct params *params, const struct text *offers,
                   struct text *out);

/* As an initiator: makes every offer, and takes in the target's keys. */
void params_offer(struct text *out);
int params_accept(struct params *params, const struct text *answers,
                  struct text *out, struct storm_error *error);
