/* Counts the bytes that are read and written beneath one directory, and reports
 * each file that is deleted there.
 *
 * It shows a service that sees files, by passing its requests through a view.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <storm/view.h>

struct usage {
    struct storm_stage *stage;
    struct storm_view *view;
    const char *directory;
    size_t length; /* Of directory, without slashes at its end. */
    uint64_t read, written;
};

static bool beneath(const struct usage *usage, const char *path)
{
    return !strncmp(path, usage->directory, usage->length) &&
           path[usage->length] == '/';
}

static void accessed(void *self, const struct storm_access *access)
{
    struct usage *usage = self;
    uint64_t *sum = access->op == STORM_READ ? &usage->read : &usage->written;
    char path[STORM_PATH_ROOM];

    /* A file has a name for each of its hard links. */
    for (size_t i = 0;
         storm_view_path(usage->view, access->file, i, path, sizeof path) >= 0;
         i++) {
        if (beneath(usage, path)) {
            *sum += access->length;
            return;
        }
    }
}

static void changed(void *self, const struct storm_change *change)
{
    struct usage *usage = self;

    if (change->kind == STORM_DELETE && beneath(usage, change->path))
        storm_stage_event(
            usage->stage, STORM_INFO, "deleted",
            STORM_FIELDS(STORM_TEXT("path", change->path),
                         STORM_NUMBER("size", change->before->size)));
}

static int create(struct storm_stage *stage, void **self,
                  struct storm_error *error)
{
    static const struct storm_observer observer = {
        .size = sizeof observer,
        .accessed = accessed,
        .changed = changed,
    };
    const char *directory = storm_stage_option(stage, "directory", 0);
    size_t length = strlen(directory);

    if (directory[0] != '/')
        return storm_fail(error, EINVAL, "directory must start with /");
    while (length && directory[length - 1] == '/')
        length--;

    struct usage *usage = *self = storm_allocate(sizeof *usage);
    *usage = (struct usage){stage, .directory = directory, .length = length};
    usage->view = storm_view_create(stage, &observer, usage);
    return 0;
}

static int open_view(void *self, struct storm_geometry *exported,
                     struct storm_error *error)
{
    return storm_view_open(((struct usage *)self)->view, error);
}

static void start(void *self)
{
    storm_view_start(((struct usage *)self)->view);
}

static void submit(void *self, struct storm_io *io)
{
    storm_view_submit(((struct usage *)self)->view, io);
}

static void resize(void *self)
{
    struct usage *usage = self;
    struct storm_disk *below = storm_stage_below(usage->stage);

    storm_view_resize(usage->view);
    storm_stage_grow(usage->stage, storm_disk_geometry(below)->size);
}

static void quiesce(void *self, storm_callback_fn *done, void *context)
{
    storm_view_quiesce(((struct usage *)self)->view, done, context);
}

static void status(void *self, struct storm_report *report)
{
    struct usage *usage = self;

    storm_view_status(usage->view, report);
    storm_report_add(report,
                     STORM_FIELDS(STORM_NUMBER("read", usage->read),
                                  STORM_NUMBER("written", usage->written)));
}

static void destroy(void *self)
{
    storm_view_destroy(((struct usage *)self)->view);
    free(self);
}

const struct storm_service storm_plugin = {
    STORM_ABI,
    .name = "usage",
    .description = "Counts what is read and written beneath a directory.",
    .options = STORM_OPTIONS({.name = "directory",
                              .description = "From the file system's root",
                              .fallback = "/"}),
    .ops = STORM_ALL_OPS,
    .traits = STORM_NEEDS_PLAINTEXT,
    .create = create,
    .open = open_view,
    .start = start,
    .submit = submit,
    .resize = resize,
    .quiesce = quiesce,
    .status = status,
    .destroy = destroy,
};
