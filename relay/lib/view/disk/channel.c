#include "view/disk/channel.h"

/* libext2fs passes an I/O manager nothing but a name. */
static _Thread_local struct {
    struct stock *stock;
    struct storm_error *error;
} opening;

static struct struct_io_manager manager;

static errcode_t open_channel(const char *name, int flags, io_channel *channel)
{
    *channel = zeroed(sizeof **channel);
    (*channel)->magic = EXT2_ET_MAGIC_IO_CHANNEL;
    (*channel)->manager = &manager;
    (*channel)->block_size = EXT2_MIN_BLOCK_SIZE;
    return 0;
}

static errcode_t close_channel(io_channel channel)
{
    free(channel);
    return 0;
}

static errcode_t set_block_size(io_channel channel, int size)
{
    channel->block_size = size;
    return 0;
}

/* A negative count is one of bytes. */
static errcode_t read_blocks(io_channel channel, unsigned long long block,
                             int count, void *data)
{
    struct stock *stock = opening.stock;

    if (!stock)
        return EXT2_ET_SHORT_READ;

    uint64_t size = stock->block_size, start = block * channel->block_size;
    uint64_t end = start + (count < 0 ? -(int64_t)count
                                      : (int64_t)count * channel->block_size);

    for (uint64_t at = start / size; at * size < end; at++)
        stock_want(stock, at);
    if (stock_fetch(stock, opening.error) < 0)
        return EXT2_ET_SHORT_READ;
    for (uint64_t at = start, part; at < end; at += part) {
        part = MIN(size - at % size, end - at);
        memcpy((uint8_t *)data + (at - start),
               stock_get(stock, at / size) + at % size, part);
    }
    return 0;
}

static errcode_t read_low_blocks(io_channel channel, unsigned long block,
                                 int count, void *data)
{
    return read_blocks(channel, block, count, data);
}

/* It has no way to write. */
static struct struct_io_manager manager = {
    .magic = EXT2_ET_MAGIC_IO_MANAGER,
    .name = "storm",
    .open = open_channel,
    .close = close_channel,
    .set_blksize = set_block_size,
    .read_blk = read_low_blocks,
    .read_blk64 = read_blocks,
};

static int explain(errcode_t code, struct storm_error *error)
{
    if (error->code)
        return -error->code;
    if (code == EXT2_ET_UNSUPP_FEATURE || code == EXT2_ET_RO_UNSUPP_FEATURE ||
        code == EXT2_ET_REV_TOO_HIGH)
        return storm_fail(error, ENOTSUP,
                          "it has a feature that libext2fs does not know");
    return storm_fail(error, EBADMSG,
                      "its superblock or group descriptors are damaged");
}

int channel_open(struct stock *stock, ext2_filsys *ext,
                 struct storm_error *error)
{
    int flags =
        EXT2_FLAG_64BITS | EXT2_FLAG_SKIP_MMP | EXT2_FLAG_IGNORE_CSUM_ERRORS;

    error->code = 0;
    opening.stock = stock;
    opening.error = error;

    errcode_t code = ext2fs_open2("volume", NULL, flags, 0, 0, &manager, ext);

    opening.stock = NULL;
    return code ? explain(code, error) : 0;
}
