#include "uring.h"

#include "state.h"
#include "util.h"

/* Not from <linux/io_uring.h>, which may be older than the guest. */
enum {
    OP_READV = 1,
    OP_WRITEV = 2,
    OP_FSYNC = 3,
    OP_READ_FIXED = 4,
    OP_WRITE_FIXED = 5,
    OP_SYNC_FILE_RANGE = 8,
    OP_READ = 22,
    OP_WRITE = 23,
};

#define SETUP_WIDE_REQUESTS (1 << 10)
#define SETUP_WIDE_RESULTS (1 << 11)
#define ENTER_REGISTERED_RING (1 << 4)
#define REQUEST_FIXED_FILE (1 << 0)
#define REQUEST_NO_RESULT (1 << 6)
#define MAX_REGISTERED_RINGS 16
#define MAX_SLOTS 65536

struct ring_request {
    uint8_t op, flags;
    uint16_t priority;
    uint32_t descriptor;
    uint64_t offset, address;
    uint32_t length, rw_flags;
    uint64_t tag;
    uint8_t rest[24];
};

struct ring_result {
    uint64_t tag;
    int32_t result;
    uint32_t flags;
};

/* 0 unless the call names a ring. */
static uint64_t find_context(const struct kernel *kernel,
                             const struct call *call)
{
    uint32_t descriptor = call->argument[0];
    uint64_t file = 0;
    char name[sizeof "[io_uring]"];

    if (!(call->argument[3] & ENTER_REGISTERED_RING)) {
        file = vfs_descriptor(kernel, call->task, descriptor);
    } else if (kernel->has[RINGS_REGISTERED] &&
               descriptor < MAX_REGISTERED_RINGS) {
        uint64_t rings = kernel_get(kernel, call->task, TASK_RINGS);
        file = kernel_word(kernel_address(kernel, rings, RINGS_REGISTERED) +
                           descriptor * sizeof file);
    }
    uint64_t entry = kernel_get(kernel, file, FILE_ENTRY);
    if (!kernel_read(kernel_get(kernel, entry, ENTRY_NAME), name,
                     sizeof name) ||
        memcmp(name, "[io_uring]", sizeof name))
        return 0;
    return kernel_get(kernel, file, FILE_PRIVATE);
}

static uint64_t find_file(const struct kernel *kernel, uint64_t task,
                          uint64_t context, const struct ring_request *request)
{
    uint64_t files, count;

    if (!(request->flags & REQUEST_FIXED_FILE))
        return vfs_descriptor(kernel, task, request->descriptor);
    KERNEL_GATHER(kernel, context, {RING_FILES, &files},
                  {RING_FILE_COUNT, &count});
    if (request->descriptor >= count)
        return 0;
    /* The lowest bits are flags. */
    return kernel_word(files + request->descriptor * sizeof files) & ~7ull;
}

static void submit(struct tap *tap, uint64_t task, uint64_t context,
                   const struct ring_request *entry)
{
    uint8_t op = entry->op;
    bool is_write = op == OP_WRITE || op == OP_WRITEV || op == OP_WRITE_FIXED;
    bool is_read = op == OP_READ || op == OP_READV || op == OP_READ_FIXED;
    bool is_vector = op == OP_READV || op == OP_WRITEV;
    bool is_sync = op == OP_FSYNC || op == OP_SYNC_FILE_RANGE;

    if (!is_write && !is_read && !is_sync)
        return;
    struct ticket ticket = {context, entry->tag};
    struct request request = {
        .is_write = is_write,
        .file = find_file(&tap->kernel, task, context, entry),
        .offset = entry->offset, /* All ones means the position here too. */
        .flags = entry->rw_flags,
        .io_class = NO_CLASS,
        .buffer = {is_vector ? BUFFER_VECTOR : BUFFER_PLAIN, entry->address,
                   .length = entry->length},
    };

    if (is_sync)
        followed_sync_file(tap, request.file);
    else if (transfers_start(tap, task, ticket, &request) &&
             entry->flags & REQUEST_NO_RESULT)
        transfers_finish(tap, ticket, RESULT_UNKNOWN);
}

static void submit_all(struct tap *tap, const struct call *call,
                       uint64_t context)
{
    const struct kernel *kernel = &tap->kernel;
    uint64_t flags, shared, order, requests, slots, taken;

    KERNEL_GATHER(kernel, context, {RING_FLAGS, &flags}, {RING_SHARED, &shared},
                  {RING_ORDER, &order}, {RING_REQUESTS, &requests},
                  {RING_REQUEST_SLOTS, &slots}, {RING_REQUESTS_TAKEN, &taken});
    uint32_t waiting = kernel_get(kernel, shared, SHARED_REQUESTS_MADE) - taken;
    uint32_t count = MIN(waiting, (uint32_t)call->argument[1]);
    size_t size = sizeof(struct ring_request)
                  << !!(flags & SETUP_WIDE_REQUESTS);

    for (uint32_t i = 0; i < MIN(count, MIN(slots, MAX_SLOTS)); i++) {
        uint32_t slot = (taken + i) % slots;
        struct ring_request request;

        if ((order &&
             !kernel_read(order + slot * sizeof slot, &slot, sizeof slot)) ||
            !kernel_read(requests + slot * size, &request, sizeof request))
            break;
        submit(tap, call->task, context, &request);
    }
}

static uint32_t results_made(const struct kernel *kernel, uint64_t context)
{
    uint64_t shared = kernel_get(kernel, context, RING_SHARED);
    return kernel_get(kernel, shared, SHARED_RESULTS_MADE);
}

static void collect(struct tap *tap, struct ring *ring)
{
    const struct kernel *kernel = &tap->kernel;
    uint32_t made = results_made(kernel, ring->context);
    uint64_t flags, shared, slots;

    KERNEL_GATHER(kernel, ring->context, {RING_FLAGS, &flags},
                  {RING_SHARED, &shared}, {RING_RESULT_SLOTS, &slots});
    uint32_t count = MIN(made - ring->results_seen, MIN(slots, MAX_SLOTS));
    size_t size = sizeof(struct ring_result) << !!(flags & SETUP_WIDE_RESULTS);
    uint64_t results = kernel_address(kernel, shared, SHARED_RESULTS);

    for (uint32_t at = made - count; at != made; at++) {
        struct ring_result result;
        if (kernel_read(results + at % slots * size, &result, sizeof result))
            transfers_finish(tap, (struct ticket){ring->context, result.tag},
                             result.result);
    }
    ring->results_seen = made;
}

void uring_collect(struct tap *tap)
{
    struct rings *rings = &tap->records.rings;

    for (size_t i = rings->count; i-- > 0;) {
        struct ring *ring = &rings->busy[i];
        if (ring->space == kernel_space())
            collect(tap, ring);
        if (!transfers_any(tap, ring->context))
            *ring = rings->busy[--rings->count];
    }
}

static void note_busy(struct tap *tap, uint64_t context)
{
    struct rings *rings = &tap->records.rings;

    for (size_t i = 0; i < rings->count; i++)
        if (rings->busy[i].context == context) {
            rings->busy[i].space = kernel_space();
            return;
        }
    if (rings->count < RING_SLOTS)
        rings->busy[rings->count++] = (struct ring){
            context, kernel_space(), results_made(&tap->kernel, context)};
}

bool uring_enter(struct tap *tap, const struct call *call)
{
    uint64_t context = find_context(&tap->kernel, call);

    if (!context)
        return false;
    uring_collect(tap);
    submit_all(tap, call, context);
    if (!transfers_any(tap, context))
        return false;
    note_busy(tap, context);
    return true;
}
