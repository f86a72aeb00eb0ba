#include "view/disk/device.h"

#include <pthread.h>
#include <time.h>

#include "view/parse.h"

/* A worker has only blocking reads, so each one in flight takes a thread. */
#define MAX_READERS 16
#define REQUESTS_PER_READER 2

uint64_t device_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
}

static int read_volume(struct storm_disk *disk, uint64_t offset, void *data,
                       size_t length, struct storm_error *error)
{
    size_t block_size = storm_disk_geometry(disk)->block_size;
    size_t lead = offset % block_size;
    size_t whole = roundup(lead + length, block_size);

    if (whole == length)
        return storm_disk_read(disk, offset, data, length, error);

    uint8_t *blocks = storm_allocate(whole);
    int err = storm_disk_read(disk, offset - lead, blocks, whole, error);

    if (!err)
        memcpy(data, blocks + lead, length);
    free(blocks);
    return err;
}

int device_check(const struct device *device, struct storm_error *error)
{
    if (*device->cancelled)
        return storm_fail(error, ECANCELED, "the relay is stopping");
    if (!device->deadline || device_clock() < device->deadline)
        return 0;
    if (device->excuse)
        return storm_fail(error, EFBIG, "%s", device->excuse);
    return storm_fail(error, ETIMEDOUT, "it was slow to index at the start");
}

int device_read(const struct device *device, uint64_t offset, void *data,
                size_t length, struct storm_error *error)
{
    if (device_check(device, error) < 0)
        return -error->code;
    for (size_t done = 0, part; done < length; done += part) {
        uint64_t at, left = layout_map(device->area, offset + done, &at);

        part = MIN(left, length - done);
        if (!part)
            return storm_fail(error, EBADMSG, "it reaches past the end of %s",
                              device->area->name);
        if (read_volume(device->disk, at, (uint8_t *)data + done, part, error))
            return storm_fail(error, EIO, "%s", error->message);
    }
    return 0;
}

struct batch {
    const struct device *device;
    const struct device_request *requests;
    size_t count;
    atomic_size_t next;
    atomic_bool failed;
    struct storm_error *error; /* For the first to fail. */
};

static void *work_off(void *context)
{
    struct batch *batch = context;
    struct storm_error error;

    for (size_t i; !batch->failed && (i = batch->next++) < batch->count;) {
        const struct device_request *request = &batch->requests[i];

        if (device_read(batch->device, request->offset, request->data,
                        request->length, &error) < 0 &&
            !atomic_exchange(&batch->failed, true))
            *batch->error = error;
    }
    return NULL;
}

int device_read_all(const struct device *device,
                    const struct device_request *requests, size_t count,
                    struct storm_error *error)
{
    struct batch batch = {device, requests, count, .error = error};
    pthread_t readers[MAX_READERS - 1];
    size_t started = 0;

    while (started + 1 < MIN(count / REQUESTS_PER_READER, MAX_READERS) &&
           !pthread_create(&readers[started], NULL, work_off, &batch))
        started++;
    work_off(&batch);
    while (started)
        pthread_join(readers[--started], NULL);
    return batch.failed ? -error->code : 0;
}
