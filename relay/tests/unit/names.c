/* Any names survive in the monitor's events, and no line is too long. */
#include <jansson.h>

#include <storm/view.h>

#include "check.h"
#include "core/event.h"
#include "core/stage.h"
#include "event.h"
#include "paths/text.h"

static const char *const roles[] = {"path", "old_path", "target", "link"};
static char names[NAME_ROLES][STORM_PATH_ROOM];
static size_t as_text, as_hex, in_pieces;

static void make_up(char *name)
{
    static const char *const bits[] = {"a",
                                       "é",
                                       "\xf0\x9f\x8c\xa9",
                                       "\"",
                                       "\\",
                                       "\n",
                                       "\x7f",
                                       "\x1b",
                                       "\xff",
                                       "\xc3",
                                       "\xc0\xaf",
                                       "\xed\xa0\x80",
                                       "\xf4\x90\x80\x80"};
    size_t length = random_below(random_below(2) ? 300 : STORM_PATH_ROOM - 5);
    size_t first = random_below(13), choices = 1 + random_below(13 - first);

    for (char *end = stpcpy(name, "/"); end < name + length;)
        end = stpcpy(end, bits[first + random_below(choices)]);
}

static json_t *next_event(FILE *file)
{
    static char line[EVENT_MAX_SIZE + 1];

    CHECK(fgets(line, sizeof line, file) && strchr(line, '\n'));
    return json_loads(line, JSON_REJECT_DUPLICATES, NULL);
}

static const char *text_at(const json_t *event, const char *key,
                           const char *suffix)
{
    char whole[32];

    sprintf(whole, "%s%s", key, suffix);
    return json_string_value(json_object_get(event, whole));
}

static void append_hex(char *name, const char *hex)
{
    CHECK(storm_hex_decode((uint8_t *)name + strlen(name), STORM_PATH_ROOM,
                           hex) > 0);
}

static void check_arrival(const struct event *sent, FILE *file)
{
    char got[NAME_ROLES][STORM_PATH_ROOM] = {0};
    json_t *event;

    for (; !strcmp(text_at(event = next_event(file), "type", ""), "name");
         json_decref(event))
        for (size_t i = 0; i < NAME_ROLES; i++)
            if (!strcmp(text_at(event, "field", ""), roles[i]))
                append_hex(got[i], text_at(event, "hex", ""));
    for (size_t i = 0; i < NAME_ROLES; i++) {
        if (*got[i]) {
            in_pieces++;
        } else if (text_at(event, roles[i], "_hex")) {
            append_hex(got[i], text_at(event, roles[i], "_hex"));
            as_hex++;
        } else if (text_at(event, roles[i], "")) {
            strcpy(got[i], text_at(event, roles[i], ""));
            as_text++;
        }
        CHECK_TEXT(got[i], sent->names[i] ?: "");
    }
    json_decref(event);
}

int main(void)
{
    struct storm_stage stage = {.service.name = "monitor"};
    struct storm_error error;
    FILE *file = tmpfile();
    char path[32], detail[1025];

    sprintf(path, "/dev/fd/%d", fileno(file));
    CHECK(!events_open(path, &error));
    for (int round = 0; round < 1000; round++) {
        struct event event = {.type = "rename", .filesystem = "volume"};

        for (size_t i = 0; i < NAME_ROLES; i++) {
            make_up(names[i]);
            if (i == NAME_PATH || random_below(2))
                event.names[i] = names[i];
        }
        text_shorten(detail, sizeof detail, names[NAME_TARGET]);
        CHECK(!text_is_utf8(names[NAME_TARGET]) || text_is_utf8(detail));
        event_add(&event, STORM_FIELDS(STORM_TEXT("evidence", detail),
                                       STORM_NUMBER("count", INT64_MIN)));
        event_send(&stage, &event);
        check_arrival(&event, file);
    }
    CHECK(as_text > 100 && as_hex > 100 && in_pieces > 100);
    fclose(file);
}
