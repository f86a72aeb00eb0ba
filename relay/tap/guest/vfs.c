#include "guest/vfs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "util.h"

#define FILE_CREATED (1 << 20)
#define INODE_SYNCHRONOUS 1
#define SUPER_SYNCHRONOUS 16
#define TYPE_NEEDS_DEVICE 1
#define OVERLAY_MAGIC 0x794c7630
/* A small table of descriptors lies this near the start of its owner. */
#define SMALL_TABLE 320

uint64_t vfs_descriptor(const struct kernel *kernel, uint64_t task,
                        uint32_t descriptor)
{
    uint64_t files = kernel_get(kernel, task, TASK_FILES), size, slots;

    kernel_prefetch(files, SMALL_TABLE);
    KERNEL_GATHER(kernel, kernel_get(kernel, files, FILES_TABLE),
                  {TABLE_SIZE, &size}, {TABLE_SLOTS, &slots});
    if (descriptor >= size)
        return 0;
    return kernel_word(slots + descriptor * sizeof(uint64_t));
}

bool vfs_was_created(const struct kernel *kernel, uint64_t file)
{
    return kernel_get(kernel, file, FILE_MODE) & FILE_CREATED;
}

bool vfs_inode(const struct kernel *kernel, uint64_t address,
               struct inode *inode)
{
    uint64_t mode, flags, number, generation, device, super_flags, magic;

    KERNEL_GATHER(kernel, address, {INODE_MODE, &mode}, {INODE_FLAGS, &flags},
                  {INODE_NUMBER, &number}, {INODE_GENERATION, &generation},
                  {INODE_SIZE, &inode->size}, {INODE_LINKS, &inode->links},
                  {INODE_SUPER, &inode->super});
    if (!S_ISREG(mode) || inode->size > VFS_MAX_SIZE)
        return false;
    KERNEL_GATHER(kernel, inode->super, {SUPER_DEVICE, &device},
                  {SUPER_FLAGS, &super_flags}, {SUPER_MAGIC, &magic});
    inode->address = address;
    inode->id = hash_add(hash_pair(device, number), generation) | 1;
    inode->is_synchronous =
        flags & INODE_SYNCHRONOUS || super_flags & SUPER_SYNCHRONOUS;
    inode->is_overlay = magic == OVERLAY_MAGIC;
    return true;
}

bool vfs_refresh(const struct kernel *kernel, struct inode *inode)
{
    struct inode now;

    if (!vfs_inode(kernel, inode->address, &now) || now.id != inode->id)
        return false;
    *inode = now;
    return true;
}

bool vfs_is_on_disk(const struct kernel *kernel, const struct inode *inode)
{
    uint64_t type = kernel_get(kernel, inode->super, SUPER_TYPE);
    return kernel_get(kernel, type, TYPE_FLAGS) & TYPE_NEEDS_DEVICE;
}

/* The part of an open file that has to do with its content. */
static bool read_content(const struct kernel *kernel, uint64_t address,
                         struct file *file, uint64_t *flags)
{
    uint64_t inode, ahead;

    KERNEL_GATHER(
        kernel, address, {FILE_INODE, &inode}, {FILE_FLAGS, flags},
        {FILE_MAPPING, &file->mapping}, {FILE_MOUNT, &file->location.mount},
        {FILE_ENTRY, &file->location.entry}, {FILE_POSITION, &file->position},
        {FILE_AHEAD_START, &file->ahead_first}, {FILE_AHEAD_SIZE, &ahead});
    file->ahead_end = file->ahead_first + ahead;
    return vfs_inode(kernel, inode, &file->inode);
}

/* A file of overlayfs hands its work to an open file of a layer. */
static bool look_beneath(const struct kernel *kernel, struct file *file)
{
    uint64_t real = kernel_get(kernel, file->address, FILE_PRIVATE), flags;
    struct file outer = *file;

    if (!read_content(kernel, real, file, &flags))
        return false;
    file->location = outer.location;
    file->position = outer.position;
    return true;
}

bool vfs_file(const struct kernel *kernel, uint64_t address, struct file *file)
{
    uint64_t flags;

    file->address = address;
    if (!read_content(kernel, address, file, &flags) ||
        (file->inode.is_overlay && !look_beneath(kernel, file)))
        return false;
    file->is_writable = (flags & O_ACCMODE) != O_RDONLY;
    file->is_appending = flags & O_APPEND;
    file->is_direct = flags & GUEST_O_DIRECT;
    file->is_synchronous =
        file->is_direct || flags & O_DSYNC || file->inode.is_synchronous;
    return true;
}

/* A path is built backwards, from the end of its room. */
struct builder {
    char *room, *start;
};

/* Puts the names from entry up to, but without, top in front. */
static bool climb(const struct kernel *kernel, uint64_t entry, uint64_t top,
                  struct builder *path)
{
    while (entry != top) {
        uint64_t parent, name, length;

        /* A short name lies within it. */
        kernel_prefetch(entry, kernel->fields[ENTRY_WHOLE].size);
        if (!KERNEL_GATHER(kernel, entry, {ENTRY_PARENT, &parent},
                           {ENTRY_NAME, &name}, {ENTRY_NAME_LENGTH, &length}))
            return false;
        if (parent == entry)
            break;
        if (length >= (size_t)(path->start - path->room))
            return false;
        path->start -= length;
        if (!kernel_read(name, path->start, length))
            return false;
        *--path->start = '/';
        entry = parent;
    }
    return true;
}

static struct builder begin_path(char room[VFS_PATH_ROOM])
{
    room[VFS_PATH_ROOM - 1] = 0;
    return (struct builder){room, &room[VFS_PATH_ROOM - 1]};
}

static bool end_path(const struct builder *path)
{
    memmove(path->room, path->start, strlen(path->start) + 1);
    return true;
}

bool vfs_inner_path(const struct kernel *kernel, uint64_t entry,
                    char path[VFS_PATH_ROOM])
{
    struct builder builder = begin_path(path);
    return climb(kernel, entry, 0, &builder) && end_path(&builder);
}

bool vfs_path(const struct kernel *kernel, struct location location,
              char path[VFS_PATH_ROOM])
{
    struct builder builder = begin_path(path);
    uint64_t mount = location.mount - kernel->fields[MOUNT_PUBLIC].offset;
    uint64_t entry = location.entry;

    for (int mounts = 0; mounts < 64; mounts++) {
        uint64_t root, parent, point;

        if (!KERNEL_GATHER(kernel, mount, {MOUNT_ROOT, &root},
                           {MOUNT_PARENT, &parent}, {MOUNT_POINT, &point}) ||
            !climb(kernel, entry, root, &builder))
            return false;
        if (parent == mount)
            return end_path(&builder);
        mount = parent;
        entry = point;
    }
    return false;
}

static bool append_names(char path[VFS_PATH_ROOM], char *names)
{
    size_t length = strlen(path);

    for (const char *name; (name = strsep(&names, "/"));) {
        if (!strcmp(name, "..")) {
            while (length > 0 && path[--length] != '/')
                ;
        } else if (*name && strcmp(name, ".")) {
            if (length + 1 + strlen(name) >= VFS_PATH_ROOM)
                return false;
            path[length++] = '/';
            length = stpcpy(path + length, name) - path;
        }
    }
    path[length] = 0;
    return true;
}

bool vfs_resolve(const struct kernel *kernel, uint64_t task, int directory,
                 uint64_t name, char path[VFS_PATH_ROOM])
{
    uint64_t places = kernel_get(kernel, task, TASK_PLACES);
    char names[VFS_PATH_ROOM];
    struct location start;

    if (!user_text(name, names, sizeof names))
        return false;
    if (names[0] == '/')
        KERNEL_GATHER(kernel, places, {PLACES_ROOT_MOUNT, &start.mount},
                      {PLACES_ROOT_ENTRY, &start.entry});
    else if (directory == AT_FDCWD)
        KERNEL_GATHER(kernel, places, {PLACES_HERE_MOUNT, &start.mount},
                      {PLACES_HERE_ENTRY, &start.entry});
    else
        KERNEL_GATHER(kernel, vfs_descriptor(kernel, task, directory),
                      {FILE_MOUNT, &start.mount}, {FILE_ENTRY, &start.entry});
    return vfs_path(kernel, start, path) && append_names(path, names);
}
