/* The writes of one connection whose data has yet to come. A target may take
 * the offset of a Data-Out on trust, as tgt does, and store the data outside
 * the command's buffer. So each must go on where its write has got to. */
#pragma once

#include "core/error.h"
#include "iscsi/pdu.h"

/* Four times the commands that a relay's initiators can have open. */
#define MAX_OPEN_WRITES 4096

/* A zeroed struct has none. */
struct writes {
    size_t count;
    /* The oldest first. */
    struct open_write {
        uint32_t tag, sent, length;
    } open[MAX_OPEN_WRITES];
};

/* Takes each header that request_check has passed, and refuses stray data. */
int writes_follow(struct writes *writes, const uint8_t *header,
                  struct storm_error *error);
