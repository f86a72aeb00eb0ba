/* A file, as the view's readers want to see it. */
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <storm/service.h>

#include "check.h"

struct image {
    int file;
    uint64_t size;
};

static inline struct image open_image(const char *path)
{
    int file = open(path, O_RDWR);

    CHECK(file >= 0);
    return (struct image){file, lseek(file, 0, SEEK_END)};
}

static inline int read_image(void *context, uint64_t offset, void *data,
                             size_t length, struct storm_error *error)
{
    const struct image *image = context;

    CHECK(pread(image->file, data, length, offset) == (ssize_t)length);
    return 0;
}
