/* Which addresses to dial for a target: its portal's, or those that redirects
 * lead to (RFC 7143, section 11.13.5). */
#pragma once

#include "initiator/networks.h"
#include "iscsi/url.h"

#define ROUTE_MAX_REDIRECTS 4

struct route {
    /* The owner fills in these. ready runs when there are addresses to try,
     * or with the reason why there will be none. */
    struct addrinfo *home;
    const struct networks *allowed;
    void (*ready)(struct route *route, const struct storm_error *error);

    const struct addrinfo *next;
    struct addrinfo *redirected;
    struct lookup *lookup; /* While a redirect's host is being resolved. */
    unsigned redirects;

    /* A permanent move, and whether a login has succeeded since it was made
     * or last used. One that stops working is forgotten. */
    struct portal moved_to;
    bool has_moved, move_works;
    bool is_detour; /* A redirect on the way here was temporary. */
};

/* Begins at the portal, or where the target has moved for good. */
void route_start(struct route *route);
void route_redirect(struct route *route, const struct portal *portal,
                    bool is_permanent);
/* NULL when every address has been tried. */
const struct addrinfo *route_next(struct route *route);
/* The login has succeeded. */
void route_arrive(struct route *route);
/* Ends the attempt. ready will not run. */
void route_stop(struct route *route);
