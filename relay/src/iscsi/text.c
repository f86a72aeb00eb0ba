#include "iscsi/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void text_clear(struct text *text)
{
    text->length = 0;
    text->overflowed = false;
}

void text_append(struct text *text, const uint8_t *data, size_t length)
{
    if (length > TEXT_MAX_SIZE - text->length) {
        text->overflowed = true;
    } else if (length > 0) {
        memcpy(text->bytes + text->length, data, length);
        text->length += length;
        text->bytes[text->length] = '\0';
    }
}

void text_add(struct text *text, const char *key, const char *value)
{
    text_append(text, (const uint8_t *)key, strlen(key));
    text_append(text, (const uint8_t *)"=", 1);
    text_append(text, (const uint8_t *)value, strlen(value) + 1);
}

void text_add_number(struct text *text, const char *key, uint32_t value)
{
    char digits[16];

    snprintf(digits, sizeof digits, "%u", value);
    text_add(text, key, digits);
}

bool text_next(const struct text *text, size_t *cursor, struct text_pair *pair)
{
    while (*cursor < text->length && !text->bytes[*cursor])
        ++*cursor;
    if (*cursor >= text->length)
        return false;

    const char *entry = text->bytes + *cursor;
    size_t key_length = strcspn(entry, "=");
    if (!entry[key_length] || key_length == 0 || key_length >= sizeof pair->key)
        return false;
    memcpy(pair->key, entry, key_length);
    pair->key[key_length] = '\0';
    pair->value = entry + key_length + 1;
    *cursor += strlen(entry);
    return true;
}

bool text_is_valid(const struct text *text)
{
    struct text_pair pair;
    size_t cursor = 0;

    while (text_next(text, &cursor, &pair))
        continue;
    return !text->overflowed && cursor == text->length;
}

const char *text_get(const struct text *text, const char *key)
{
    struct text_pair pair;

    for (size_t cursor = 0; text_next(text, &cursor, &pair);)
        if (!strcmp(pair.key, key))
            return pair.value;
    return NULL;
}

bool text_parse_number(const char *value, uint32_t low, uint32_t high,
                       uint32_t *number)
{
    char *end;
    unsigned long long parsed =
        strtoull(value, &end, strncasecmp(value, "0x", 2) ? 10 : 16);

    *number = parsed;
    return isdigit((uint8_t)*value) && !*end && parsed >= low && parsed <= high;
}
