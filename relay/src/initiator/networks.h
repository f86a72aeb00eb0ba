/* A list of IP networks: where a target may send a login. */
#pragma once

#include <netinet/in.h>

#include <storm/service.h>

#define NETWORKS_MAX 32

/* A zeroed struct is an empty list. */
struct networks {
    size_t count;
    struct network {
        struct in6_addr address; /* IPv4 is mapped, as ::ffff:a.b.c.d. */
        unsigned prefix;
    } entries[NETWORKS_MAX];
};

/* ADDRESS[/PREFIX]. An IPv6 address may be in brackets. */
int networks_add(struct networks *networks, const char *text,
                 struct storm_error *error);
bool networks_contain(const struct networks *networks,
                      const struct sockaddr *address);
