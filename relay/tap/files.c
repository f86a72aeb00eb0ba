#include "files.h"

#include <stdlib.h>
#include <storm/service.h>

#include "state.h"
#include "util.h"

#define MB (UINT64_C(1) << 20)

static bool is_watched(const struct tap *tap, const struct file *file)
{
    char path[VFS_PATH_ROOM];

    if (!vfs_is_on_disk(&tap->kernel, &file->inode))
        return false;
    return tap->options.prefixes.count == 0 ||
           (vfs_path(&tap->kernel, file->location, path) &&
            options_cover_path(&tap->options, path));
}

static struct known_file *know(struct tap *tap, const struct file *file)
{
    struct files *files = &tap->records.files;
    uint64_t id = file->inode.id;
    uint64_t place = hash_pair(file->location.mount, file->location.entry);
    uint64_t key = hash_add(place + files->renames, id);
    struct known_file *known = &files->known[id / 2 % FILE_SLOTS];
    char path[VFS_PATH_ROOM];

    if (known->key == key)
        return known;
    free(known->path);
    *known = (struct known_file){.key = key};
    if (is_watched(tap, file)) {
        bool fits = vfs_inner_path(&tap->kernel, file->location.entry, path);
        known->path = strdup(fits ? path : "");
    }
    return known;
}

bool files_open(struct tap *tap, uint64_t address, struct file *file)
{
    return vfs_file(&tap->kernel, address, file) && know(tap, file)->path;
}

uint8_t files_class(uint64_t size)
{
    return size < 1 * MB    ? STORM_CLASS_UNDER_1MB
           : size < 2 * MB  ? STORM_CLASS_UNDER_2MB
           : size < 5 * MB  ? STORM_CLASS_UNDER_5MB
           : size < 10 * MB ? STORM_CLASS_UNDER_10MB
                            : STORM_CLASS_OTHER;
}

struct label files_label(struct tap *tap, const struct file *file,
                         uint64_t size)
{
    const char *path = know(tap, file)->path;
    return (struct label){file->inode.id, path ? path : "", files_class(size),
                          .flags = 0};
}

void files_note_written(struct tap *tap, const struct file *file)
{
    struct known_file *known = know(tap, file);
    char path[VFS_PATH_ROOM];

    if (!known->is_written && vfs_path(&tap->kernel, file->location, path))
        names_add(tap, path, &file->inode);
    known->is_written = true;
}

void files_free(struct files *files)
{
    for (size_t i = 0; i < FILE_SLOTS; i++)
        free(files->known[i].path);
}
