/* The log's volume as a whole: whose it is, formatting it and erasing it. */
#pragma once

#include "state.h"

/* What the log is to be tied to. */
struct storm_footing volume_identity(const struct log *log);
/* Whether the LUN can be a log at all, */
int volume_check(const struct log *log, struct storm_error *error);
/* has room for the ring that this header describes, */
int volume_check_header(const struct log *log, const struct header *header,
                        struct storm_error *error);
/* and is this volume's log, or nobody's yet. */
int volume_check_owner(const struct log *log, const struct header *header,
                       struct storm_error *error);

/* Worker. Makes an empty log, which is tied to the first volume that uses it.
 */
int volume_format(struct log *log, struct storm_error *error);
