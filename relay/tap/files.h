/* Which files are watched, and what is said of them. */
#pragma once

#include "guest/vfs.h"
#include "outbox.h"

#define FILE_SLOTS 1024

struct known_file {
    uint64_t key;
    char *path;      /* For the relay. NULL if the file is not watched. */
    bool is_written; /* Its name has been noted. */
};

struct files {
    struct known_file known[FILE_SLOTS];
    uint64_t renames; /* Each may change any path. */
};

struct tap;

/* Reads the open file at an address. Fails unless it is watched. */
bool files_open(struct tap *tap, uint64_t address, struct file *file);
/* With the class of a file of this size. Its path lasts until the next call. */
struct label files_label(struct tap *tap, const struct file *file,
                         uint64_t size);
uint8_t files_class(uint64_t size);
/* So that its deletion will be noticed. */
void files_note_written(struct tap *tap, const struct file *file);
void files_free(struct files *files);
