/* Open files, inodes and paths, as the guest's kernel has them. */
#pragma once

#include "guest/kernel.h"

#define VFS_PATH_ROOM 4096
/* Above any real file, and far enough from overflow to add two. */
#define VFS_MAX_SIZE (UINT64_C(1) << 61)
/* A host of another architecture has another. */
#define GUEST_O_DIRECT 040000

/* A name in the tree of mounts. */
struct location {
    uint64_t mount, entry;
};

/* A regular file, at one moment. */
struct inode {
    uint64_t address;
    uint64_t id; /* See struct tap_range. */
    uint64_t size, links, super;
    bool is_synchronous, is_overlay;
};

/* A regular file that is open, at one moment. */
struct file {
    uint64_t address;
    struct location location;
    struct inode inode;
    uint64_t mapping; /* Its part of the page cache. */
    uint64_t position;
    uint64_t ahead_first, ahead_end; /* The pages last read ahead. */
    bool is_writable, is_appending, is_direct;
    bool is_synchronous; /* A write reaches the disk before it returns. */
};

/* The address of the open file behind a thread's descriptor, or 0. */
uint64_t vfs_descriptor(const struct kernel *kernel, uint64_t task,
                        uint32_t descriptor);
/* Whether the call that opened it made it. */
bool vfs_was_created(const struct kernel *kernel, uint64_t file);
/* These fail for anything but a regular file. */
bool vfs_file(const struct kernel *kernel, uint64_t address, struct file *file);
bool vfs_inode(const struct kernel *kernel, uint64_t address,
               struct inode *inode);
/* Reads it again. Fails if its memory now holds something else. */
bool vfs_refresh(const struct kernel *kernel, struct inode *inode);
bool vfs_is_on_disk(const struct kernel *kernel, const struct inode *inode);

/* From the root of the guest. */
bool vfs_path(const struct kernel *kernel, struct location location,
              char path[VFS_PATH_ROOM]);
/* From the root of the file system that it is in. */
bool vfs_inner_path(const struct kernel *kernel, uint64_t entry,
                    char path[VFS_PATH_ROOM]);
/* What vfs_path gives for a system call's directory and name, unless a symbolic
 * link is on the way. */
bool vfs_resolve(const struct kernel *kernel, uint64_t task, int directory,
                 uint64_t name, char path[VFS_PATH_ROOM]);
