/* What the end of a file's name says. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The last dot of the last name and what follows, else the empty end of path.
 * A dot that begins a name does not count. */
const char *suffix_of(const char *path);
/* Whether it has a suffix that no everyday program is known to give. */
bool suffix_is_foreign(const char *path);
/* Whether that suffix also speaks of locking or encrypting. */
bool suffix_is_telling(const char *path);
/* Whether it names a compressed format that has no header to know it by. */
bool suffix_explains_noise(const char *path);
/* Whether new_path is path with a foreign suffix added. */
bool suffix_was_added(const char *path, const char *new_path);
/* Whether new_path is path without its suffix. */
bool suffix_was_removed(const char *path, const char *new_path);
/* Whether the two differ in nothing but their suffixes. */
bool suffix_was_swapped(const char *path, const char *new_path);

/* FNV-1a, of part of a path. */
uint64_t path_hash(const char *path, size_t length);
