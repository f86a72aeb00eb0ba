/* The names that the relay goes by, which outlast a restart. */
#pragma once

#include "daemon/config.h"
#include "initiator/leg.h"

/* A relay that is started again has the same ISID, so its login makes the
 * target drop the old session, with any write that is still queued there. An
 * action has one of its own, and disturbs no relay. */
void choose_isid(const struct config *config, struct leg *leg);
/* Not the back end's own serial, or multipath on a host that sees both would
 * take the two for paths to one disk. */
void choose_serial(const struct config *config, const struct leg *backend,
                   const uint8_t identity[32], char *serial);
/* Makes it that of a version: of disk, which stands on the stages from the
 * first'th down. With no label among them, it stays as it is. */
void vary_serial(char *serial, const struct storm_disk *disk,
                 const struct stack *stack, size_t first);
