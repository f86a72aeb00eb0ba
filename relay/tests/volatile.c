/* Makes a relay stand in for a store with a write cache, which a kill loses.
 * It serves a file, and of the disk below it takes only the size. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <storm/service.h>

#define SECTOR 512
#define SIZE (16 << 20)

static int file;
static uint8_t cache[SIZE];
static bool is_dirty[SIZE / SECTOR];

static int open_file(void *stage, struct storm_geometry *exported,
                     struct storm_error *error)
{
    file = open(storm_stage_option(stage, "file", 0), O_RDWR);
    if (exported->size != SIZE || read(file, cache, SIZE) != SIZE)
        return storm_fail(error, EIO, "it needs a file of 16 MiB");
    return 0;
}

static void write_back(uint64_t offset, uint64_t length)
{
    for (uint64_t at = offset; at < offset + length; at += SECTOR) {
        if (is_dirty[at / SECTOR] &&
            pwrite(file, cache + at, SECTOR, at) != SECTOR)
            abort();
        is_dirty[at / SECTOR] = false;
    }
}

static void submit(void *stage, struct storm_io *io)
{
    if (io->op == STORM_READ) {
        memcpy(io->data, cache + io->offset, io->length);
    } else if (io->op == STORM_FLUSH) {
        write_back(0, SIZE);
    } else {
        memcpy(cache + io->offset, io->data, io->length);
        memset(is_dirty + io->offset / SECTOR, true, io->length / SECTOR);
        if (io->flags & STORM_FUA)
            write_back(io->offset, io->length);
    }
    storm_io_complete(io, 0);
}

const struct storm_service storm_plugin = {
    STORM_ABI,
    .name = "volatile",
    .options = STORM_OPTIONS({.name = "file"}),
    .ops = STORM_OP_BIT(STORM_READ) | STORM_OP_BIT(STORM_WRITE) |
           STORM_OP_BIT(STORM_FLUSH),
    .open = open_file,
    .submit = submit,
};
