#include "request.h"

#include "guest/pages.h"
#include "guest/vfs.h"
#include "util.h"

/* Linux moves no more in one call. */
#define MAX_LENGTH 0x7ffff000

void request_name_class(const struct request *request, struct label *label)
{
    if (request->io_class != NO_CLASS) {
        label->io_class = request->io_class;
        label->flags |= TAP_NAMED;
    }
}

static void open_vector(struct reader *reader, const struct buffer *buffer)
{
    if (buffer->length > MAX_SEGMENTS ||
        !user_read(buffer->address, reader->segments,
                   buffer->length * sizeof *reader->segments))
        return;
    reader->count = buffer->length;
    for (size_t i = 0; i < reader->count; i++) {
        struct segment *segment = &reader->segments[i];
        segment->length = MIN(segment->length, MAX_LENGTH);
        reader->length += segment->length;
    }
}

static void open_file(struct reader *reader, const struct buffer *buffer)
{
    struct file file;

    if (!vfs_file(reader->kernel, buffer->address, &file) ||
        buffer->offset > file.inode.size)
        return;
    reader->mapping = file.mapping;
    reader->offset = buffer->offset;
    reader->length = MIN(buffer->length, file.inode.size - buffer->offset);
}

void reader_open(struct reader *reader, const struct kernel *kernel,
                 const struct buffer *buffer)
{
    reader->kernel = kernel;
    reader->length = reader->mapping = reader->current_start = 0;
    reader->count = reader->current = 0;

    switch (buffer->kind) {
    case BUFFER_PLAIN:
        reader->segments[reader->count++] =
            (struct segment){buffer->address, buffer->length};
        reader->length = buffer->length;
        break;
    case BUFFER_VECTOR:
        open_vector(reader, buffer);
        break;
    case BUFFER_FILE:
        open_file(reader, buffer);
        break;
    case BUFFER_PIPE:
        reader->length = buffer->length;
        break;
    }
    reader->length = MIN(reader->length, MAX_LENGTH);
}

static bool read_segments(struct reader *reader, uint64_t at, uint8_t *data,
                          size_t length)
{
    if (at < reader->current_start)
        reader->current = reader->current_start = 0;
    while (length > 0 && reader->current < reader->count) {
        const struct segment *segment = &reader->segments[reader->current];
        uint64_t within = at - reader->current_start;

        if (within >= segment->length) {
            reader->current_start += segment->length;
            reader->current++;
            continue;
        }
        size_t step = MIN(length, segment->length - within);
        if (!user_read(segment->address + within, data, step))
            return false;
        at += step;
        data += step;
        length -= step;
    }
    return length == 0;
}

bool reader_fill(struct reader *reader, uint64_t offset, uint64_t end,
                 uint64_t index, uint8_t chunk[TAP_CHUNK])
{
    uint64_t from = MAX(offset, index * TAP_CHUNK);
    uint64_t to = MIN(end, (index + 1) * TAP_CHUNK);
    uint8_t *place = &chunk[from % TAP_CHUNK];

    if (reader->mapping)
        return pages_read(reader->kernel, reader->mapping,
                          reader->offset + (from - offset), place, to - from);
    return read_segments(reader, from - offset, place, to - from);
}
