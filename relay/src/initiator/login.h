/* The initiator's half of a login: keys in, keys out, and no I/O. */
#pragma once

#include "iscsi/params.h"
#include "iscsi/url.h"

struct credentials {
    const char *initiator_name;
    uint8_t isid[ISCSI_ISID_SIZE];
    const char *secret; /* For the URL's user, if it has one. */
};

struct dialogue {
    const struct url *url;
    const struct credentials *credentials;
    struct params params;
    enum login_stage stage;
    unsigned replies;
    struct text in;

    /* The request to send next. */
    uint8_t flags;
    struct text out;
};

struct dialogue *dialogue_begin(const struct url *url,
                                const struct credentials *credentials);
/* Takes a reply. Unless the stage is now full feature, a request is ready. */
int dialogue_continue(struct dialogue *dialogue, const uint8_t *header,
                      const uint8_t *data, struct storm_error *error);
