/* Connections from legs to stores, in place of initiator.c and exchange.c.
 *
 * Commands overtake each other. One whose connection has ended may still be
 * carried out, seconds later; as with tgt, only an ORDERED one waits for it.
 */
#pragma once

#include "storage.h"

/* The URL of a store. It lasts until the next call. */
const char *network_url(const struct storage *store);
/* Whether the two have a connection that works. */
bool network_joins(const struct process *process, const struct storage *store);

/* Ends the connections to a store, or those of a process. */
void network_break(struct storage *store);
void network_sever(const struct process *process);
/* For a store that has crashed: what it had yet to do is never done. */
void network_forget(struct storage *store);
/* Carries out part of some writes that are on their way. Returns how many. */
unsigned network_tear(struct storage *store);
/* Writes that were to land seconds after their connection ended do so soon. */
void network_hurry(void);
/* After a change of ailment: lets what was held up go on, if it now can. */
void network_resume(struct storage *store);
