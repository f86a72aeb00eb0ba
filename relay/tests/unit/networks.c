/* A network holds exactly the addresses that share its prefix. */
#include "initiator/networks.h"

#include <arpa/inet.h>

#include "check.h"
#include "core/util.h"

static void flip_each_bit(struct sockaddr *address, uint8_t *bytes,
                          unsigned bits)
{
    for (unsigned prefix = 0; prefix <= bits; prefix++) {
        struct networks networks = {0};
        struct storm_error error;
        char text[INET6_ADDRSTRLEN + sizeof "/128"];

        for (unsigned i = 0; i < bits / 8; i++)
            bytes[i] = random();
        inet_ntop(address->sa_family, bytes, text, sizeof text);
        sprintf(text + strlen(text), "/%u", prefix);
        CHECK(networks_add(&networks, text, &error) == 0);
        for (unsigned bit = 0; bit < bits; bit++) {
            bytes[bit / 8] ^= 0x80 >> bit % 8;
            CHECK(networks_contain(&networks, address) == (bit >= prefix));
            bytes[bit / 8] ^= 0x80 >> bit % 8;
        }
    }
}

static bool holds(const char *network, const char *ipv6)
{
    struct sockaddr_in6 address = {.sin6_family = AF_INET6};
    struct networks networks = {0};
    struct storm_error error;

    CHECK(inet_pton(AF_INET6, ipv6, &address.sin6_addr) == 1);
    CHECK(networks_add(&networks, network, &error) == 0);
    return networks_contain(&networks, (struct sockaddr *)&address);
}

int main(void)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};

    flip_each_bit((struct sockaddr *)&ipv4, (uint8_t *)&ipv4.sin_addr, 32);
    flip_each_bit((struct sockaddr *)&ipv6, ipv6.sin6_addr.s6_addr, 128);
    CHECK(holds("[::1]", "::1") && !holds("0.0.0.0/0", "::1"));
    CHECK(holds("192.0.2.0/24", "::ffff:192.0.2.1"));
    CHECK(!holds("::/0", "::ffff:192.0.2.1"));
    return 0;
}
