#include "pairs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "evidence.h"
#include "paths/text.h"
#include "suffix.h"

/* A new "a.txt.id.locked" may stand for "a.txt.id.locked", "a.txt.id", "a.txt"
 * or "a". It is filed under the hash of each, in a cache of fixed size. */
#define KEYS 4
#define SETS 16384
#define WAYS 8
#define REMEMBERED_S 3600

struct arrival {
    uint64_t key;
    struct storm_file file; /* None in a free slot. */
    uint32_t second;
    uint32_t commit, change; /* Which commit brought it, and where in that. */
};

struct pairs {
    struct storm_view *view;
    uint32_t commit;
    struct arrival *arrivals; /* Made when the first file arrives. */
};

/* A change that has found no partner by its name. */
struct stray {
    uint64_t directory;
    size_t change;
    enum {
        STRAY_LOST,
        STRAY_FOREIGN,
        STRAY_FAMILIAR,
        STRAY_KINDS
    } kind;
};

/* The work on one commit. */
struct pairing {
    struct pairs *pairs;
    const struct storm_change *const *changes;
    bool *is_paired;
    struct pair *found;
    size_t found_count;
};

struct pairs *pairs_new(struct storm_view *view)
{
    struct pairs *pairs = storm_allocate(sizeof *pairs);

    *pairs = (struct pairs){.view = view};
    return pairs;
}

void pairs_free(struct pairs *pairs)
{
    free(pairs->arrivals);
    free(pairs);
}

static int note_start(void *context, const struct storm_extent *extent)
{
    if (extent->file_offset == 0 && !extent->unwritten)
        ((struct head *)context)->start = extent->volume_offset;
    return 1;
}

bool head_of_file(struct storm_view *view, struct storm_file file,
                  struct head *head)
{
    struct storm_file_info info;

    if (storm_view_stat(view, file, &info) < 0)
        return false;
    *head = (struct head){.size = info.size};
    if (info.size)
        storm_view_extents(view, file, note_start, head);
    return true;
}

/* ---- Arrivals ---- */

static uint32_t this_second(void)
{
    return storm_now() / 1000;
}

static size_t keys_of(const char *path, uint64_t keys[KEYS])
{
    size_t length = strlen(path), count = 0;

    keys[count++] = path_hash(path, length);
    while (count < KEYS && length-- > 1 && path[length] != '/')
        if (path[length] == '.' && path[length - 1] != '/')
            keys[count++] = path_hash(path, length);
    return count;
}

static struct arrival *set_of(const struct pairs *pairs, uint64_t key)
{
    return &pairs->arrivals[key % SETS * WAYS];
}

static struct arrival *look_up(const struct pairs *pairs, uint64_t key)
{
    for (size_t i = 0; pairs->arrivals && i < WAYS; i++) {
        struct arrival *arrival = set_of(pairs, key) + i;

        if (arrival->key == key && arrival->file.inode &&
            this_second() - arrival->second < REMEMBERED_S)
            return arrival;
    }
    return NULL;
}

/* The slot that has this key, else a free one, else the oldest. */
static struct arrival *slot_for(const struct pairs *pairs, uint64_t key)
{
    struct arrival *set = set_of(pairs, key), *best = set;

    for (struct arrival *slot = set; slot < set + WAYS; slot++) {
        if (slot->key == key)
            return slot;
        if (best->file.inode &&
            (!slot->file.inode || slot->commit < best->commit))
            best = slot;
    }
    return best;
}

static void remember(struct pairs *pairs, const struct storm_change *change,
                     size_t index)
{
    size_t size = SETS * WAYS * sizeof *pairs->arrivals;
    uint64_t keys[KEYS];

    if (!pairs->arrivals)
        pairs->arrivals = memset(storm_allocate(size), 0, size);
    for (size_t i = keys_of(change->path, keys); i-- > 0;)
        *slot_for(pairs, keys[i]) = (struct arrival){
            keys[i], change->file, this_second(), pairs->commit, index};
}

static void forget(struct pairs *pairs, struct storm_file file,
                   const char *path)
{
    uint64_t keys[KEYS];

    for (size_t i = keys_of(path, keys); i-- > 0;) {
        struct arrival *arrival = look_up(pairs, keys[i]);

        if (arrival && same_file(arrival->file, file))
            arrival->file.inode = 0;
    }
}

/* ---- Pairing ---- */

static bool is_arrival(const struct storm_change *change)
{
    return change->after && S_ISREG(change->after->mode) &&
           (change->kind == STORM_RENAME ||
            (change->kind == STORM_CREATE && !change->before));
}

static bool had_content(const struct storm_change *change)
{
    return change->before && S_ISREG(change->before->mode) &&
           change->before->size;
}

static bool is_loss(const struct storm_change *change)
{
    return change->kind == STORM_DELETE && had_content(change) &&
           (!change->after || !change->after->links);
}

static bool is_rewrite(const struct storm_change *change)
{
    return change->kind == STORM_TRUNCATE && had_content(change) &&
           change->after && change->old_start &&
           change->new_start != change->old_start;
}

static void add_pair(struct pairing *pairing, size_t index,
                     struct storm_file successor, const char *new_path,
                     struct head new)
{
    const struct storm_change *loss = pairing->changes[index];

    pairing->is_paired[index] = true;
    pairing->found[pairing->found_count++] = (struct pair){
        .path = loss->path,
        .new_path = text_copy(new_path),
        .successor = successor,
        .is_rewritten = loss->kind == STORM_TRUNCATE,
        .old = {.start = loss->old_start, .size = loss->before->size},
        .new = new,
    };
}

static void pair_changes(struct pairing *pairing, size_t loss, size_t gain)
{
    const struct storm_change *change = pairing->changes[gain];
    uint64_t size = change->after->size;

    pairing->is_paired[gain] = true;
    add_pair(
        pairing, loss, change->file, change->path,
        (struct head){.start = size ? change->new_start : 0, .size = size});
}

/* Looks for a successor under the first length bytes of the lost file's path.
 */
static void pair_by_name(struct pairing *pairing, size_t index, size_t length)
{
    const struct storm_change *loss = pairing->changes[index];
    struct pairs *pairs = pairing->pairs;
    const struct arrival *arrival =
        look_up(pairs, path_hash(loss->path, length));
    char path[STORM_PATH_ROOM];
    struct head head;

    if (!arrival || arrival->file.filesystem != loss->file.filesystem)
        return;

    struct storm_file file = arrival->file;
    if (arrival->commit == pairs->commit)
        pair_changes(pairing, index, arrival->change);
    else if (head_of_file(pairs->view, file, &head) &&
             storm_view_path(pairs->view, file, 0, path, sizeof path) >= 0)
        add_pair(pairing, index, file, path, head);
    else
        return;
    forget(pairs, file, pairing->found[pairing->found_count - 1].new_path);
}

static int by_directory(const void *a, const void *b)
{
    const struct stray *one = a, *other = b;

    if (one->directory != other->directory)
        return one->directory < other->directory ? -1 : 1;
    return (int)one->kind - (int)other->kind;
}

/* Pairs the strays of the first directory, and returns how many it has. What
 * unpacks or checks out a tree brings familiar names for the most part. */
static size_t pair_strays(struct pairing *pairing, const struct stray *strays,
                          size_t count)
{
    size_t of_kind[STRAY_KINDS] = {0}, end = 0;

    for (; end < count && strays[end].directory == strays->directory; end++)
        of_kind[strays[end].kind]++;

    size_t lost = of_kind[STRAY_LOST], foreign = of_kind[STRAY_FOREIGN];

    if (foreign >= of_kind[STRAY_FAMILIAR] && 2 * foreign >= lost)
        for (size_t i = 0; i < lost && i < foreign; i++)
            pair_changes(pairing, strays[i].change, strays[lost + i].change);
    return end;
}

/* Some ransomware gives its files random names. Then any new file with a
 * foreign suffix stands for any file that its directory lost. */
static void pair_by_directory(struct pairing *pairing, size_t count)
{
    struct stray *strays = storm_allocate(count * sizeof *strays + 1);
    size_t stray_count = 0;

    for (size_t i = 0; i < count; i++) {
        const struct storm_change *change = pairing->changes[i];
        const char *path = change->path;

        if (!pairing->is_paired[i] &&
            (is_loss(change) || (is_arrival(change) && !change->before)))
            strays[stray_count++] =
                (struct stray){path_hash(path, strrchr(path, '/') - path), i,
                               is_loss(change)           ? STRAY_LOST
                               : suffix_is_foreign(path) ? STRAY_FOREIGN
                                                         : STRAY_FAMILIAR};
    }
    qsort(strays, stray_count, sizeof *strays, by_directory);
    for (size_t i = 0; i < stray_count;)
        i += pair_strays(pairing, strays + i, stray_count - i);
    free(strays);
}

size_t pairs_find(struct pairs *pairs,
                  const struct storm_change *const *changes, size_t count,
                  struct pair **found)
{
    size_t losses = 0;

    pairs->commit++;
    for (size_t i = 0; i < count; i++) {
        const struct storm_change *change = changes[i];

        if (change->kind == STORM_DELETE)
            forget(pairs, change->file, change->path);
        if (change->kind == STORM_RENAME)
            forget(pairs, change->file, change->old_path);
        if (is_arrival(change))
            remember(pairs, change, i);
        losses += is_loss(change) || is_rewrite(change);
    }
    *found = NULL;
    if (!losses)
        return 0;

    struct pairing pairing = {
        .pairs = pairs,
        .changes = changes,
        .is_paired = memset(storm_allocate(count), 0, count),
        .found = *found = storm_allocate(losses * sizeof **found),
    };
    /* Whole names first, so that a.c cannot take the successor of a.h. */
    for (size_t i = 0; i < count; i++) {
        if (is_rewrite(changes[i]))
            pair_changes(&pairing, i, i);
        else if (is_loss(changes[i]))
            pair_by_name(&pairing, i, strlen(changes[i]->path));
    }
    for (size_t i = 0; i < count; i++)
        if (is_loss(changes[i]) && !pairing.is_paired[i])
            pair_by_name(&pairing, i,
                         suffix_of(changes[i]->path) - changes[i]->path);
    pair_by_directory(&pairing, count);
    free(pairing.is_paired);
    return pairing.found_count;
}
