#include "paths/text.h"

#include <string.h>

#include <storm/service.h>

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

uint32_t text_take(const char **text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *at = (const uint8_t *)(*text)++;

    if (*at < 0x80)
        return *at;
    if (*at < 0xc0 || *at >= 0xf8)
        return TEXT_STRAY + *at;

    size_t more = *at >= 0xf0 ? 3 : *at >= 0xe0 ? 2 : 1;
    uint32_t code = *at & 0x3f >> more;

    for (size_t i = 1; i <= more; i++) {
        if (!is_continuation(at[i]))
            return TEXT_STRAY + *at;
        code = code << 6 | (at[i] & 0x3f);
    }
    if (code < least[more] || code >= TEXT_STRAY ||
        (code >= 0xd800 && code <= 0xdfff))
        return TEXT_STRAY + *at;
    *text += more;
    return code;
}

bool text_is_utf8(const char *text)
{
    while (*text)
        if (text_take(&text) >= TEXT_STRAY)
            return false;
    return true;
}

size_t text_json_size(const char *text)
{
    size_t size = 0, high = 0;

    for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
        if (*at >= 0x80)
            high++;
        else if (*at >= ' ')
            size += *at == '"' || *at == '\\' ? 2 : 1;
        else
            size += strchr("\b\f\n\r\t", *at) ? 2 : strlen("\\u001b");
    }
    if (high && !text_is_utf8(text))
        high *= strlen("\\\\xff");
    return size + high;
}

void text_shorten(char *out, size_t room, const char *text)
{
    size_t length = strlen(text), half = (room - sizeof "...") / 2;

    if (length < room) {
        memcpy(out, text, length + 1);
        return;
    }

    size_t head = half, tail = length - half;
    for (int i = 0; i < 3; i++) {
        head -= is_continuation(text[head]);
        tail += is_continuation(text[tail]);
    }
    memcpy(out, text, head);
    strcpy(stpcpy(out + head, "..."), text + tail);
}

char *text_copy(const char *text)
{
    return text ? strcpy(storm_allocate(strlen(text) + 1), text) : NULL;
}
