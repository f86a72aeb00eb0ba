/* Reads an area of the volume. All of it blocks, so it is for workers. */
#pragma once

#include <stdatomic.h>

#include "view/layout/layout.h"

struct device {
    struct storm_disk *disk;
    const struct layout_area *area;
    const atomic_bool *cancelled; /* Once it is set, reads fail. */
    uint64_t deadline;  /* Unless it is 0, they fail then too: ETIMEDOUT. */
    const char *excuse; /* If there is one, it is EFBIG with this text. */
};

struct device_request {
    uint64_t offset;
    size_t length;
    void *data;
};

/* Milliseconds, on any thread. */
uint64_t device_clock(void);

/* Fails as a read would, if it is cancelled or too late. */
int device_check(const struct device *device, struct storm_error *error);
/* The range need not be whole blocks of the disk. */
int device_read(const struct device *device, uint64_t offset, void *data,
                size_t length, struct storm_error *error);
/* Keeps several requests on their way at a time. */
int device_read_all(const struct device *device,
                    const struct device_request *requests, size_t count,
                    struct storm_error *error);
