/* Requests to single copies: which copy is to read, and when one is too late.
 */
#pragma once

#include "volume.h"

struct part;

/* err is -ENOTCONN if the copy has been lost or dropped since the request was
 * sent, whatever it answered. io is freed afterwards. */
typedef void part_done_fn(void *context, struct copy *copy,
                          const struct storm_io *io, int err);

/* Takes io over. The result lasts until done. */
struct part *part_send(struct copy *copy, struct storm_io *io,
                       part_done_fn *done, void *context);
/* A trusted copy has done the same work. Only such a part makes a trusted copy
 * too late: while all are slow, all are waited for. */
void part_overtake(struct part *part);

/* The copy of the set, which is not empty, that should answer soonest. */
struct copy *parts_choose_reader(struct volume *volume, uint32_t set);
/* Whether it has owed an answer for longer than the time-out. */
bool parts_are_overdue(const struct copy *copy);

/* Drops the copies that are too late. When a copy is suspect, or slow to read,
 * asks the others for a sign of life. */
void parts_advance(struct volume *volume);
