/* Portals and iscsi:// URLs. */
#pragma once

#include <netdb.h>

#include <storm/service.h>

#include "iscsi/chap.h"
#include "iscsi/pdu.h"

#define HOST_MAX 255
#define PORTAL_TEXT_SIZE (HOST_MAX + sizeof "[]:65535")
#define URL_TEXT_SIZE                                                          \
    (PORTAL_TEXT_SIZE + ISCSI_NAME_MAX + sizeof "iscsi:////65535")

struct portal {
    char host[HOST_MAX + 1];
    char port[sizeof "65535"];
    char text[PORTAL_TEXT_SIZE]; /* HOST:PORT, with IPv6 in brackets. */
};

struct url {
    char user[CHAP_TEXT_MAX + 1]; /* Empty if there is none. */
    struct portal portal;
    char target[ISCSI_NAME_MAX + 1];
    uint16_t lun;
};

/* HOST or [IPV6], then :PORT unless it is 3260. A portal group's ,TAG may
 * follow, as discovery and redirects give it, and is dropped. */
int portal_parse(struct portal *portal, const char *text,
                 struct storm_error *error);
/* Blocks. Free the result with freeaddrinfo. */
int portal_resolve(const struct portal *portal, struct addrinfo **addresses,
                   struct storm_error *error);
/* One end of a connected socket. */
void portal_of_socket(struct portal *portal, int socket, bool local);

/* iscsi://[USER@]PORTAL/IQN/LUN. An error never quotes a secret. */
int url_parse(struct url *url, const char *text, struct storm_error *error);

bool iscsi_name_is_valid(const char *name);
