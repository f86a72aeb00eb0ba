/* A path is not always spelt as it was when the file was written: a directory
 * may have been renamed, or be reached by a symbolic link. So names are filed
 * by their last component, and the guest's inodes settle what paths cannot. */
#include "names.h"

#include "state.h"
#include "util.h"

/* Namesakes whose inodes are looked at for one deletion. */
#define MAX_SUSPECTS 64

struct spelling {
    uint64_t path;
    uint32_t last;
};

static struct spelling spell(const char *path)
{
    const char *last = strrchr(path, '/');
    return (struct spelling){hash_text(path), hash_text(last ? last : path)};
}

/* The next with this last component, after one or from the start. */
static struct name *namesake(struct names *names, uint32_t last,
                             const struct name *after)
{
    uint32_t slot = after ? after->next : names->buckets[last % NAME_BUCKETS];

    while (slot && names->slots[slot].last != last)
        slot = names->slots[slot].next;
    return slot ? &names->slots[slot] : NULL;
}

static struct name *find_exact(struct names *names, struct spelling spelling)
{
    struct name *name = namesake(names, spelling.last, NULL);

    while (name && name->path != spelling.path)
        name = namesake(names, spelling.last, name);
    return name;
}

static struct name *find_likely(struct names *names, struct spelling spelling)
{
    struct name *name = find_exact(names, spelling);

    if (name)
        return name;
    name = namesake(names, spelling.last, NULL);
    return name && !namesake(names, spelling.last, name) ? name : NULL;
}

static void forget(struct names *names, struct name *name)
{
    if (!name || !name->file)
        return;
    uint32_t *bucket = &names->buckets[name->last % NAME_BUCKETS];
    struct name *earlier = &names->slots[*bucket];

    name->file = 0;
    if (earlier == name) {
        *bucket = name->next;
        return;
    }
    while (&names->slots[earlier->next] != name)
        earlier = &names->slots[earlier->next];
    earlier->next = name->next;
}

/* Files a name under a spelling, in place of what had it. */
static void enter(struct names *names, struct spelling spelling,
                  struct name name)
{
    uint32_t *bucket = &names->buckets[spelling.last % NAME_BUCKETS];
    struct name *slot = find_exact(names, spelling);

    if (!name.file) {
        forget(names, slot);
        return;
    }
    if (!slot) {
        names->newest = names->newest % (NAME_SLOTS - 1) + 1;
        slot = &names->slots[names->newest];
    }
    forget(names, slot);
    *slot = name;
    slot->path = spelling.path;
    slot->last = spelling.last;
    slot->next = *bucket;
    *bucket = slot - names->slots;
}

/* Takes a name out. Its file is 0 if there is none. */
static struct name take(struct names *names, struct spelling spelling)
{
    struct name *slot = find_likely(names, spelling);
    struct name name = slot ? *slot : (struct name){0};

    forget(names, slot);
    return name;
}

void names_add(struct tap *tap, const char *path, const struct inode *inode)
{
    enter(&tap->records.names, spell(path),
          (struct name){inode->id, inode->address,
                        .has_others = inode->links > 1});
}

uint64_t names_file(struct tap *tap, const char *path)
{
    const struct name *name = find_likely(&tap->records.names, spell(path));
    return name ? name->file : 0;
}

/* -1 if its inode has left the guest's memory. */
static int64_t count_links(const struct tap *tap, const struct name *name)
{
    struct inode inode = {.address = name->inode, .id = name->file};
    return vfs_refresh(&tap->kernel, &inode) ? (int64_t)inode.links : -1;
}

static struct name *find_unlinked(struct tap *tap, uint32_t last)
{
    struct name *name = NULL;

    for (int i = 0; i < MAX_SUSPECTS; i++) {
        name = namesake(&tap->records.names, last, name);
        if (!name || count_links(tap, name) == 0)
            return name;
    }
    return NULL;
}

void names_unlinked(struct tap *tap, const char *path)
{
    struct spelling spelling = spell(path);
    struct name *name = find_exact(&tap->records.names, spelling);

    if (!name)
        name = find_unlinked(tap, spelling.last);
    if (name && (!name->has_others || count_links(tap, name) <= 0))
        outbox_range(&tap->outbox, TAP_DELETED, name->file, 0, TAP_TO_THE_END);
    forget(&tap->records.names, name);
}

void names_linked(struct tap *tap, const char *from, const char *to)
{
    struct name *name = find_likely(&tap->records.names, spell(from));

    if (name) {
        name->has_others = true;
        enter(&tap->records.names, spell(to), *name);
    }
}

void names_renamed(struct tap *tap, const char *from, const char *to)
{
    if (!strcmp(from, to))
        return;
    names_unlinked(tap, to);
    struct name name = take(&tap->records.names, spell(from));
    enter(&tap->records.names, spell(to), name);
}

void names_exchanged(struct tap *tap, const char *one, const char *other)
{
    struct names *names = &tap->records.names;
    struct name first = take(names, spell(one));
    struct name second = take(names, spell(other));

    enter(names, spell(other), first);
    enter(names, spell(one), second);
}
