/* A session after its login: which bytes of the volume each PDU carries, and
 * what becomes of them.
 *
 * The two ends keep their own sequence numbers, so the relay adds no PDU and
 * takes none away. It refuses a command by making it one that no disk has,
 * without its data, and puts its own reason in the storage's refusal.
 */
#pragma once

#include "passive/ledger.h"
#include "passive/stream.h"
#include "scsi/lun.h"

/* What becomes of the rest of a PDU's data. */
struct course {
    bool is_untouched;
    enum storm_op op;
    uint64_t offset, length; /* For the services. What follows is wiped. */
};

/* Zero it, and fill in the first two. */
struct traffic {
    const struct export *export;
    struct lun_counters *counters;
    uint32_t attention; /* A sense for the next command. */

    struct ledger ledger;
    struct course request_course, reply_course;
};

/* As the callbacks of a stream, for any PDU but those of login and text. Only
 * replies are held. */
int traffic_begin_request(struct traffic *traffic, uint8_t *header,
                          struct storm_error *error);
int traffic_begin_reply(struct traffic *traffic, uint8_t *header,
                        struct storm_error *error);
void traffic_run(const struct traffic *traffic, struct course *course,
                 uint8_t *data, uint32_t length);
int traffic_edit_reply(struct traffic *traffic, uint8_t *header, uint8_t *data,
                       struct storm_error *error);

/* Whether a request carries data of a command that is open. */
bool traffic_goes_on_with(const struct traffic *traffic, const uint8_t *header);
