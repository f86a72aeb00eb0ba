#include "reads.h"

#include "machine.h"
#include "state.h"
#include "util.h"

#define MAX_AHEAD 4096
#define COPY_NOTICE_INTERVAL (TAP_COPYING_MS * MILLISECOND / 4)

bool reads_went_to_disk(struct tap *tap, uint64_t task)
{
    uint64_t bytes = kernel_get(&tap->kernel, task, TASK_BYTES_READ);

    return !tap->kernel.has[TASK_BYTES_READ] ||
           (bytes > 0 && memo_add(tap, (struct fact){MEMO_BYTES_READ, task,
                                                     .value = bytes}));
}

void reads_expect_copy(struct tap *tap)
{
    uint64_t now = machine_now();

    if (now < tap->records.next_copy_notice)
        return;
    tap->records.next_copy_notice = now + COPY_NOTICE_INTERVAL;
    outbox_copying(&tap->outbox);
    outbox_flush(&tap->outbox);
}

static void tell_direct(struct tap *tap, const struct buffer *buffer,
                        struct label label, uint64_t offset, uint64_t length)
{
    struct reader reader;
    struct batch batch;

    reader_open(&reader, &tap->kernel, buffer);
    length = MIN(length, reader.length);
    struct span span = span_of(offset, length);
    batch_begin(&batch, &tap->outbox, TAP_READ, label);
    for (uint64_t index = span.first; index < span.end; index++) {
        uint8_t chunk[TAP_CHUNK] = {0};
        if (!reader_fill(&reader, offset, offset + length, index, chunk))
            break;
        uint64_t sum = tap_checksum(chunk);
        memo_add(tap, sum_was_read(sum));
        batch_add(&batch, sum);
    }
    batch_end(&batch);
}

static void tell_buffered(struct tap *tap, const struct file *file,
                          struct label label, struct span span)
{
    /* The kernel reads ahead by two windows, and remembers the second. */
    uint64_t window = MIN(file->ahead_end - file->ahead_first, MAX_AHEAD);
    struct span ahead = {file->ahead_first - MIN(window, file->ahead_first),
                         file->ahead_first + window};

    followed_await(tap, file, label, cached_tell_read(tap, file, label, span));
    if (ahead.end > span.end && ahead.first <= span.end) {
        ahead.first = span.end;
        followed_await(tap, file, label,
                       cached_tell_read(tap, file, label, ahead));
    }
}

void reads_done(struct tap *tap, const struct process *process,
                const struct request *request, uint64_t length)
{
    struct file file;

    if (!process->is_watched || !files_open(tap, request->file, &file))
        return;
    uint64_t offset = request->offset;
    if (offset == AT_POSITION)
        offset = file.position - length;
    if (offset > VFS_MAX_SIZE)
        return;
    length = MIN(length, VFS_MAX_SIZE);

    struct label label = files_label(tap, &file, file.inode.size);
    request_name_class(request, &label);
    if (request->is_copy || process_is_copying(process)) {
        label.flags |= TAP_COPY;
        reads_expect_copy(tap);
    }
    if (file.is_direct && request->buffer.kind != BUFFER_PIPE)
        tell_direct(tap, &request->buffer, label, offset, length);
    else
        tell_buffered(tap, &file, label, span_of(offset, length));
}
