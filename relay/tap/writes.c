#include "writes.h"

#include <linux/fs.h>
#include <storm/service.h>

#include "guest/pages.h"
#include "reads.h"
#include "state.h"
#include "util.h"

/* In one stop of the guest: 64 MiB. */
#define MAX_CHUNKS_AT_ONCE 16384
/* Checksums that may wait for a switch of threads, or for the next tick. */
#define MAX_URGENT 256

static struct label label_of(struct tap *tap, const struct write *write,
                             uint64_t size)
{
    struct label label = files_label(tap, &write->file, size);

    if (write->process->is_encrypter)
        label.io_class = STORM_CLASS_UNIQUE;
    request_name_class(&write->request, &label);
    return label;
}

enum outcome {
    FORETOLD,
    GUESSED,
    LACKS_OLD_BYTES,
    LACKS_NEW_BYTES,
};

/* Fills a chunk with what the write leaves of it. */
static enum outcome read_surroundings(const struct tap *tap,
                                      const struct write *write, uint64_t index,
                                      uint8_t chunk[TAP_CHUNK])
{
    uint64_t start = index * TAP_CHUNK, end = write->offset + write->length;
    uint64_t old_end = MIN(write->file.inode.size, start + TAP_CHUNK);

    if (write->offset <= start && end >= start + TAP_CHUNK)
        return FORETOLD;
    memset(chunk, 0, TAP_CHUNK);
    if (write->file.is_direct || old_end <= start ||
        (write->offset <= start && end >= old_end))
        return FORETOLD;

    struct page page = pages_find(&tap->kernel, write->file.mapping, index);
    bool is_whole = page_state(&tap->kernel, &page) != PAGE_EMPTY;
    if (!kernel_read(page.content, chunk, old_end - start))
        return LACKS_OLD_BYTES;
    /* ext4 calls a page whole only once it has changed it, which is too late
     * for a synchronous write. A wrong guess matches no block. */
    return is_whole ? FORETOLD : GUESSED;
}

static enum outcome foretell(struct tap *tap, struct write *write,
                             struct reader *reader, struct batch *batch,
                             uint64_t index)
{
    uint8_t chunk[TAP_CHUNK];
    enum outcome outcome = read_surroundings(tap, write, index, chunk);

    if (outcome == LACKS_OLD_BYTES)
        return outcome;
    if (!reader_fill(reader, write->offset, write->offset + write->length,
                     index, chunk))
        return LACKS_NEW_BYTES;

    uint64_t sum = tap_checksum(chunk);
    struct fact content = {MEMO_CONTENT, write->file.inode.id, sum, index};
    bool is_echo = memo_has(tap, sum_was_read(sum));
    write->process->echoes = is_echo ? write->process->echoes + 1 : 0;
    if (memo_add(tap, content) || outcome == FORETOLD)
        batch_add(batch, sum);
    return outcome;
}

/* The usual copy within the kernel moves whole pages. Their checksums then
 * serve for the reading too. */
static void foretell_copy(struct tap *tap, struct write *write,
                          struct label label)
{
    const struct buffer *buffer = &write->request.buffer;
    struct span *untold = &write->untold;
    uint64_t start = untold->first * TAP_CHUNK;
    uint64_t from = buffer->offset + (start - write->offset);
    uint64_t end = MIN((write->offset + write->length) / TAP_CHUNK,
                       untold->first + MAX_CHUNKS_AT_ONCE);
    struct file source;

    if (start < write->offset || from % TAP_CHUNK != 0 ||
        end <= untold->first ||
        !vfs_file(&tap->kernel, buffer->address, &source))
        return;
    untold->first += cached_tell_copied(tap, &source, label,
                                        span_of(from, end * TAP_CHUNK - start));
}

static bool advance(struct tap *tap, struct write *write, struct reader *reader)
{
    struct span all = span_of(write->offset, write->length);
    struct span *untold = &write->untold, told = *untold;
    uint64_t size = MAX(write->file.inode.size, write->offset + write->length);
    struct label label = label_of(tap, write, size);
    struct batch batch;

    if (write->request.buffer.kind == BUFFER_FILE) {
        reads_expect_copy(tap);
        foretell_copy(tap, write, label);
    }
    batch_begin(&batch, &tap->outbox, TAP_WRITING, label);
    if (write->lacks_first)
        write->lacks_first =
            foretell(tap, write, reader, &batch, all.first) != FORETOLD;
    if (write->lacks_last)
        write->lacks_last =
            foretell(tap, write, reader, &batch, all.end - 1) != FORETOLD;
    for (; untold->first < MIN(all.end, told.first + MAX_CHUNKS_AT_ONCE);
         untold->first++) {
        enum outcome outcome =
            foretell(tap, write, reader, &batch, untold->first);
        if (outcome == LACKS_NEW_BYTES)
            break;
        if (outcome != FORETOLD && untold->first == all.first)
            write->lacks_first = true;
        else if (outcome != FORETOLD)
            write->lacks_last = true;
    }
    batch_end(&batch);
    told.end = untold->first;

    if (tap->outbox.urgent > (write->file.is_synchronous ? 0 : MAX_URGENT))
        outbox_flush(&tap->outbox);
    return !span_is_empty(told);
}

bool write_begin(struct tap *tap, struct write *write)
{
    const struct request *request = &write->request;
    struct file *file = &write->file;
    struct reader reader;

    reader_open(&reader, &tap->kernel, &request->buffer);
    file->is_appending |= (request->flags & RWF_APPEND) != 0;
    file->is_synchronous |= (request->flags & (RWF_DSYNC | RWF_SYNC)) != 0;
    write->offset = file->is_appending               ? file->inode.size
                    : request->offset == AT_POSITION ? file->position
                                                     : request->offset;
    write->length = reader.length;
    if (!file->is_writable || write->length == 0 ||
        write->offset > VFS_MAX_SIZE)
        return false;

    write->space = kernel_space();
    write->untold = span_of(write->offset, write->length);
    files_note_written(tap, file);
    if (memo_has(tap, file_was_truncated(file->inode.id)))
        tap->records.close_writes_back = true;
    advance(tap, write, &reader);
    return true;
}

bool write_is_foretold(const struct write *write)
{
    return span_is_empty(write->untold) && !write->lacks_first &&
           !write->lacks_last;
}

bool write_advance(struct tap *tap, struct write *write)
{
    enum buffer_kind kind = write->request.buffer.kind;
    struct reader reader;

    if (write_is_foretold(write) || kind == BUFFER_PIPE ||
        (kind != BUFFER_FILE && write->space != kernel_space()))
        return false;
    reader_open(&reader, &tap->kernel, &write->request.buffer);
    return advance(tap, write, &reader);
}

void writes_tell_edges(struct tap *tap, const struct file *file,
                       struct label label, uint64_t offset, uint64_t length)
{
    struct span span = span_of(offset, length);
    struct span first = {span.first, span.first + 1};
    struct span last = {span.end - 1, span.end};
    bool is_first_partial = offset % TAP_CHUNK != 0;

    if (is_first_partial)
        cached_tell_writing(tap, file, label, first);
    if ((offset + length) % TAP_CHUNK != 0 &&
        !(is_first_partial && last.first <= first.first))
        cached_tell_writing(tap, file, label, last);
}

/* Others may have moved the position, or the end of the file, before its turn
 * came. */
static uint64_t true_offset(const struct tap *tap, const struct write *write,
                            uint64_t length)
{
    if (write->request.offset != AT_POSITION ||
        !(write->has_company || write->file.is_appending))
        return write->offset;
    uint64_t offset =
        kernel_get(&tap->kernel, write->request.file, FILE_POSITION) - length;
    return offset <= VFS_MAX_SIZE ? offset : write->offset;
}

static void tell_the_rest(struct tap *tap, struct write *write, uint64_t offset,
                          uint64_t length)
{
    struct file *file = &write->file;
    struct span rest = span_of(offset, length);

    if (!vfs_refresh(&tap->kernel, &file->inode))
        return;
    struct label label = label_of(tap, write, file->inode.size);
    if (offset == write->offset) {
        rest.first = write->untold.first;
        writes_tell_edges(tap, file, label, offset, length);
    } else if (file->is_appending) {
        /* Even the position misleads, if others share it. */
        rest.first = MIN(rest.first, write->offset / TAP_CHUNK);
    }
    cached_tell_writing(tap, file, label, rest);
    if (file->is_synchronous || tap->outbox.urgent > MAX_URGENT)
        outbox_flush(&tap->outbox);
}

void write_end(struct tap *tap, struct write *write, uint64_t length)
{
    length = MIN(length, write->length);
    if (length == 0)
        return;
    uint64_t offset = true_offset(tap, write, length);

    outbox_range(&tap->outbox, TAP_WROTE, write->file.inode.id, offset, length);
    if (write->file.is_direct) {
        while (write_advance(tap, write))
            ;
    } else if (!write_is_foretold(write) || write->has_company ||
               offset != write->offset || length != write->length) {
        tell_the_rest(tap, write, offset, length);
    }
}
