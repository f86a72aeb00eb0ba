/* What must hold of a store that is served, and at rest. */
#pragma once

#include <stdbool.h>

/* Reads all of every version. */
void audit_contents(void);
/* Brings every member back, as an operator would. All must become in-sync. */
void audit_heal(void);
/* The store's own check must find nothing amiss. Unless it has been healed, it
 * may find blocks that lack redundancy. */
void audit_check(bool is_healed);
/* Kills the relay, and loses as many members as there is parity. All must still
 * be there. */
void audit_redundancy(void);
/* Deletes and discards everything. All the room must come back. */
void audit_emptying(void);
/* Harms more members of a stopped store than it has parity. Reads may fail, but
 * must not lie. */
void audit_ruin(void);
/* Erases a stopped store, of which nothing may be left on the members that are
 * there. Some are written off first, and may be back for a second try. */
void audit_erasure(void);
