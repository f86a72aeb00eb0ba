/* The KEY=VALUE lists of login and text PDUs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What one PDU may carry before a segment length has been agreed. */
#define TEXT_PDU_SIZE 8192
/* What a list may reach over several PDUs. */
#define TEXT_MAX_SIZE 32768

/* A zeroed struct is an empty list. */
struct text {
    size_t length;
    bool overflowed;
    char bytes[TEXT_MAX_SIZE + 1];
};

struct text_pair {
    char key[64];
    const char *value;
};

void text_clear(struct text *text);
void text_append(struct text *text, const uint8_t *data, size_t length);
void text_add(struct text *text, const char *key, const char *value);
void text_add_number(struct text *text, const char *key, uint32_t value);

/* Whether it fitted, and is nothing but pairs. */
bool text_is_valid(const struct text *text);
/* Steps through the pairs; start with *cursor at 0. */
bool text_next(const struct text *text, size_t *cursor, struct text_pair *pair);
const char *text_get(const struct text *text, const char *key);
/* A value in decimal, or in hex after 0x. Fails unless it is in the range. */
bool text_parse_number(const char *value, uint32_t low, uint32_t high,
                       uint32_t *number);
