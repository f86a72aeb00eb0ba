/* The life of a block request. */
#include <errno.h>
#include <stdlib.h>

#include "core/disk.h"
#include "core/loop.h"

#define ZERO_PIECE (1 * MIB)

struct request {
    struct storm_io io;
    void *own_buffer;
    storm_done_fn *done;
    void *context;
    int err;
    struct task completion;
};

static struct request *request_of(struct storm_io *io)
{
    return CONTAINER(io, struct request, io);
}

static void deliver(struct task *task)
{
    struct request *request = CONTAINER(task, struct request, completion);

    request->done(request->context, &request->io, request->err);
}

struct storm_io *storm_io_new(enum storm_op op, uint64_t offset,
                              uint64_t length, void *data)
{
    struct request *request = storm_allocate(sizeof *request);

    *request = (struct request){
        .io = {.op = op, .offset = offset, .length = length, .data = data},
        .completion.run = deliver,
    };
    if (!data && (op == STORM_READ || op == STORM_WRITE))
        request->io.data = request->own_buffer = storm_allocate(length);
    return &request->io;
}

struct storm_io *storm_io_clone(const struct storm_io *io, bool own_buffer)
{
    struct storm_io *clone = storm_io_new(io->op, io->offset, io->length,
                                          own_buffer ? NULL : io->data);

    clone->flags = io->flags;
    clone->io_class = io->io_class;
    return clone;
}

void storm_io_free(struct storm_io *io)
{
    free(request_of(io)->own_buffer);
    free(request_of(io));
}

void storm_io_complete(struct storm_io *io, int err)
{
    request_of(io)->err = err;
    task_defer(&request_of(io)->completion);
}

/* STORM_ZERO for a disk that lacks it: one piece after another. */
struct zeroing {
    struct storm_disk *disk;
    struct storm_io *whole;
};

static void piece_zeroed(void *context, struct storm_io *piece, int err)
{
    struct zeroing *zeroing = context;
    struct storm_io *whole = zeroing->whole;
    uint64_t end = whole->offset + whole->length;

    piece->offset += piece->length;
    piece->length = MIN(end - piece->offset, ZERO_PIECE);
    if (err == 0 && piece->length > 0) {
        storm_io_submit(zeroing->disk, piece, piece_zeroed, zeroing);
        return;
    }
    storm_io_free(piece);
    free(zeroing);
    storm_io_complete(whole, err);
}

static void zero_by_writing(struct storm_disk *disk, struct storm_io *io)
{
    static uint8_t zeroes[ZERO_PIECE];
    struct zeroing *zeroing = NEW(struct zeroing);
    struct storm_io *piece = storm_io_clone(io, false);

    *zeroing = (struct zeroing){disk, io};
    piece->op = STORM_WRITE;
    piece->data = zeroes;
    piece->length = MIN(io->length, ZERO_PIECE);
    storm_io_submit(disk, piece, piece_zeroed, zeroing);
}

static int check(const struct storm_geometry *disk, const struct storm_io *io)
{
    if (io->op == STORM_FLUSH)
        return 0;
    if (io->op > STORM_DISCARD ||
        (io->offset | io->length) & (disk->block_size - 1) ||
        io->offset > disk->size || io->length > disk->size - io->offset)
        return -EINVAL;
    if (io->op != STORM_READ && disk->flags & STORM_READ_ONLY)
        return -EROFS;
    if (io->op == STORM_DISCARD && !(disk->flags & STORM_CAN_DISCARD))
        return -EOPNOTSUPP;
    return 0;
}

void storm_io_forward(struct storm_disk *disk, struct storm_io *io)
{
    int err = check(&disk->geometry, io);

    if (err < 0 || (io->length == 0 && io->op != STORM_FLUSH))
        storm_io_complete(io, err);
    else if (io->op == STORM_ZERO && !disk->can_zero)
        zero_by_writing(disk, io);
    else
        disk->submit(disk, io);
}

void storm_io_submit(struct storm_disk *disk, struct storm_io *io,
                     storm_done_fn *done, void *context)
{
    request_of(io)->done = done;
    request_of(io)->context = context;
    storm_io_forward(disk, io);
}
