/* A line of fields says what Jansson's object of them says. */
#include "check.h"
#include "core/line.h"
#include "core/report.h"

#define MAX_FIELDS 6
#define TEXT_ROOM 64

static const char *make_up_text(char text[TEXT_ROOM])
{
    static const char *const bits[] = {"a",  " ",  "~",    "/",    "é",   "\"",
                                       "\\", "\n", "\x1f", "\x7f", "\xff"};
    size_t choices = 1 + random_below(COUNT(bits));
    char *end = text;

    *end = '\0';
    for (size_t left = random_below(TEXT_ROOM / 2); left; left--)
        end = stpcpy(end, bits[random_below(choices)]);
    return text;
}

static struct storm_field make_up_field(char text[TEXT_ROOM])
{
    static const char *const names[] = {"type", "time", "a", "ab", "", "\"é"};
    static const int64_t numbers[] = {0, 9, 10, -1, INT64_MIN, INT64_MAX};
    const char *name = names[random_below(COUNT(names))];

    return random_below(2)
               ? STORM_TEXT(name, make_up_text(text))
               : STORM_NUMBER(name, numbers[random_below(COUNT(numbers))]);
}

int main(void)
{
    const struct storm_field *head = STORM_FIELDS(STORM_TEXT("type", "alert"));
    const char first[] = "{\"type\":\"alert\"}\n";
    struct lines lines = {0};

    for (int round = 0; round < 10000; round++) {
        struct storm_field rest[MAX_FIELDS + 1] = {0};
        char texts[MAX_FIELDS][TEXT_ROOM];

        for (size_t i = random_below(MAX_FIELDS + 1); i-- > 0;)
            rest[i] = make_up_field(texts[i]);
        lines_add(&lines, head, NULL);
        lines_add(&lines, head, rest);
        CHECK(!memcmp(lines.text, first, strlen(first)));
        lines_drop(&lines, strlen(first));
        CHECK(memchr(lines.text, '\n', lines.length) ==
              lines.text + lines.length - 1);

        json_t *expected = report_fields(rest);
        json_t *got =
            json_loadb(lines.text, lines.length, JSON_REJECT_DUPLICATES, NULL);
        json_object_set_new(expected, "type", json_string("alert"));
        CHECK(json_equal(got, expected));
        json_decref(expected);
        json_decref(got);
        lines_drop(&lines, lines.length);
    }
    free(lines.text);
}
