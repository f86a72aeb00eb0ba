/* The arithmetic of CHAP (RFC 1994; RFC 7143, section 12.1.3). */
#pragma once

#include "iscsi/text.h"

#define CHAP_TEXT_MAX 255 /* For a name or a secret. */

/* MD5 comes first because tgt reads 7 as SHA-1. */
#define CHAP_OFFER "5,7"

struct chap_challenge {
    const struct chap_algorithm *algorithm;
    uint8_t id;
    size_t length;
    uint8_t bytes[1024];
};

/* The side that asks. Issuing fails if no offered algorithm is known. */
bool chap_issue(struct chap_challenge *challenge, const char *algorithms,
                struct text *out);
bool chap_verify(const struct chap_challenge *challenge, const char *secret,
                 const char *response);

/* The side that answers. Fails if the challenge is malformed. */
bool chap_respond(const struct text *challenge, const char *name,
                  const char *secret, struct text *out);

/* Mutual CHAP, for which the two directions must have different secrets. After
 * chap_respond has taken the target's keys, an initiator asks in return. */
void chap_issue_back(struct chap_challenge *challenge, const struct text *keys,
                     struct text *out);
/* After chap_verify, a target answers that. Fails if the initiator's challenge
 * is malformed, or is the target's own sent back. */
bool chap_respond_back(const struct chap_challenge *ours,
                       const struct text *keys, const char *name,
                       const char *secret, struct text *out);
