#include "iscsi/url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/util.h"

#define SCHEME "iscsi://"

/* Copies [start, end) as a string; fails if it is empty or too long. */
static bool copy_part(char *out, size_t room, const char *start,
                      const char *end)
{
    size_t length = end - start;

    if (length == 0 || length >= room)
        return false;
    memcpy(out, start, length);
    out[length] = '\0';
    return true;
}

static void spell_portal(struct portal *portal)
{
    char text[PORTAL_TEXT_SIZE];

    snprintf(text, sizeof text, strchr(portal->host, ':') ? "[%s]:%s" : "%s:%s",
             portal->host, portal->port);
    strcpy(portal->text, text);
}

/* Or an IPv4 address, in any form that the resolver takes. */
static bool is_name(const char *host)
{
    for (const char *at = host; *at; at++)
        if (!isalnum((uint8_t)*at) && !strchr(at == host ? "_" : "._-", *at))
            return false;
    return true;
}

/* It may end in %ZONE. */
static bool is_ipv6(const char *host)
{
    const char *zone = strchrnul(host, '%');
    char bare[INET6_ADDRSTRLEN];
    struct in6_addr address;

    return copy_part(bare, sizeof bare, host, zone) &&
           inet_pton(AF_INET6, bare, &address) == 1 &&
           (!*zone || (zone[1] && is_name(zone + 1)));
}

/* Reads the mark and a number at *text, if the mark is there. */
static bool take_number(const char **text, char mark, uint32_t low,
                        uint32_t *number)
{
    const char *start = *text + 1;
    char digits[16];

    if (**text != mark)
        return true;
    *text = strchrnul(start, ',');
    return copy_part(digits, sizeof digits, start, *text) &&
           parse_number(digits, low, UINT16_MAX, number) == 0;
}

int portal_parse(struct portal *portal, const char *text,
                 struct storm_error *error)
{
    bool bracketed = *text == '[';
    const char *end = text + strcspn(text, bracketed ? "]" : ":,");
    const char *rest = bracketed && *end ? end + 1 : end;
    uint32_t port = 3260, tag;
    bool has_host =
        copy_part(portal->host, sizeof portal->host, text + bracketed, end) &&
        (!bracketed || *end) &&
        portal->host[strspn(portal->host, "0123456789")] &&
        (is_name(portal->host) || is_ipv6(portal->host));

    if (has_host && !take_number(&rest, ':', 1, &port))
        return storm_fail(error, EINVAL,
                          "the port in \"%s\" is not from 1 to 65535", text);
    if (!has_host || !take_number(&rest, ',', 0, &tag) || *rest)
        return storm_fail(error, EINVAL,
                          "\"%s\" is not HOST[:PORT] or [IPV6][:PORT]", text);
    snprintf(portal->port, sizeof portal->port, "%hu", (uint16_t)port);
    spell_portal(portal);
    return 0;
}

int portal_resolve(const struct portal *portal, struct addrinfo **addresses,
                   struct storm_error *error)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    int result = getaddrinfo(portal->host, portal->port, &hints, addresses);

    if (result != 0)
        return storm_fail(error, result == EAI_AGAIN ? EAGAIN : ENOENT,
                          "cannot resolve %s: %s", portal->host,
                          gai_strerror(result));
    return 0;
}

void portal_of_socket(struct portal *portal, int socket, bool local)
{
    struct sockaddr_storage storage;
    struct sockaddr *address = (struct sockaddr *)&storage;
    socklen_t length = sizeof storage;

    *portal = (struct portal){.host = "unknown", .port = "0"};
    if ((local ? getsockname(socket, address, &length)
               : getpeername(socket, address, &length)) == 0)
        getnameinfo(address, length, portal->host, sizeof portal->host,
                    portal->port, sizeof portal->port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    spell_portal(portal);
}

bool iscsi_name_is_valid(const char *name)
{
    for (const char *at = name; *at; at++)
        if ((uint8_t)*at <= ' ' || *at == 0x7f)
            return false;
    return *name && strlen(name) <= ISCSI_NAME_MAX;
}

static int parse_user(struct url *url, const char *start, const char *end,
                      struct storm_error *error)
{
    if (memchr(start, '%', end - start))
        return storm_fail(error, EINVAL,
                          "the URL holds a secret, where any user can read "
                          "it; put it in --backend-secret-file");
    if (!copy_part(url->user, sizeof url->user, start, end))
        return storm_fail(error, EINVAL,
                          "the URL's user must have 1 to %d characters",
                          CHAP_TEXT_MAX);
    return 0;
}

int url_parse(struct url *url, const char *text, struct storm_error *error)
{
    static const char form[] = SCHEME "[USER@]HOST[:PORT]/IQN/LUN";
    char portal[PORTAL_TEXT_SIZE + sizeof ",65535"];
    uint32_t lun;

    *url = (struct url){0};
    if (strncasecmp(text, SCHEME, strlen(SCHEME)))
        return storm_fail(error, EINVAL, "the URL must be %s", form);
    text += strlen(SCHEME);

    const char *at = strrchr(text, '@');
    if (at && parse_user(url, text, at, error) < 0)
        return -error->code;
    text = at ? at + 1 : text;

    const char *first = strchr(text, '/'), *last = strrchr(text, '/');
    if (first == last || !copy_part(portal, sizeof portal, text, first))
        return storm_fail(error, EINVAL, "the URL must be %s", form);
    if (!copy_part(url->target, sizeof url->target, first + 1, last) ||
        !iscsi_name_is_valid(url->target))
        return storm_fail(error, EINVAL,
                          "the URL's IQN must have 1 to %d characters, and no "
                          "spaces",
                          ISCSI_NAME_MAX);
    if (parse_number(last + 1, 0, ISCSI_LUN_MAX, &lun) < 0)
        return storm_fail(error, EINVAL,
                          "the URL's LUN must be a number from 0 to %d",
                          ISCSI_LUN_MAX);
    url->lun = lun;
    return portal_parse(&url->portal, portal, error);
}
