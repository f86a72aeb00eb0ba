#include "event.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

#include "paths/text.h"

#define FRAME_SIZE 256 /* What the relay puts in every event, at most. */
#define FIELD_SIZE 48  /* A field's name and punctuation, or its number. */
#define SHORT_ROOM 160
/* Kept for each name: at worst, every byte of its short form takes six. */
#define NAME_RESERVE (6 * SHORT_ROOM + 2 * FIELD_SIZE)
#define PIECE_SIZE 4096

static const struct {
    const char *text, *hex, *pieces;
} keys[NAME_ROLES] = {
    {"path", "path_hex", "path_pieces"},
    {"old_path", "old_path_hex", "old_path_pieces"},
    {"target", "target_hex", "target_pieces"},
    {"link", "link_hex", "link_pieces"},
};

/* An event as it is put together. */
struct draft {
    const struct storm_stage *stage;
    const struct event *event;
    struct storm_field fields[2 * NAME_ROLES + EVENT_MAX_FIELDS + 2], *end;
    char short_names[NAME_ROLES][SHORT_ROOM];
    char hex[EVENT_MAX_SIZE], *hex_end;
    size_t room; /* What the names may still take, beyond their reserves. */
    size_t sent;
};

void event_add(struct event *event, const struct storm_field *fields)
{
    for (; fields->name; fields++) {
        assert(event->field_count < EVENT_MAX_FIELDS);
        event->fields[event->field_count++] = *fields;
    }
}

static bool take_room(struct draft *draft, size_t size)
{
    if (size > draft->room)
        return false;
    draft->room -= size;
    draft->sent += size;
    return true;
}

static void add_hex(struct draft *draft, enum name_role role)
{
    const char *name = draft->event->names[role];

    storm_hex_encode(draft->hex_end, (const uint8_t *)name, strlen(name));
    *draft->end++ = STORM_TEXT(keys[role].hex, draft->hex_end);
    draft->hex_end += 2 * strlen(name) + 1;
}

static void send_pieces(struct draft *draft, enum name_role role)
{
    const char *name = draft->event->names[role];
    char hex[2 * PIECE_SIZE + 1];
    size_t count = 0;

    for (size_t left = strlen(name), size; left; left -= size, name += size) {
        size = MIN(left, PIECE_SIZE);
        storm_hex_encode(hex, (const uint8_t *)name, size);
        storm_stage_event(
            draft->stage, STORM_INFO, "name",
            STORM_FIELDS(STORM_TEXT("path", draft->short_names[role]),
                         STORM_TEXT("filesystem", draft->event->filesystem),
                         STORM_TEXT("field", keys[role].text),
                         STORM_NUMBER("piece", ++count),
                         STORM_TEXT("hex", hex)));
        draft->sent += 2 * size;
    }
    *draft->end++ = STORM_NUMBER(keys[role].pieces, count);
}

static void add_name(struct draft *draft, enum name_role role)
{
    const char *name = draft->event->names[role];
    size_t hex_size = 2 * strlen(name);
    bool is_utf8 = text_is_utf8(name);

    if (take_room(draft, text_json_size(name) + (is_utf8 ? 0 : hex_size))) {
        *draft->end++ = STORM_TEXT(keys[role].text, name);
        if (!is_utf8)
            add_hex(draft, role);
        return;
    }
    text_shorten(draft->short_names[role], SHORT_ROOM, name);
    *draft->end++ = STORM_TEXT(keys[role].text, draft->short_names[role]);
    if (take_room(draft, hex_size))
        add_hex(draft, role);
    else
        send_pieces(draft, role);
}

static size_t room_for_names(const struct event *event)
{
    size_t used = FRAME_SIZE + FIELD_SIZE + text_json_size(event->filesystem);

    for (size_t i = 0; i < event->field_count; i++)
        used += FIELD_SIZE + text_json_size(event->fields[i].text ?: "");
    for (enum name_role role = 0; role < NAME_ROLES; role++)
        used += event->names[role] ? NAME_RESERVE : 0;
    return EVENT_MAX_SIZE - MIN(used, EVENT_MAX_SIZE);
}

size_t event_send(const struct storm_stage *stage, const struct event *event)
{
    struct draft draft; /* Not cleared: it is large, and mostly unused. */

    draft.stage = stage;
    draft.event = event;
    draft.end = draft.fields;
    draft.hex_end = draft.hex;
    draft.room = room_for_names(event);
    draft.sent = FRAME_SIZE;
    for (enum name_role role = 0; role < NAME_ROLES; role++)
        if (event->names[role])
            add_name(&draft, role);
    *draft.end++ = STORM_TEXT("filesystem", event->filesystem);
    for (size_t i = 0; i < event->field_count; i++)
        *draft.end++ = event->fields[i];
    *draft.end = (struct storm_field){0};
    storm_stage_event(stage, event->severity, event->type, draft.fields);
    return draft.sent;
}
