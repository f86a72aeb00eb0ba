/* The iSCSI target: accepts connections and hands each PDU to its handler. */
#pragma once

#include "target/session.h"

void target_init(struct target *target);
/* Claims the port, which refuses connections until target_listen. */
int target_bind(struct target *target, const struct portal *portal,
                struct storm_error *error);
/* The LUN needs its disk and serial by now, to load its reservations. */
int target_listen(struct target *target, struct storm_error *error);
/* Serves a connection that divert was given. */
void target_adopt(struct target *target, int socket);
/* Ends every session, once its running commands are answered or FAREWELL_MS
 * have passed. Calls done when no command is left in the stack. */
void target_stop(struct target *target, storm_callback_fn *done, void *context);
/* After that, for one whose memory is to be freed. */
void target_destroy(struct target *target);

/* Ends the sessions whose account is no longer as it was. */
void target_set_accounts(struct target *target,
                         const struct accounts *accounts);
/* Tells each session, with its next command. */
void target_raise_attention(struct target *target, enum sense sense);
