#include "followed.h"

#include <stdlib.h>

#include "machine.h"
#include "state.h"
#include "util.h"

#define MAX_AWAITED 8192
#define PATIENCE (10 * SECOND)

/* Sweeps take a fiftieth of the time at most, unless that makes them too rare
 * to come before the guest writes dirty pages out, which it does after 30 s. */
#define REST_PER_WORK 50
#define MIN_REST (200 * MILLISECOND)
#define MAX_REST (10 * SECOND)

static const struct span whole_file = {0, UINT64_MAX};

static struct followed_file *find(struct followed *followed, uint64_t id)
{
    for (size_t i = 0; i < followed->count; i++)
        if (followed->files[i].file.inode.id == id)
            return &followed->files[i];
    return NULL;
}

static void drop(struct followed *followed, struct followed_file *one)
{
    free(one->path);
    *one = followed->files[--followed->count];
}

/* To miss a write is worse than to miss a read. */
static void make_room(struct followed *followed)
{
    for (size_t tries = 0; tries < FOLLOWED_SLOTS; tries++) {
        followed->victim = (followed->victim + 1) % FOLLOWED_SLOTS;
        if (!followed->files[followed->victim].is_changeable)
            break;
    }
    drop(followed, &followed->files[followed->victim]);
}

static struct followed_file *follow(struct followed *followed,
                                    const struct file *file, const char *path)
{
    struct followed_file *one = find(followed, file->inode.id);

    if (!one) {
        if (followed->count == FOLLOWED_SLOTS)
            make_room(followed);
        one = &followed->files[followed->count++];
        *one = (struct followed_file){0};
    }
    if (!one->path || strcmp(one->path, path)) {
        free(one->path);
        one->path = strdup(path);
    }
    one->file = *file;
    return one;
}

void followed_await(struct tap *tap, const struct file *file,
                    struct label label, struct span span)
{
    if (span_is_empty(span))
        return;
    struct followed_file *one =
        follow(&tap->records.followed, file, label.path);
    struct span both = {MIN(span.first, one->awaited.first),
                        MAX(span.end, one->awaited.end)};
    bool joins =
        !span_is_empty(one->awaited) && both.end - both.first <= MAX_AWAITED;

    one->awaited = joins ? both : span;
    one->io_class = label.io_class;
    one->flags = label.flags;
    one->deadline = machine_now() + PATIENCE;
    tap->records.followed.is_awaiting = true;
}

void followed_map(struct tap *tap, const struct file *file,
                  const struct window *window)
{
    struct followed_file *one =
        follow(&tap->records.followed, file, files_label(tap, file, 0).path);

    one->is_mapped = true;
    if (window) {
        one->is_changeable = true;
        one->window = *window;
        files_note_written(tap, file);
    }
}

static struct label label_of(const struct followed_file *one)
{
    const struct inode *inode = &one->file.inode;
    return (struct label){inode->id, one->path ? one->path : "",
                          files_class(inode->size), .flags = 0};
}

static void collect_awaited(struct tap *tap, uint64_t now)
{
    struct followed *followed = &tap->records.followed;

    followed->is_awaiting = false;
    for (size_t i = followed->count; i-- > 0;) {
        struct followed_file *one = &followed->files[i];

        if (span_is_empty(one->awaited))
            continue;
        struct label label = label_of(one);
        label.io_class = one->io_class;
        label.flags = one->flags;
        if (now < one->deadline && vfs_refresh(&tap->kernel, &one->file.inode))
            one->awaited =
                cached_tell_read(tap, &one->file, label, one->awaited);
        else
            one->awaited = (struct span){0};

        if (!span_is_empty(one->awaited))
            followed->is_awaiting = true;
        else if (!one->is_mapped)
            drop(followed, one);
    }
}

/* Returns whether it is worth another look. */
static bool sweep_file(struct tap *tap, struct followed_file *one)
{
    const struct file *file = &one->file;
    uint64_t pages, users;

    if (!vfs_refresh(&tap->kernel, &one->file.inode))
        return false;
    KERNEL_GATHER(&tap->kernel, file->mapping, {MAPPING_PAGES, &pages},
                  {MAPPING_USERS, &users});
    if (pages != one->pages &&
        span_is_empty(cached_tell_read(tap, file, label_of(one), whole_file)))
        one->pages = pages;
    bool is_dirty = one->is_changeable &&
                    cached_tell_changed(tap, file, label_of(one), whole_file);
    return users || is_dirty || pages != one->pages ||
           !span_is_empty(one->awaited);
}

static void sweep(struct tap *tap)
{
    struct followed *followed = &tap->records.followed;
    uint64_t start = machine_now();

    for (size_t i = followed->count; i-- > 0;) {
        struct followed_file *one = &followed->files[i];
        if (one->is_mapped && !sweep_file(tap, one) && !memory_is_spent())
            drop(followed, one);
    }
    uint64_t now = machine_now(), rest = (now - start) * REST_PER_WORK;
    followed->next_sweep = now + MIN(MAX(rest, MIN_REST), MAX_REST);
}

void followed_tick(struct tap *tap)
{
    uint64_t now = machine_now();

    if (tap->records.followed.is_awaiting)
        collect_awaited(tap, now);
    if (now >= tap->records.followed.next_sweep)
        sweep(tap);
}

void followed_sync_all(struct tap *tap)
{
    collect_awaited(tap, machine_now());
    sweep(tap);
}

static void sync_span(struct tap *tap, struct followed_file *one,
                      struct span span)
{
    if (one && one->is_changeable &&
        vfs_refresh(&tap->kernel, &one->file.inode))
        cached_tell_changed(tap, &one->file, label_of(one), span);
}

void followed_sync_file(struct tap *tap, uint64_t address)
{
    struct file file;

    if (vfs_file(&tap->kernel, address, &file))
        sync_span(tap, find(&tap->records.followed, file.inode.id), whole_file);
}

/* A window may be gone, and its addresses another's. So each that could be
 * meant is taken for meant, and if none could be, all files are looked at. */
void followed_sync_memory(struct tap *tap, uint64_t address, uint64_t length)
{
    struct followed *followed = &tap->records.followed;
    uint64_t space = kernel_space();
    bool is_found = false;

    for (size_t i = 0; i < followed->count; i++) {
        struct followed_file *one = &followed->files[i];
        const struct window *window = &one->window;
        uint64_t within = address - window->address;

        if (window->space == space && within < window->length &&
            length <= window->length - within &&
            kernel_get(&tap->kernel, one->file.mapping, MAPPING_USERS)) {
            sync_span(tap, one, span_of(window->offset + within, length));
            is_found = true;
        }
    }
    for (size_t i = 0; i < followed->count && !is_found; i++)
        sync_span(tap, &followed->files[i], whole_file);
}

void followed_free(struct followed *followed)
{
    while (followed->count > 0)
        drop(followed, followed->files);
}
