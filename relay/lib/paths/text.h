/* File names are bytes, and usually UTF-8. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A byte that is no part of a character counts as this plus its value. */
#define TEXT_STRAY 0x110000

/* Takes one character, or one stray byte, from text that is not at its end. */
uint32_t text_take(const char **text);
bool text_is_utf8(const char *text);
/* The bytes that it takes up in an event or a report, between the quotes. */
size_t text_json_size(const char *text);
/* Copies text. If it does not fit, "..." stands for its middle. room >= 16. */
void text_shorten(char *out, size_t room, const char *text);
/* strdup that never fails. NULL stays NULL. */
char *text_copy(const char *text);
