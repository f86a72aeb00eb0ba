/* A plugin for the relay, to go below insight. For each block that passes, it
 * logs the class that it has beside what it says of itself (see content.h):
 *
 *     read|write OFFSET LENGTH CLASS HINTS LABEL-OR-DASH
 *     classify OFFSET LENGTH CLASS HINTS -
 */
#include <inttypes.h>
#include <storm/service.h>

#include "content.h"

#define BLOCK 4096

static FILE *log_file;
static struct storm_disk *below;

static int create(struct storm_stage *stage, void **self,
                  struct storm_error *error)
{
    const char *path = storm_stage_option(stage, "log", 0);

    below = storm_stage_below(stage);
    log_file = fopen(path, "w");
    return log_file ? 0 : storm_fail(error, errno, "cannot write %s", path);
}

static void log_line(const char *op, const struct storm_io *io, uint64_t offset,
                     uint64_t length, const char *label)
{
    fprintf(log_file, "%s %" PRIu64 " %" PRIu64 " %u %u %.*s\n", op, offset,
            length, io->io_class, io->hints, CONTENT_LABEL_SIZE, label);
}

/* A file may end within the first record of a block, before its label. */
static const char *label_of(const struct record *record)
{
    static const struct record blank;
    size_t length = strnlen(record->mark, sizeof record->mark);

    if (length == 0 || memcmp(record->mark, CONTENT_MARK, length))
        return "-";
    if (length == sizeof record->mark)
        return record->label[0] ? record->label : "?";
    return memcmp((char *)record + length, &blank, sizeof blank - length) ? "-"
                                                                          : "?";
}

static void log_blocks(const char *op, const struct storm_io *io)
{
    for (uint64_t done = 0, step; done < io->length; done += step) {
        step = BLOCK - (io->offset + done) % BLOCK;
        if (step > io->length - done)
            step = io->length - done;
        log_line(op, io, io->offset + done, step,
                 label_of((void *)((char *)io->data + done)));
    }
    fflush(log_file);
}

static void was_read(void *original, struct storm_io *clone, int err)
{
    if (err == 0)
        log_blocks("read", original);
    storm_io_free(clone);
    storm_io_complete(original, err);
}

static void submit(void *self, struct storm_io *io)
{
    if (io->op == STORM_READ) {
        storm_io_submit(below, storm_io_clone(io, false), was_read, io);
        return;
    }
    if (io->op == STORM_WRITE)
        log_blocks("write", io);
    if (io->op == STORM_CLASSIFY) {
        log_line("classify", io, io->offset, io->length, "-");
        fflush(log_file);
    }
    storm_io_forward(below, io);
}

static void destroy(void *self)
{
    fclose(log_file);
}

const struct storm_service storm_plugin = {
    STORM_ABI,
    .name = "referee",
    .options = STORM_OPTIONS({.name = "log", .flags = STORM_REQUIRED}),
    .ops = STORM_ALL_OPS | STORM_OP_BIT(STORM_CLASSIFY),
    .traits = STORM_USES_CLASSES,
    .create = create,
    .submit = submit,
    .destroy = destroy,
};
