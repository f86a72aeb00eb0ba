#include "initiator/networks.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/util.h"

static struct in6_addr mapped(struct in_addr ipv4)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), ipv4.s_addr}};
}

/* Returns the number of bits in an address of its kind, or 0. */
static unsigned parse_address(struct in6_addr *address, const char *text,
                              size_t length)
{
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
    char bare[INET6_ADDRSTRLEN + 1];
    struct in_addr ipv4;

    snprintf(bare, sizeof bare, "%.*s", (int)length - 2 * bracketed,
             text + bracketed);
    if (!bracketed && inet_pton(AF_INET, bare, &ipv4) == 1) {
        *address = mapped(ipv4);
        return 32;
    }
    return inet_pton(AF_INET6, bare, address) == 1 ? 128 : 0;
}

int networks_add(struct networks *networks, const char *text,
                 struct storm_error *error)
{
    const char *slash = strchrnul(text, '/');
    struct in6_addr address;
    uint32_t bits = parse_address(&address, text, slash - text), prefix = bits;

    if (!bits || (*slash && parse_number(slash + 1, 0, bits, &prefix) < 0))
        return storm_fail(error, EINVAL, "\"%s\" is not ADDRESS[/PREFIX]",
                          text);
    if (networks->count == NETWORKS_MAX)
        return storm_fail(error, EINVAL, "more than %d networks", NETWORKS_MAX);
    networks->entries[networks->count++] =
        (struct network){address, 128 - bits + prefix};
    return 0;
}

static bool contains(const struct network *network, struct in6_addr address)
{
    const uint8_t *ours = network->address.s6_addr, *theirs = address.s6_addr;
    unsigned whole = network->prefix / 8, rest = network->prefix % 8;

    /* Even ::/0 holds no IPv4 address. */
    return IN6_IS_ADDR_V4MAPPED(&network->address) ==
               IN6_IS_ADDR_V4MAPPED(&address) &&
           !memcmp(ours, theirs, whole) &&
           (!rest || (ours[whole] ^ theirs[whole]) >> (8 - rest) == 0);
}

bool networks_contain(const struct networks *networks,
                      const struct sockaddr *address)
{
    struct in6_addr wanted =
        address->sa_family == AF_INET
            ? mapped(((const struct sockaddr_in *)address)->sin_addr)
            : ((const struct sockaddr_in6 *)address)->sin6_addr;

    for (size_t i = 0; i < networks->count; i++)
        if (contains(&networks->entries[i], wanted))
            return true;
    return false;
}
