/* The initiator's half of a login: keys in, keys out, and no I/O. */
#pragma once

#include "iscsi/params.h"
#include "iscsi/url.h"

struct credentials {
    const char *initiator_name;
    uint8_t isid[ISCSI_ISID_SIZE];
    const char *secret; /* For the URL's user, if it has one. */
    /* For mutual CHAP, what the target must prove. Otherwise NULL. */
    const char *target_user, *target_secret;
};

struct dialogue {
    const struct url *url;
    const struct credentials *credentials;
    enum digests digests;
    struct params params;
    enum login_stage stage;
    unsigned replies;
    struct text in;
    struct chap_challenge challenge; /* Ours, once it has an algorithm. */
    bool target_is_proved;

    bool is_redirected, is_permanent;
    struct portal redirect;

    /* The request to send next. */
    uint8_t flags;
    struct text out;
};

struct dialogue *dialogue_begin(const struct url *url,
                                const struct credentials *credentials,
                                enum digests digests);
/* Takes a reply. A request is then ready, unless the login is redirected or the
 * stage is full feature. */
int dialogue_continue(struct dialogue *dialogue, const uint8_t *header,
                      const uint8_t *data, struct storm_error *error);
