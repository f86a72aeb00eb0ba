#include "calls.h"

#include <fcntl.h>
#include <stdio.h>
#include <storm/service.h>
#include <sys/mman.h>

#include "aio.h"
#include "guest/numbers.h"
#include "iio/tag.h"
#include "reads.h"
#include "state.h"
#include "util.h"

static uint64_t file_of(const struct tap *tap, const struct call *call,
                        int argument)
{
    return vfs_descriptor(&tap->kernel, call->task, call->argument[argument]);
}

static bool open_watched(struct tap *tap, const struct call *call,
                         uint64_t address, struct file *file)
{
    return files_open(tap, address, file) &&
           processes_find(tap, call->task)->is_watched;
}

/* ---- Reading and writing ---- */

int calls_named_class(uint64_t argument)
{
    uint64_t io_class = argument - IIO_TAG;
    return io_class <= STORM_CLASS_MAX ? (int)io_class : NO_CLASS;
}

static struct request request_of(const struct tap *tap, const struct call *call)
{
    uint32_t number = call->number;
    bool is_plain = number == CALL_READ || number == CALL_WRITE ||
                    number == CALL_PREAD || number == CALL_PWRITE;
    bool is_at_position = number == CALL_READ || number == CALL_WRITE ||
                          number == CALL_READV || number == CALL_WRITEV;

    return (struct request){
        .file = file_of(tap, call, 0),
        .offset = is_at_position ? AT_POSITION : call->argument[3],
        .flags = number == CALL_PWRITEV2 ? call->argument[5] : 0,
        .io_class = calls_named_class(call->argument[4]),
        .buffer = {is_plain ? BUFFER_PLAIN : BUFFER_VECTOR, call->argument[1],
                   .length = call->argument[2]},
    };
}

static void leave_read(struct tap *tap, const struct call *call)
{
    struct request request = request_of(tap, call);

    reads_done(tap, processes_find(tap, call->task), &request,
               MAX(call->result, 0));
}

/* readahead and fadvise. */
static void leave_advice(struct tap *tap, const struct call *call)
{
    struct request request = {
        .file = file_of(tap, call, 0),
        .offset = call->argument[1],
        .io_class = NO_CLASS,
        .buffer.kind = BUFFER_PIPE,
    };

    reads_done(tap, processes_find(tap, call->task), &request,
               call->argument[2] ? call->argument[2] : VFS_MAX_SIZE);
}

static bool start_write(struct tap *tap, const struct call *call,
                        struct request request)
{
    struct ticket ticket = {call->frame, 0};

    transfers_finish(tap, ticket, 0); /* Of a thread that was killed. */
    request.is_write = true;
    return transfers_start(tap, call->task, ticket, &request);
}

static bool enter_write(struct tap *tap, const struct call *call)
{
    return start_write(tap, call, request_of(tap, call));
}

static void leave_write(struct tap *tap, const struct call *call)
{
    transfers_finish(tap, (struct ticket){call->frame, 0}, call->result);
}

/* ---- Copying within the kernel: copy_file_range, splice and sendfile ---- */

static uint64_t offset_at(uint64_t address)
{
    uint64_t offset;
    return address && user_read(address, &offset, sizeof offset) ? offset
                                                                 : AT_POSITION;
}

static struct request source_of(const struct tap *tap, const struct call *call)
{
    int first = call->number == CALL_SENDFILE;

    return (struct request){
        .file = file_of(tap, call, first),
        .offset = offset_at(call->argument[first + 1]),
        .io_class = NO_CLASS,
        .buffer.kind = BUFFER_PIPE,
    };
}

static bool enter_copy(struct tap *tap, const struct call *call)
{
    bool is_sendfile = call->number == CALL_SENDFILE;
    struct request source = source_of(tap, call);
    struct request write = {
        .file = file_of(tap, call, is_sendfile ? 0 : 2),
        .offset = is_sendfile ? AT_POSITION : offset_at(call->argument[3]),
        .io_class = NO_CLASS,
        .buffer = {BUFFER_PIPE, .length = call->argument[is_sendfile ? 3 : 4]},
    };
    struct file file;

    if (vfs_file(&tap->kernel, source.file, &file)) {
        write.buffer.kind = BUFFER_FILE;
        write.buffer.address = source.file;
        write.buffer.offset =
            source.offset == AT_POSITION ? file.position : source.offset;
    }
    start_write(tap, call, write);
    return true;
}

static void leave_copy(struct tap *tap, const struct call *call)
{
    struct request source = source_of(tap, call);

    source.is_copy = transfers_any(tap, call->frame);
    leave_write(tap, call);
    if (call->result <= 0 || !reads_went_to_disk(tap, call->task))
        return;
    if (source.offset != AT_POSITION)
        source.offset -= call->result;
    reads_done(tap, processes_find(tap, call->task), &source, call->result);
}

/* ---- Mapping, and writing out ---- */

static bool enter_mmap(struct tap *tap, const struct call *call)
{
    return !(call->argument[3] & MAP_ANONYMOUS);
}

static void leave_mmap(struct tap *tap, const struct call *call)
{
    struct window window = {kernel_space(), call->result, call->argument[1],
                            call->argument[5]};
    struct file file;

    if ((call->result < 0 && call->result != RESULT_UNKNOWN) ||
        !open_watched(tap, call, file_of(tap, call, 4), &file))
        return;
    /* mprotect may yet allow what this call did not. */
    bool is_changeable = call->argument[3] & MAP_SHARED && file.is_writable;
    followed_map(tap, &file, is_changeable ? &window : NULL);
}

static bool enter_msync(struct tap *tap, const struct call *call)
{
    followed_sync_memory(tap, call->argument[0], call->argument[1]);
    return false;
}

static bool enter_fsync(struct tap *tap, const struct call *call)
{
    followed_sync_file(tap, file_of(tap, call, 0));
    return false;
}

static bool enter_sync(struct tap *tap, const struct call *call)
{
    followed_sync_all(tap);
    return false;
}

static void leave_uring(struct tap *tap, const struct call *call)
{
    uring_collect(tap);
}

/* ---- Processes ---- */

static bool enter_exec(struct tap *tap, const struct call *call)
{
    processes_before_exec(tap, call->task);
    return true;
}

/* The kernel has mapped the program. */
static void leave_exec(struct tap *tap, const struct call *call)
{
    uint64_t memory = kernel_get(&tap->kernel, call->task, TASK_MEMORY);
    uint64_t program = kernel_get(&tap->kernel, memory, MEMORY_PROGRAM);
    struct file file;

    if (open_watched(tap, call, program, &file))
        followed_map(tap, &file, NULL);
}

static bool enter_exit(struct tap *tap, const struct call *call)
{
    processes_before_exit(tap, call->task);
    return false;
}

/* ---- Truncating ---- */

static void tell_truncated(struct tap *tap, uint64_t file, uint64_t size)
{
    outbox_range(&tap->outbox, TAP_CUT, file, size, TAP_TO_THE_END);
    memo_add(tap, file_was_truncated(file));
}

static bool enter_open(struct tap *tap, const struct call *call)
{
    uint64_t flags = call->argument[call->number == CALL_OPEN ? 1 : 2];

    if (call->number == CALL_OPENAT2 && !user_read(flags, &flags, sizeof flags))
        return false;
    tap->records.reads_write_back |= (flags & GUEST_O_DIRECT) != 0;
    return call->number == CALL_CREAT || flags & O_TRUNC;
}

static void leave_open(struct tap *tap, const struct call *call)
{
    struct file file;

    if (call->result < 0)
        return;
    uint64_t opened = vfs_descriptor(&tap->kernel, call->task, call->result);
    if (!vfs_was_created(&tap->kernel, opened) &&
        files_open(tap, opened, &file))
        tell_truncated(tap, file.inode.id, 0);
}

/* The new last chunk is written again, with zeroes past the end. */
static bool enter_ftruncate(struct tap *tap, const struct call *call)
{
    uint64_t size = call->argument[1];
    struct file file;

    if (size > VFS_MAX_SIZE || !files_open(tap, file_of(tap, call, 0), &file))
        return false;
    file.inode.size = MIN(size, file.inode.size);
    if (processes_find(tap, call->task)->is_watched)
        writes_tell_edges(tap, &file, files_label(tap, &file, size),
                          file.inode.size, 0);
    return true;
}

static void leave_ftruncate(struct tap *tap, const struct call *call)
{
    struct file file;

    if (call->result == 0 && enter_ftruncate(tap, call) &&
        files_open(tap, file_of(tap, call, 0), &file))
        tell_truncated(tap, file.inode.id, call->argument[1]);
}

static void leave_fallocate(struct tap *tap, const struct call *call)
{
    uint64_t offset = call->argument[2], length = call->argument[3];
    struct file file;

    if (call->result != 0 || offset > VFS_MAX_SIZE || length > VFS_MAX_SIZE ||
        !(call->argument[1] & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE)) ||
        !files_open(tap, file_of(tap, call, 0), &file))
        return;
    outbox_range(&tap->outbox, TAP_CUT, file.inode.id, offset, length);
    if (processes_find(tap, call->task)->is_watched)
        writes_tell_edges(tap, &file, files_label(tap, &file, file.inode.size),
                          offset, length);
}

/* ---- Names ---- */

/* The first or second path of a call that succeeded. */
static bool path_of(const struct tap *tap, const struct call *call, int which,
                    char path[VFS_PATH_ROOM])
{
    uint32_t number = call->number;
    const uint64_t *argument = call->argument;

    if (call->result != 0)
        return false;
    if (number == CALL_TRUNCATE || number == CALL_UNLINK ||
        number == CALL_LINK || number == CALL_RENAME)
        return vfs_resolve(&tap->kernel, call->task, AT_FDCWD, argument[which],
                           path);
    return vfs_resolve(&tap->kernel, call->task, argument[2 * which],
                       argument[2 * which + 1], path);
}

static void leave_truncate(struct tap *tap, const struct call *call)
{
    char path[VFS_PATH_ROOM];
    uint64_t file = path_of(tap, call, 0, path) ? names_file(tap, path) : 0;

    if (file && call->argument[1] <= VFS_MAX_SIZE)
        tell_truncated(tap, file, call->argument[1]);
}

static void leave_unlink(struct tap *tap, const struct call *call)
{
    char path[VFS_PATH_ROOM];

    if (path_of(tap, call, 0, path))
        names_unlinked(tap, path);
}

static void leave_link(struct tap *tap, const struct call *call)
{
    char from[VFS_PATH_ROOM], to[VFS_PATH_ROOM];

    if (path_of(tap, call, 0, from) && path_of(tap, call, 1, to))
        names_linked(tap, from, to);
}

static void leave_rename(struct tap *tap, const struct call *call)
{
    char from[VFS_PATH_ROOM], to[VFS_PATH_ROOM];

    tap->records.files.renames++;
    if (!path_of(tap, call, 0, from) || !path_of(tap, call, 1, to))
        return;
    if (call->number == CALL_RENAMEAT2 && call->argument[4] & RENAME_EXCHANGE)
        names_exchanged(tap, from, to);
    else
        names_renamed(tap, from, to);
}

/* ---- The table ---- */

#define WRITES_BACK .may_write_back = true

static const struct handler handlers[] = {
    [CALL_READ] = {.leave = leave_read, .only_reads = true},
    [CALL_PREAD] = {.leave = leave_read, .only_reads = true},
    [CALL_READV] = {.leave = leave_read, .only_reads = true},
    [CALL_PREADV] = {.leave = leave_read, .only_reads = true},
    [CALL_PREADV2] = {.leave = leave_read, .only_reads = true},
    [CALL_READAHEAD] = {.leave = leave_advice, .only_reads = true},
    [CALL_FADVISE] = {.leave = leave_advice, .only_reads = true, WRITES_BACK},

    [CALL_WRITE] = {enter_write, .leave = leave_write},
    [CALL_PWRITE] = {enter_write, .leave = leave_write},
    [CALL_WRITEV] = {enter_write, .leave = leave_write},
    [CALL_PWRITEV] = {enter_write, .leave = leave_write},
    [CALL_PWRITEV2] = {enter_write, .leave = leave_write},
    [CALL_COPY_FILE_RANGE] = {enter_copy, leave_copy, WRITES_BACK},
    [CALL_SENDFILE] = {enter_copy, .leave = leave_copy},
    [CALL_SPLICE] = {enter_copy, .leave = leave_copy},

    [CALL_IO_SUBMIT] = {aio_enter_submit, WRITES_BACK},
    [CALL_IO_GETEVENTS] = {.leave = aio_leave_getevents},
    [CALL_IO_PGETEVENTS] = {.leave = aio_leave_getevents},
    [CALL_IO_URING_ENTER] = {uring_enter, leave_uring, WRITES_BACK},

    [CALL_MMAP] = {enter_mmap, .leave = leave_mmap},
    [CALL_MSYNC] = {enter_msync, WRITES_BACK},
    [CALL_FSYNC] = {enter_fsync, WRITES_BACK},
    [CALL_FDATASYNC] = {enter_fsync, WRITES_BACK},
    [CALL_SYNC_FILE_RANGE] = {enter_fsync, WRITES_BACK},
    [CALL_SYNC] = {enter_sync, WRITES_BACK},
    [CALL_SYNCFS] = {enter_sync, WRITES_BACK},
    [CALL_MOUNT] = {enter_sync, WRITES_BACK},
    [CALL_UMOUNT] = {enter_sync, WRITES_BACK},
    [CALL_DUP2] = {WRITES_BACK},
    [CALL_DUP3] = {WRITES_BACK},
    [CALL_IOCTL] = {WRITES_BACK},

    [CALL_EXECVE] = {enter_exec, leave_exec, WRITES_BACK},
    [CALL_EXECVEAT] = {enter_exec, leave_exec, WRITES_BACK},
    [CALL_EXIT] = {enter_exit, WRITES_BACK},
    [CALL_EXIT_GROUP] = {enter_exit, WRITES_BACK},

    [CALL_OPEN] = {enter_open, .leave = leave_open},
    [CALL_OPENAT] = {enter_open, .leave = leave_open},
    [CALL_OPENAT2] = {enter_open, .leave = leave_open},
    [CALL_CREAT] = {enter_open, .leave = leave_open},
    [CALL_FTRUNCATE] = {enter_ftruncate, leave_ftruncate, WRITES_BACK},
    [CALL_FALLOCATE] = {.leave = leave_fallocate, WRITES_BACK},
    [CALL_TRUNCATE] = {.leave = leave_truncate, WRITES_BACK},

    [CALL_UNLINK] = {.leave = leave_unlink},
    [CALL_UNLINKAT] = {.leave = leave_unlink},
    [CALL_LINK] = {.leave = leave_link},
    [CALL_LINKAT] = {.leave = leave_link},
    [CALL_RENAME] = {.leave = leave_rename, WRITES_BACK},
    [CALL_RENAMEAT] = {.leave = leave_rename, WRITES_BACK},
    [CALL_RENAMEAT2] = {.leave = leave_rename, WRITES_BACK},
};

bool calls_may_write_back(const struct tap *tap, uint32_t number)
{
    const struct handler *handler = calls_handler(number);

    if (number == CALL_CLOSE)
        return tap->records.close_writes_back;
    return handler && (handler->may_write_back ||
                       (handler->only_reads && tap->records.reads_write_back));
}

const struct handler *calls_handler(uint32_t number)
{
    if (number >= COUNT(handlers))
        return NULL;
    const struct handler *handler = &handlers[number];
    return handler->enter || handler->leave || handler->may_write_back ? handler
                                                                       : NULL;
}
