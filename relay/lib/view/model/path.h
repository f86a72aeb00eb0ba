/* Paths, spelled out from the names of directories. */
#pragma once

#include <storm/view.h>

#include "view/model/model.h"

struct path {
    char *text; /* Within room. */
    size_t length;
    char room[STORM_PATH_ROOM];
};

/* Gives the first name of an inode, if it has one. */
typedef bool path_name_fn(const void *context, uint32_t inode,
                          struct entry *entry);

/* That of a model, which is the context. */
bool path_model_name(const void *model, uint32_t inode, struct entry *entry);

/* With no entry, the path is the root's. Directories in a circle make a path
 * that is too long. */
void path_spell(struct path *path, const struct entry *entry,
                path_name_fn *name_of, const void *context);

/* The inode at a path, or 0. */
uint32_t path_resolve(const struct model *model, const char *text);
