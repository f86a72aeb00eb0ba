#include "initiator/route.h"

#include <errno.h>
#include <stdlib.h>

#include "core/util.h"

/* Resolving blocks, so it has a worker, which may outlast the attempt. */
struct lookup {
    struct route *route; /* NULL once nobody waits. */
    struct portal portal;
    struct addrinfo *addresses;
    struct storm_error error;
};

static void skip_forbidden(struct route *route)
{
    while (route->redirected && route->next &&
           !networks_contain(route->allowed, route->next->ai_addr))
        route->next = route->next->ai_next;
}

const struct addrinfo *route_next(struct route *route)
{
    const struct addrinfo *address = route->next;

    if (address)
        route->next = address->ai_next;
    skip_forbidden(route);
    return address;
}

static void refuse(struct route *route, const struct portal *portal)
{
    struct storm_error error;

    storm_fail(&error, EACCES,
               "the target redirects to %s, which no --allow-redirect covers",
               portal->text);
    route->ready(route, &error);
}

static void look_up(void *context)
{
    struct lookup *lookup = context;

    portal_resolve(&lookup->portal, &lookup->addresses, &lookup->error);
}

static void take_addresses(struct route *route, struct lookup *lookup)
{
    route->lookup = NULL;
    route->next = route->redirected = lookup->addresses;
    skip_forbidden(route);
    if (lookup->error.code)
        route->ready(route, &lookup->error);
    else if (!route->next)
        refuse(route, &lookup->portal);
    else
        route->ready(route, NULL);
}

static void looked_up(void *context)
{
    struct lookup *lookup = context;

    if (lookup->route)
        take_addresses(lookup->route, lookup);
    else if (lookup->addresses)
        freeaddrinfo(lookup->addresses);
    free(lookup);
}

static void head_for(struct route *route, const struct portal *portal)
{
    route_stop(route);
    route->lookup = NEW(struct lookup);
    *route->lookup = (struct lookup){.route = route, .portal = *portal};
    storm_work(look_up, looked_up, route->lookup);
}

void route_start(struct route *route)
{
    route->has_moved &= route->move_works;
    route->move_works = route->is_detour = false;
    route->redirects = 0;
    if (route->has_moved) {
        head_for(route, &route->moved_to);
    } else {
        route->next = route->home;
        route->ready(route, NULL);
    }
}

void route_redirect(struct route *route, const struct portal *portal,
                    bool is_permanent)
{
    struct storm_error error;

    route->is_detour |= !is_permanent;
    if (!route->is_detour) {
        route->has_moved = true;
        route->moved_to = *portal;
    }
    if (route->allowed->count == 0) {
        refuse(route, portal);
    } else if (++route->redirects > ROUTE_MAX_REDIRECTS) {
        storm_fail(&error, EPROTO,
                   "the login was redirected more than %d times",
                   ROUTE_MAX_REDIRECTS);
        route->ready(route, &error);
    } else {
        head_for(route, portal);
    }
}

void route_arrive(struct route *route)
{
    route->move_works = true;
}

void route_stop(struct route *route)
{
    if (route->lookup)
        route->lookup->route = NULL;
    if (route->redirected)
        freeaddrinfo(route->redirected);
    route->lookup = NULL;
    route->next = route->redirected = NULL;
}
