/* The life of a block request, with checks that services keep to the rules. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/blame.h"
#include "core/disk.h"
#include "core/gate.h"
#include "core/loop.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

#define ZERO_PIECE (1 * MIB)
#define REMEMBERED_REQUESTS 256

struct request {
    struct storm_io io;
    enum {
        WITH_MAKER,
        OPEN,
        COMPLETED,
        FREED,
    } state;
    int err;
    void *own_buffer;
    storm_done_fn *done;
    void *context;
    struct task completion;
    bool is_abandoned, aborts_on_loss;
    uint64_t cache_losses;
    const struct request *tied_to;
    struct storm_gate *passed; /* Counts it as in flight. */
    STAILQ_ENTRY(request) next_freed;

    /* The rest is for the checks. */
    struct storm_io submitted;
    const char *maker, *holder; /* Services, or NULL for the relay. */
    struct request *lender;     /* The one whose buffer it was cloned with. */
    unsigned borrowers;         /* Such clones that are open, */
    const char *last_borrower;  /* and a service that made one. */
};

/* Freed requests, oldest first. The memory is kept a while, so that a late use
 * of it is still recognised, and is then used again. */
static STAILQ_HEAD(, request) freed = STAILQ_HEAD_INITIALIZER(freed);
static size_t freed_count;
static uint64_t cache_losses;

static struct request *request_of(const struct storm_io *io)
{
    return CONTAINER(io, struct request, io);
}

static void deliver(struct task *task)
{
    struct request *request = CONTAINER(task, struct request, completion);
    BLAME(request->maker);

    request->state = WITH_MAKER;
    request->done(request->context, &request->io, request->err);
}

static struct request *take_oldest_freed(void)
{
    struct request *request = STAILQ_FIRST(&freed);

    STAILQ_REMOVE_HEAD(&freed, next_freed);
    freed_count--;
    ASAN_UNPOISON_MEMORY_REGION(&request->io, sizeof request->io);
    return request;
}

struct storm_io *storm_io_new(enum storm_op op, uint64_t offset,
                              uint64_t length, void *data)
{
    struct request *request = on_loop && freed_count > REMEMBERED_REQUESTS
                                  ? take_oldest_freed()
                                  : storm_allocate(sizeof *request);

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
    clone->hints = io->hints;
    if (!own_buffer && io->data && request_of(io)->state == OPEN) {
        request_of(clone)->lender = request_of(io);
        request_of(clone)->submitted = *clone;
    }
    return clone;
}

void storm_io_tie(struct storm_io *clone, const struct storm_io *io)
{
    request_of(clone)->tied_to = request_of(io);
}

void io_abandon(struct storm_io *io)
{
    request_of(io)->is_abandoned = true;
    gate_recheck();
}

void io_note_cache_loss(void)
{
    cache_losses++;
}

uint64_t storm_cache_losses(void)
{
    return cache_losses;
}

void storm_io_abort_on_loss(struct storm_io *io, uint64_t losses)
{
    request_of(io)->aborts_on_loss = true;
    request_of(io)->cache_losses = losses;
}

bool storm_io_is_aborted(const struct storm_io *io)
{
    for (const struct request *at = request_of(io); at; at = at->tied_to)
        if (at->is_abandoned ||
            (at->aborts_on_loss && at->cache_losses != cache_losses))
            return true;
    return false;
}

void storm_io_free(struct storm_io *io)
{
    struct request *request = request_of(io);

    REQUIRE_LOOP();
    REQUIRE(request->state != FREED, "the request was freed already");
    REQUIRE(request->state == WITH_MAKER, "the request is still open");
    request->state = FREED;
    free(request->own_buffer);
    ASAN_POISON_MEMORY_REGION(io, sizeof *io);
    STAILQ_INSERT_TAIL(&freed, request, next_freed);
    if (++freed_count > 2 * REMEMBERED_REQUESTS)
        free(take_oldest_freed());
}

/* For a request that is being completed or forwarded. */
static void check_held(const struct request *request, const char *function)
{
    const struct storm_io *io = &request->io, *was = &request->submitted;

    if (!on_loop)
        misuse(function, "it is not for worker threads");
    if (!request->done)
        misuse(function, "the request is its own; use storm_io_submit");
    if (request->state != OPEN)
        misuse(function, "the request was completed already");
    if (blamed && blamed != request->holder)
        misuse(function, "the request was handed on already");
    if (blamed && (io->op != was->op || io->offset != was->offset ||
                   io->length != was->length || io->data != was->data))
        misuse(function, "the request was altered; alter a clone instead");
}

void storm_io_complete(struct storm_io *io, int err)
{
    struct request *request = request_of(io);

    check_held(request, __func__);
    REQUIRE(err <= 0, "an error is a negative errno, such as -EIO");
    if (request->borrowers) {
        blamed = request->last_borrower;
        misuse("storm_io_clone", "a request ended while a clone used its data");
    }
    if (request->lender)
        request->lender->borrowers--;
    request->lender = NULL;
    if (request->passed)
        gate_leave(request->passed);
    request->passed = NULL;
    request->state = COMPLETED;
    request->err = err;
    task_defer(&request->completion);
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
    static void *zeroes;
    struct zeroing *zeroing = NEW(struct zeroing);
    struct storm_io *piece = storm_io_clone(io, false);

    /* Read-only, or a service that scribbles here would spoil every zero. */
    if (!zeroes)
        zeroes = mmap(NULL, ZERO_PIECE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS,
                      -1, 0);
    must(zeroes == MAP_FAILED ? NULL : zeroes);
    *zeroing = (struct zeroing){disk, io};
    storm_io_tie(piece, io);
    piece->op = STORM_WRITE;
    piece->data = zeroes;
    piece->length = MIN(io->length, ZERO_PIECE);
    storm_io_submit(disk, piece, piece_zeroed, zeroing);
}

static bool changes_data(const struct storm_io *io)
{
    return io->op == STORM_WRITE || io->op == STORM_ZERO ||
           io->op == STORM_DISCARD;
}

static int check(const struct storm_geometry *disk, const struct storm_io *io)
{
    if (io->op == STORM_FLUSH)
        return 0;
    if (disk->size == 0) /* A leg that has never connected. */
        return -ENOTCONN;
    if (io->op > STORM_CLASSIFY ||
        (io->offset | io->length) & (disk->block_size - 1) ||
        io->offset > disk->size || io->length > disk->size - io->offset)
        return -EINVAL;
    if (changes_data(io) && disk->flags & STORM_READ_ONLY)
        return -EROFS;
    if (io->op == STORM_DISCARD && !(disk->flags & STORM_CAN_DISCARD))
        return -EOPNOTSUPP;
    return 0;
}

static bool passes_gate(struct storm_gate *gate, struct storm_io *io)
{
    if (!gate || !changes_data(io))
        return true;
    if (!gate_admits(gate, io))
        return false;
    request_of(io)->passed = gate;
    return true;
}

void storm_io_forward(struct storm_disk *disk, struct storm_io *io)
{
    check_held(request_of(io), __func__);

    while (io->op == STORM_CLASSIFY && disk && !disk->can_classify)
        disk = disk->around;

    int err = disk ? check(&disk->geometry, io) : 0;
    if (!disk || err < 0 || (io->length == 0 && io->op != STORM_FLUSH)) {
        storm_io_complete(io, err);
        return;
    }

    bool is_emulated = io->op == STORM_ZERO && !disk->can_zero;
    BLAME(is_emulated ? NULL : disk->service);

    request_of(io)->holder = blamed;
    if (is_emulated)
        zero_by_writing(disk, io);
    else if (passes_gate(disk->gate, io))
        disk->submit(disk, io);
}

/* A clone that was given other data since has borrowed nothing. */
static void borrow(struct request *clone)
{
    struct request *lender = clone->lender;

    if ((uintptr_t)clone->io.data - (uintptr_t)clone->submitted.data >=
        clone->submitted.length) {
        clone->lender = NULL;
    } else if (lender->state == OPEN) {
        lender->borrowers++;
        lender->last_borrower = blamed;
    } else {
        misuse("storm_io_clone", "a request ended while a clone used its data");
    }
}

void storm_io_submit(struct storm_disk *disk, struct storm_io *io,
                     storm_done_fn *done, void *context)
{
    struct request *request = request_of(io);

    REQUIRE_LOOP();
    REQUIRE(request->state != FREED, "the request was freed already");
    REQUIRE(request->state == WITH_MAKER,
            "the request is open already; forward it, or submit a clone");
    REQUIRE(done, "done is NULL");
    if (request->lender)
        borrow(request);
    request->state = OPEN;
    request->submitted = *io;
    request->maker = request->holder = blamed;
    request->done = done;
    request->context = context;
    storm_io_forward(disk, io);
}
