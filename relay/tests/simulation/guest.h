/* The initiator: random requests at the top of a relay, each told to the model.
 */
#pragma once

#include "core/disk.h"
#include "process.h"

struct guest;

/* Chooses how guests behave in this schedule. They start at rest, and leave so
 * many bytes at the volume's start alone. */
void guests_init(uint64_t spared);
/* Has each request shown to label first, which may give it a class or flags. */
void guests_label(void (*label)(struct storm_io *io));
/* Lets the guests send so many more requests, in bursts. 0 calls a halt. */
void guests_allow(unsigned requests);
/* Likewise, with no pauses and many flushes. */
void guests_rush(unsigned requests);

/* These two in the relay's turn. done runs once no request is open. */
struct guest *guest_attach(struct process *process, struct storm_disk *disk);
void guest_drain(struct guest *guest, storm_callback_fn *done, void *context);
/* The relay has ended. If it did so well, it has flushed. */
void guest_leave(struct guest *guest, bool was_flushed);
/* Another relay has taken over. The guest keeps asking, and must get nothing.
 */
void guest_supersede(struct guest *guest);

/* Sends one request, whatever is allowed. */
void guest_send(struct guest *guest, enum storm_op op, uint64_t offset,
                uint64_t length);
/* Gives up on a request, as an initiator does whose time has run out. */
void guest_abort(struct guest *guest);

bool guest_is_idle(const struct guest *guest);
unsigned guest_failures(const struct guest *guest);
uint64_t guest_size(const struct guest *guest);
