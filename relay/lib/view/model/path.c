#include "view/model/path.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define CUT_SHORT "..."
#define COMPONENT_ROOM (2 * NAME_MAX + 1)

/* An encrypted name has any bytes, so it is shown in hex. */
static const char *shown(const struct entry *entry, char *room, size_t *length)
{
    *length = entry->length;
    if (!entry->encrypted)
        return entry->text;
    storm_hex_encode(room, (const uint8_t *)entry->text, entry->length);
    *length *= 2;
    return room;
}

static void prepend(struct path *path, const char *text, size_t length)
{
    path->text -= length + 1;
    path->length += length + 1;
    path->text[0] = '/';
    memcpy(path->text + 1, text, length);
}

/* Returns false if the path ends here, for lack of room. */
static bool ascend(struct path *path, const char *text, size_t length)
{
    bool fits =
        path->length + 1 + length + sizeof "/" CUT_SHORT <= sizeof path->room;

    prepend(path, fits ? text : CUT_SHORT, fits ? length : strlen(CUT_SHORT));
    return fits;
}

bool path_model_name(const void *model, uint32_t inode, struct entry *entry)
{
    const struct name *name = name_at(model, model_inode(model, inode)->names);

    if (name)
        *entry = entry_of(name);
    return name;
}

void path_spell(struct path *path, const struct entry *entry,
                path_name_fn *name_of, const void *context)
{
    char room[COMPONENT_ROOM];

    path->text = path->room + sizeof path->room - 1;
    path->text[0] = '\0';
    path->length = 0;
    if (!entry) {
        prepend(path, "", 0);
        return;
    }
    for (struct entry at = *entry;;) {
        uint32_t parent = at.parent;
        size_t length;
        const char *text = shown(&at, room, &length);

        if (!ascend(path, text, length) || parent == ROOT_INODE)
            return;
        if (!name_of(context, parent, &at)) {
            ascend(path, room, sprintf(room, "?%" PRIu32, parent));
            return;
        }
    }
}

static uint32_t search_sheet(const struct model *model, uint64_t key,
                             const char *wanted, size_t wanted_length)
{
    char room[COMPONENT_ROOM];

    for (const struct name *name =
             name_at(model, lookup_get(&model->sheets, key));
         name; name = name_at(model, name->next)) {
        struct entry entry = entry_of(name);
        size_t length;
        const char *text = shown(&entry, room, &length);

        if (length == wanted_length && !memcmp(text, wanted, length))
            return name->inode;
    }
    return 0;
}

static uint32_t search_directory(const struct model *model, uint32_t number,
                                 const char *text, size_t length)
{
    const struct inode *directory = model_inode(model, number);

    if (!S_ISDIR(directory->mode))
        return 0;

    run_vector content = model_content(model, directory);
    uint32_t found =
        search_sheet(model, sheet_key(number, SHEET_INLINE), text, length)
            ?: search_sheet(model, sheet_key(number, SHEET_LOOSE), text,
                            length);

    EACH(run, content)
        for (uint32_t i = 0; i < run->length && !found; i++)
            found = search_sheet(model, sheet_key(number, run->logical + i),
                                 text, length);
    CLEAR(content);
    return found;
}

uint32_t path_resolve(const struct model *model, const char *text)
{
    uint32_t inode = ROOT_INODE;

    while (inode && *(text += strspn(text, "/"))) {
        size_t length = strcspn(text, "/");

        inode = search_directory(model, inode, text, length);
        text += length;
    }
    return model_inode(model, inode)->mode ? inode : 0;
}
