/* A box's connection, and the one that is made for it to the target. */
#pragma once

#include "leg.h"

/* Returns a TCP socket that is reset when it is closed, by us or by our
 * death. So no write can linger in the kernel and land after a newer one.
 * The sockets that a listener accepts take after it. */
int link_socket(void);

/* Takes over the box's socket. On a full leg another link makes room. */
void link_open(struct leg *leg, int fd);
void links_reset(struct leg *leg);
