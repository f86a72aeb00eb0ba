#include "core/util.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

void *must(void *allocated)
{
    if (!allocated) {
        fputs("storm-relay: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *storm_allocate(size_t size)
{
    return must(malloc(MAX(size, 1)));
}

void *allocate_zeroed(size_t size)
{
    return must(calloc(1, MAX(size, 1)));
}

void free_secret(char *secret)
{
    if (secret)
        explicit_bzero(secret, strlen(secret));
    free(secret);
}

void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

bool is_zero(const uint8_t *data, size_t length)
{
    return data[0] == 0 && !memcmp(data, data + 1, length - 1);
}

void storm_hex_encode(char *text, const uint8_t *bytes, size_t length)
{
    *text = '\0';
    for (size_t i = 0; i < length; i++)
        sprintf(text + 2 * i, "%02x", bytes[i]);
}

int storm_hex_decode(uint8_t *bytes, size_t room, const char *text)
{
    size_t digits = strlen(text);
    size_t length = (digits + 1) / 2;

    if (length > room || strspn(text, "0123456789abcdefABCDEF") != digits)
        return -1;
    for (size_t i = 0; i < length; i++) {
        char pair[3] = {'0', '0', '\0'};

        if (i > 0 || digits % 2 == 0)
            pair[0] = *text++;
        pair[1] = *text++;
        bytes[i] = strtoul(pair, NULL, 16);
    }
    return length;
}

int parse_offset(const char *text, uint64_t *value)
{
    *value = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || *value > INT64_MAX)
        return -1;
    return 0;
}

int parse_number(const char *text, uint32_t low, uint32_t high, uint32_t *value)
{
    uint64_t number;

    if (parse_offset(text, &number) < 0 || number < low || number > high)
        return -1;
    *value = number;
    return 0;
}

int parse_size(const char *text, uint64_t *value)
{
    static const char units[] = "KMGT";
    const char *end = text + strspn(text, "0123456789");
    const char *unit = *end ? strchr(units, toupper((uint8_t)*end)) : NULL;
    unsigned shift = unit ? 10 * (unit - units + 1) : 0;

    *value = strtoull(text, NULL, 10);
    if (end == text || end[unit ? 1 : 0] ||
        *value > (uint64_t)INT64_MAX >> shift)
        return -1;
    *value <<= shift;
    return 0;
}

int list_index(const char *list, char separator, const char *item)
{
    size_t length = strlen(item);

    for (int index = 0;; index++) {
        const char *end = strchrnul(list, separator);

        if ((size_t)(end - list) == length && !memcmp(list, item, length))
            return index;
        if (!*end)
            return -1;
        list = end + 1;
    }
}
