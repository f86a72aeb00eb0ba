#include "core/line.h"

#include <stdlib.h>
#include <string.h>

#include "core/report.h"
#include "core/util.h"

static inline void put(struct lines *lines, const char *text, size_t length)
{
    if (length > lines->room - lines->length) {
        lines->room = 2 * (lines->length + length);
        lines->text = must(realloc(lines->text, lines->room));
    }
    memcpy(lines->text + lines->length, text, length);
    lines->length += length;
}

static void put_number(struct lines *lines, int64_t number)
{
    char digits[24], *end = digits + sizeof digits, *start = end;
    uint64_t left = number < 0 ? -(uint64_t)number : (uint64_t)number;

    do
        *--start = '0' + left % 10;
    while (left /= 10);
    if (number < 0)
        *--start = '-';
    put(lines, start, end - start);
}

static void put_escaped(struct lines *lines, const char *text)
{
    json_t *string = report_text(text);
    char *quoted = must(json_dumps(string, JSON_ENCODE_ANY));

    put(lines, quoted, strlen(quoted));
    free(quoted);
    json_decref(string);
}

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

static void put_text(struct lines *lines, const char *text)
{
    size_t length = 0;

    while (is_plain(text[length]))
        length++;
    if (text[length]) {
        put_escaped(lines, text);
        return;
    }
    put(lines, "\"", 1);
    put(lines, text, length);
    put(lines, "\"", 1);
}

static void put_field(struct lines *lines, const char *before,
                      const struct storm_field *field)
{
    put(lines, before, 1);
    put_text(lines, field->name);
    put(lines, ":", 1);
    if (field->text)
        put_text(lines, field->text);
    else
        put_number(lines, field->number);
}

static bool has(const struct storm_field *fields, const char *name)
{
    for (; fields->name; fields++)
        if (*fields->name == *name && !strcmp(fields->name, name))
            return true;
    return false;
}

void lines_add(struct lines *lines, const struct storm_field *head,
               const struct storm_field *rest)
{
    for (const struct storm_field *field = head; field->name; field++)
        put_field(lines, field == head ? "{" : ",", field);
    for (; rest && rest->name; rest++)
        if (!has(head, rest->name) && !has(rest + 1, rest->name))
            put_field(lines, ",", rest);
    put(lines, "}\n", 2);
}

void lines_drop(struct lines *lines, size_t length)
{
    lines->length -= length;
    memmove(lines->text, lines->text + length, lines->length);
}
