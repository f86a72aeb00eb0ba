/* The whole view, over a disk in memory. Whatever the disk holds, each request
 * must reach it, and the view must come to rest.
 *
 * The input is steps (see steps.h). Those before the first that is SENT are on
 * the disk when the view opens.
 */
#include <errno.h>
#include <isa-l/crc.h>
#include <pthread.h>

#include <storm/view.h>

#include "core/disk.h"
#include "core/stack.h"
#include "steps.h"
#include "view/lane.h"

#define TURN_MS 400
#define SLOW_MS 25000
#define DISK_SIZE (2 * MIB)
#define MEMORY_LIMIT (2 * MIB)

enum hint {
    SENT = 1 << 0,
    READ = 1 << 1,
    ZERO = 1 << 2,
    NO_PAUSE = 1 << 3,    /* The next request does not wait for this one. */
    TIME_PASSES = 1 << 4, /* With NO_PAUSE: workers are slow. */
    DISK_FAILS = 1 << 5,
    CANCELLED = 1 << 6,
    RESCAN = 1 << 7,
};

static uint8_t hints, guest[DISK_SIZE], contents[DISK_SIZE];
static struct storm_view *view;
static unsigned open_requests, writes_sent, writes_done;
static bool is_finished, is_slow;

/* In place of the real one: the tail of every fast commit has a sum of 0. */
unsigned crc32_iscsi(unsigned char *data, int length, unsigned seed)
{
    return length == 8 && *data == 8 ? 0 : crc32_iscsi_base(data, length, seed);
}

/* ---- The disk ---- */

static void carry_out(struct storm_disk *disk, struct storm_io *io)
{
    writes_done += io->op != STORM_READ;
    REQUIRE(writes_done <= writes_sent);
    if (hints & DISK_FAILS || (hints & CANCELLED && io->op != STORM_READ)) {
        storm_io_complete(io, hints & DISK_FAILS ? -EIO : -ECANCELED);
        return;
    }
    if (io->op == STORM_READ)
        memcpy(io->data, contents + io->offset, io->length);
    else if (io->op == STORM_WRITE)
        memcpy(contents + io->offset, io->data, io->length);
    else
        memset(contents + io->offset, 0, io->length);
    storm_io_complete(io, 0);
}

/* ---- Workers take turns on the loop, so that each run repeats itself ---- */

__typeof__(storm_disk_read) __wrap_storm_disk_read;
__typeof__(storm_work) __wrap_storm_work;
__typeof__(pthread_create) __wrap_pthread_create;

int __wrap_storm_disk_read(struct storm_disk *disk, uint64_t offset, void *data,
                           size_t length, struct storm_error *error)
{
    REQUIRE(offset % 512 == 0 && length % 512 == 0);
    REQUIRE(offset <= DISK_SIZE && length <= DISK_SIZE - offset);
    if (hints & DISK_FAILS)
        return storm_fail(error, EIO, "the disk fails");
    memcpy(data, contents + offset, length);
    return 0;
}

struct job {
    storm_callback_fn *work, *done;
    void *context;
    struct storm_timer *timer;
};

static void run_job(void *context)
{
    struct job *job = context;

    if (job->work) {
        job->work(job->context);
        job->work = NULL;
        storm_timer_start(job->timer, is_slow ? SLOW_MS : 1);
        return;
    }
    storm_timer_free(job->timer);
    job->done(job->context);
    free(job);
}

void __wrap_storm_work(storm_callback_fn *work, storm_callback_fn *done,
                       void *context)
{
    struct job *job = storm_allocate(sizeof *job);

    *job = (struct job){work, done, context, storm_timer_new(run_job, job)};
    storm_timer_start(job->timer, is_slow ? SLOW_MS : 1);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*run)(void *), void *context)
{
    return EAGAIN;
}

/* ---- A service that asks about all that it is told ---- */

static void ask_about(struct storm_file file)
{
    char path[STORM_PATH_ROOM];
    struct storm_file_info info;
    int length = storm_view_path(view, file, 0, path, sizeof path);

    REQUIRE(length == -ENOENT || (size_t)length == strlen(path));
    storm_view_stat(view, file, &info);
}

static void changed(void *context, const struct storm_change *change)
{
    REQUIRE(*change->path == '/' && strlen(change->path) < STORM_PATH_ROOM);
    REQUIRE(!change->old_path == (change->kind != STORM_RENAME));
    ask_about(change->file);
}

static void review(void *context, const struct storm_change *const *changes,
                   size_t count)
{
    for (size_t i = 0; i < count; i++)
        changed(context, changes[i]);
    storm_view_proceed(view);
}

static void accessed(void *context, const struct storm_access *access)
{
    REQUIRE(access->volume_offset < DISK_SIZE);
    ask_about(access->file);
}

static void gap(void *context, const struct storm_gap *told)
{
    REQUIRE(*told->reason && *told->message && *told->filesystem);
}

static int create(struct storm_stage *stage, void **self,
                  struct storm_error *error)
{
    const struct storm_observer observer = {
        .size = sizeof observer,
        .review = review,
        .changed = changed,
        .accessed = accessed,
        .gap = gap,
    };

    view = storm_view_create(stage, &observer, NULL);
    view->memory_limit = MEMORY_LIMIT;
    return 0;
}

static int open_view(void *self, struct storm_geometry *exported,
                     struct storm_error *error)
{
    return storm_view_open(view, error);
}

static void start(void *self)
{
    storm_view_start(view);
}

static void submit(void *self, struct storm_io *io)
{
    storm_view_submit(view, io);
}

static void quiesce(void *self, storm_callback_fn *done, void *context)
{
    storm_view_quiesce(view, done, context);
}

static void destroy(void *self)
{
    storm_view_destroy(view);
}

static const struct storm_service asker = {
    STORM_ABI,        .name = "asker",    .ops = STORM_ALL_OPS,
    .create = create, .open = open_view,  .start = start,
    .submit = submit, .quiesce = quiesce, .destroy = destroy,
};

static int check_extent(void *context, const struct storm_extent *extent)
{
    REQUIRE(extent->volume_offset < DISK_SIZE &&
            extent->length <= DISK_SIZE - extent->volume_offset);
    return 0;
}

static int check_name(void *context, const char *path, struct storm_file file)
{
    struct storm_file found;

    ask_about(file);
    storm_view_find(view, file.filesystem, path, &found);
    storm_view_extents(view, file, check_extent, NULL);
    return 0;
}

static void ask_about_everything(void)
{
    struct storm_place place;

    for (uint32_t i = 0; storm_view_filesystem(view, i); i++)
        storm_view_walk(view, i, check_name, NULL);
    for (uint64_t at = 0; at < DISK_SIZE; at += MIN(place.length, DISK_SIZE)) {
        storm_view_locate(view, at, &place);
        REQUIRE(place.length > 0);
        if (place.use == STORM_USE_DATA)
            ask_about(place.file);
    }
}

/* ---- The guest. libFuzzer's time-out ends a wait that nothing else does. */

static void finish(void *context)
{
    is_finished = true;
}

static void await_requests(void)
{
    for (turn(); open_requests;)
        pass_time(TURN_MS);
}

static void await_rest(void)
{
    while (!lane_is_settled(view))
        pass_time(TURN_MS);
}

static void request_done(void *context, struct storm_io *io, int err)
{
    open_requests--;
    storm_io_free(io);
}

static void send_step(struct stack *stack, struct step step)
{
    enum storm_op op = step.hints & READ   ? STORM_READ
                       : step.hints & ZERO ? STORM_ZERO
                                           : STORM_WRITE;
    struct storm_io *io = storm_io_new(op, step.offset, step.length, NULL);

    hints = step.hints;
    is_slow = hints & TIME_PASSES && hints & NO_PAUSE;
    if (hints & RESCAN)
        storm_view_resize(view);
    if (op == STORM_WRITE)
        memcpy(io->data, guest + step.offset, step.length);
    writes_sent += op != STORM_READ;
    open_requests++;
    storm_io_submit(stack_top(stack), io, request_done, NULL);
    if (!(hints & NO_PAUSE))
        await_requests();
    hints = 0;
    if (step.hints & TIME_PASSES && !(step.hints & NO_PAUSE))
        await_rest();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    struct storm_disk disk = {
        .geometry = {DISK_SIZE, 512, 0}, .can_zero = true, .submit = carry_out};
    struct stack stack = {.builtins =
                              (const struct storm_service *[]){&asker, NULL},
                          .volume = &disk};
    struct storm_error error;

    pass_time(1); /* To the view, a time of 0 is none. */
    memset(guest, 0, sizeof guest);
    while (input.size && !(*input.bytes & SENT))
        take_step(&input, guest, sizeof guest);
    memcpy(contents, guest, sizeof contents);
    REQUIRE(stack_add(&stack, "asker", &error) == 0);
    REQUIRE(stack_create(&stack, &error) == 0);
    REQUIRE(stack_open(&stack, false, &error) == 0);
    stack_start(&stack);

    while (input.size) {
        struct step step = take_step(&input, guest, sizeof guest);

        if (step.hints & SENT)
            send_step(&stack, step);
    }
    await_requests();
    REQUIRE(writes_done == writes_sent);
    is_slow = false;
    await_rest();
    ask_about_everything();
    REQUIRE(volume_memory(&view->volume) <= MEMORY_LIMIT);

    is_finished = is_slow = false;
    for (stack_quiesce(&stack, finish, NULL); !is_finished;)
        pass_time(TURN_MS);
    stack_destroy(&stack);
    return 0;
}

/* ---- Mutation ---- */

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room,
                               unsigned seed);

/* Blind insertions put all later steps out of joint, and leave no file system.
 * So mostly a few bytes change where they are, or a step is added that alters
 * the surroundings of another. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room,
                               unsigned seed)
{
    size_t chosen = 0, count = 0;

    for (size_t at = 0;
         at + 6 <= size && at + 6 + get16(bytes + at + 4) <= size;
         at += 6 + get16(bytes + at + 4))
        if (rand_r(&seed) % ++count == 0)
            chosen = at;
    if (!count || size + 8 > room || rand_r(&seed) % 16 == 0)
        return LLVMFuzzerMutate(bytes, size, room);

    uint8_t *step = bytes + chosen;
    size_t length = get16(step + 4);

    if (rand_r(&seed) % 8 == 0) {
        *step ^= 1 << rand_r(&seed) % 8;
    } else if (length && rand_r(&seed) % 2) {
        size_t at = rand_r(&seed) % length, part = MIN(length - at, 4);

        LLVMFuzzerMutate(step + 6 + at, part, part);
    } else {
        uint32_t offset = get24(step + 1) + rand_r(&seed) % 64 * 2 - 32;
        bool is_last = rand_r(&seed) % 2;
        uint8_t *added = is_last ? bytes + size : step;

        memmove(added + 8, added, bytes + size - added);
        put32(added, (offset & 0xfffffe) | (uint32_t)(is_last ? SENT : *step)
                                               << 24);
        put16(added + 4, 2);
        added[6] = rand_r(&seed) % (rand_r(&seed) % 2 ? 32 : 256);
        added[7] = rand_r(&seed) % 4 ? 0 : rand_r(&seed);
        size += 8;
    }
    return size;
}
