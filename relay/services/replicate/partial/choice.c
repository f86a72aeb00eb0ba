#include "choice.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "paths/pathglob.h"

#define SLOT_BITS 12
#define SECTOR 512
/* How the view shortens a path that is too long. */
#define ELIDED "/.../"

struct verdict {
    struct storm_file file; /* Of inode 0 in an empty slot. */
    uint64_t naming;
    bool is_chosen;
};

struct choice {
    struct storm_view *view;
    struct storm_disk *disk;
    struct glob globs[CHOICE_MAX_GLOBS];
    size_t glob_count;
    struct verdict verdicts[1 << SLOT_BITS];

    /* Files that are not chosen, and that the commit in review may rename. */
    struct storm_file *outsiders;
    size_t outsider_count, outsider_room;
};

int choice_new(struct storm_stage *stage, struct storm_view *view,
               struct choice **made, struct storm_error *error)
{
    struct choice *choice = storm_allocate(sizeof *choice);
    const char *text;

    memset(choice, 0, sizeof *choice);
    choice->view = view;
    choice->disk = storm_stage_below(stage);
    for (size_t i = 0; (text = storm_stage_option(stage, "only", i)); i++) {
        int err = i < CHOICE_MAX_GLOBS
                      ? glob_compile(&choice->globs[i], text, error)
                      : storm_fail(error, EINVAL, "there are over %d paths",
                                   CHOICE_MAX_GLOBS);

        if (err < 0) {
            choice_free(choice);
            return storm_fail(error, EINVAL, "only=%.200s: %s", text,
                              error->message);
        }
        choice->glob_count++;
    }
    *made = choice;
    return 0;
}

void choice_free(struct choice *choice)
{
    for (size_t i = 0; i < choice->glob_count; i++)
        glob_free(&choice->globs[i]);
    free(choice->outsiders);
    free(choice);
}

/* ---- Files ---- */

/* Better to copy a file in vain than to lose it to the length of its path. */
static bool is_elided(const char *path)
{
    return !strncmp(path, ELIDED, strlen(ELIDED)) &&
           strlen(path) > STORM_PATH_ROOM / 2;
}

static bool covers(const struct choice *choice, const char *path)
{
    for (size_t i = 0; i < choice->glob_count; i++)
        if (glob_covers(&choice->globs[i], path))
            return true;
    return is_elided(path);
}

/* The content of a symbolic link is its target, which counts as metadata. */
static bool judge(const struct choice *choice, struct storm_file file)
{
    struct storm_file_info info;
    char path[STORM_PATH_ROOM];

    if (storm_view_stat(choice->view, file, &info) < 0)
        return false;
    if (!S_ISREG(info.mode))
        return true;
    for (size_t name = 0;
         storm_view_path(choice->view, file, name, path, sizeof path) >= 0;
         name++)
        if (covers(choice, path))
            return true;
    return false;
}

static struct verdict *slot_of(struct choice *choice, struct storm_file file)
{
    uint32_t key = file.inode ^ file.filesystem << 24;

    return &choice->verdicts[key * UINT32_C(0x9e3779b1) >> (32 - SLOT_BITS)];
}

static bool is_chosen(struct choice *choice, struct storm_file file)
{
    struct verdict *slot = slot_of(choice, file);
    uint64_t naming = storm_view_naming(choice->view);

    if (slot->naming != naming || memcmp(&slot->file, &file, sizeof file))
        *slot = (struct verdict){file, naming, judge(choice, file)};
    return slot->is_chosen;
}

/* ---- Bytes ---- */

static bool wants_place(struct choice *choice, const struct storm_place *place)
{
    if (place->use == STORM_USE_DATA)
        return !place->unwritten && is_chosen(choice, place->file);
    return place->use != STORM_USE_FREE;
}

static bool is_at_home(const struct choice *choice, uint64_t offset)
{
    return storm_view_current(choice->view, offset) == offset;
}

/* For the first bytes of a span, which need not be a whole block. */
static bool classify_bytes(struct choice *choice, struct span *span,
                           bool to_fetch)
{
    struct storm_place place;

    storm_view_locate(choice->view, span->offset, &place);
    span->end = MIN(span->end, span->offset + place.length);
    if (!wants_place(choice, &place))
        return false;
    if (!to_fetch || !place.file.inode || place.use == STORM_USE_JOURNAL)
        return true;

    bool is_home = is_at_home(choice, span->offset);
    uint64_t at = span->offset + SECTOR;

    /* A block of a file system may start at any sector. */
    while (at < span->end && is_at_home(choice, at) == is_home)
        at += SECTOR;
    span->end = MIN(span->end, at);
    return is_home;
}

/* A block of the disk may hold several of a file system. It is wanted if any
 * of them is. */
static bool classify(struct choice *choice, struct span *span, bool to_fetch)
{
    uint64_t block = storm_disk_geometry(choice->disk)->block_size;
    uint64_t end = span->end, least = span->offset + block;
    bool is_wanted = false;

    for (struct span part = {span->offset, end}; part.offset < least;
         part = (struct span){part.end, least}) {
        is_wanted |= classify_bytes(choice, &part, to_fetch);
        span->end = part.end / block * block;
    }
    return is_wanted;
}

bool choice_wants(struct choice *choice, struct span *span)
{
    return classify(choice, span, false);
}

bool choice_fetches(struct choice *choice, struct span *span)
{
    return classify(choice, span, true);
}

/* ---- Files that enter the choice ---- */

static int note_outsider(void *context, struct storm_file file)
{
    struct choice *choice = context;

    if (is_chosen(choice, file))
        return 0;
    if (choice->outsider_count == choice->outsider_room) {
        choice->outsider_room = MAX(2 * choice->outsider_room, 16);
        choice->outsiders =
            reallocarray(choice->outsiders, choice->outsider_room, sizeof file);
        if (!choice->outsiders)
            abort();
    }
    choice->outsiders[choice->outsider_count++] = file;
    return 0;
}

/* With no journal, a directory's rename may be told as a further name. */
static bool may_bring_in(const struct choice *choice,
                         const struct storm_change *change)
{
    if (!change->old_path)
        return true;
    if (covers(choice, change->old_path))
        return false;
    for (size_t i = 0; i < choice->glob_count; i++)
        if (glob_tells_apart(&choice->globs[i], change->old_path, change->path))
            return true;
    return is_elided(change->path);
}

/* The view still answers as of before the changes. */
void choice_review(struct choice *choice,
                   const struct storm_change *const *changes, size_t count)
{
    choice->outsider_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct storm_change *change = changes[i];

        if (change->kind != STORM_CREATE && change->kind != STORM_RENAME)
            continue;
        if (!change->after || !S_ISDIR(change->after->mode))
            note_outsider(choice, change->file);
        else if (may_bring_in(choice, change))
            storm_view_descend(choice->view, change->file, note_outsider,
                               choice);
    }
}

void choice_changed(struct choice *choice, const struct storm_change *change)
{
    slot_of(choice, change->file)->file.inode = 0;
}

static int add_extent(void *spans, const struct storm_extent *extent)
{
    spans_add(spans, (struct span){extent->volume_offset,
                                   extent->volume_offset + extent->length});
    return 0;
}

void choice_updated(struct choice *choice, struct spans *entered)
{
    for (size_t i = 0; i < choice->outsider_count; i++) {
        struct storm_file file = choice->outsiders[i];

        if (is_chosen(choice, file))
            storm_view_extents(choice->view, file, add_extent, entered);
    }
    choice->outsider_count = 0;
}
