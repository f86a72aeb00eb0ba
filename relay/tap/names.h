/* The names of the files that were written last. Some system calls give only a
 * name, and the relay must be told which file that was. Paths are the guest's.
 */
#pragma once

#include "guest/vfs.h"

#define NAME_SLOTS (1 << 17)
#define NAME_BUCKETS (1 << 16)

struct name {
    uint64_t file;  /* Or 0. */
    uint64_t inode; /* Its address, when last seen. */
    uint64_t path;  /* A hash. */
    uint32_t last;  /* A hash of the last component, which picks the bucket. */
    uint32_t next : 31;
    bool has_others : 1;
};

struct names {
    uint32_t buckets[NAME_BUCKETS];
    struct name slots[NAME_SLOTS]; /* The first stands for none. */
    uint32_t newest;
};

struct tap;

void names_add(struct tap *tap, const char *path, const struct inode *inode);
/* The file's number for the relay, or 0. */
uint64_t names_file(struct tap *tap, const char *path);

/* Each follows a call that succeeded, and reports a file that it deleted. */
void names_unlinked(struct tap *tap, const char *path);
void names_linked(struct tap *tap, const char *from, const char *to);
void names_renamed(struct tap *tap, const char *from, const char *to);
void names_exchanged(struct tap *tap, const char *one, const char *other);
