#include "changes.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum type change_type(const struct storm_change *change)
{
    static const enum type types[] = {
        [STORM_CREATE] = TYPE_CREATE, [STORM_DELETE] = TYPE_DELETE,
        [STORM_RENAME] = TYPE_RENAME, [STORM_TRUNCATE] = TYPE_TRUNCATE,
        [STORM_ATTR] = TYPE_ATTR,
    };

    return types[change->kind];
}

static uint32_t mode_of(const struct storm_change *change)
{
    const struct storm_file_info *info = change->after ?: change->before;

    return info ? info->mode : 0;
}

bool change_is_of_directory(const struct storm_change *change)
{
    return S_ISDIR(mode_of(change));
}

static const char *kind_of(uint32_t mode)
{
    return S_ISREG(mode)   ? "file"
           : S_ISDIR(mode) ? "directory"
           : S_ISLNK(mode) ? "symlink"
                           : "special";
}

static const char *octal(char text[8], uint32_t mode)
{
    snprintf(text, 8, "%04o", mode & 07777);
    return text;
}

static const char *list_attributes(char *text, uint32_t attributes)
{
    /* In the order of enum storm_attribute. */
    static const char *const names[] = {"mode",  "owner", "group",
                                        "flags", "xattr", "mtime"};
    char *end = text;

    *end = '\0';
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (attributes & 1u << i)
            end = stpcpy(stpcpy(end, end == text ? "" : ","), names[i]);
    return text;
}

static void add_pair(struct event *event, const char *name, int64_t value,
                     const char *old_name, int64_t old_value)
{
    event_add(event, STORM_FIELDS(STORM_NUMBER(name, value),
                                  STORM_NUMBER(old_name, old_value)));
}

static void describe_attributes(const struct storm_change *change,
                                struct event *event, struct change_texts *texts)
{
    const struct storm_file_info *old = change->before, *new = change->after;
    const char *changed = list_attributes(texts->changed, change->attributes);

    event_add(event, STORM_FIELDS(STORM_TEXT("changed", changed)));
    if (change->attributes & STORM_ATTR_MODE)
        event_add(event, STORM_FIELDS(
                             STORM_TEXT("mode", octal(texts->mode, new->mode)),
                             STORM_TEXT("old_mode",
                                        octal(texts->old_mode, old->mode))));
    if (change->attributes & STORM_ATTR_OWNER)
        add_pair(event, "uid", new->uid, "old_uid", old->uid);
    if (change->attributes & STORM_ATTR_GROUP)
        add_pair(event, "gid", new->gid, "old_gid", old->gid);
    if (change->attributes & STORM_ATTR_FLAGS)
        add_pair(event, "flags", new->flags, "old_flags", old->flags);
    if (change->attributes & STORM_ATTR_MTIME)
        add_pair(event, "mtime", new->mtime, "old_mtime", old->mtime);
}

void change_describe(const struct storm_change *change, struct event *event,
                     struct change_texts *texts)
{
    const struct storm_file_info *old = change->before, *new = change->after;

    event->names[NAME_TARGET] = change->target;
    event_add(event,
              STORM_FIELDS(STORM_NUMBER("inode", change->file.inode),
                           STORM_TEXT("kind", kind_of(mode_of(change)))));
    if (change->kind == STORM_CREATE && new)
        event_add(event, STORM_FIELDS(
                             STORM_TEXT("mode", octal(texts->mode, new->mode)),
                             STORM_NUMBER("uid", new->uid),
                             STORM_NUMBER("gid", new->gid)));
    else if (change->kind == STORM_TRUNCATE && old && new)
        add_pair(event, "size", new->size, "old_size", old->size);
    else if (change->kind == STORM_ATTR && old && new)
        describe_attributes(change, event, texts);
}
