/* A plugin that writes down all that a view says, for oracle/witness.py.
 *
 * The file of the option log= gets a line for each call of the observer. The
 * command "dump FILE" writes the names, extents and places of file system 0.
 * Each line is a JSON list, and a path is in hex.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <storm/view.h>

struct witness {
    struct storm_stage *stage;
    struct storm_view *view;
    FILE *log, *dump;
};

static void put_path(FILE *out, const char *path)
{
    char hex[2 * STORM_PATH_ROOM];

    storm_hex_encode(hex, (const uint8_t *)path, path ? strlen(path) : 0);
    fprintf(out, ",\"%s\"", hex);
}

static void begin_line(FILE *out, const char *kind, struct storm_file file)
{
    fprintf(out, "[\"%s\",%u,%u", kind, file.inode, file.generation);
}

static void changed(void *self, const struct storm_change *change)
{
    static const char *const kinds[] = {"create", "delete", "rename",
                                        "truncate", "attr"};
    FILE *log = ((struct witness *)self)->log;

    begin_line(log, kinds[change->kind], change->file);
    put_path(log, change->path);
    put_path(log, change->old_path);
    put_path(log, change->target);
    fprintf(log, ",%u]\n", change->attributes);
}

static void accessed(void *self, const struct storm_access *access)
{
    static const char *const kinds[] = {
        [STORM_READ] = "read", [STORM_WRITE] = "write", [STORM_ZERO] = "zero"};
    struct witness *witness = self;
    char path[STORM_PATH_ROOM];
    bool named =
        storm_view_path(witness->view, access->file, 0, path, sizeof path) >= 0;

    begin_line(witness->log, kinds[access->op], access->file);
    put_path(witness->log, named ? path : NULL);
    fprintf(witness->log, ",%" PRIu64 ",%" PRIu64 "]\n", access->file_offset,
            access->length);
}

static void gap(void *self, const struct storm_gap *gap)
{
    FILE *log = ((struct witness *)self)->log;

    begin_line(log, "gap", (struct storm_file){0});
    put_path(log, gap->message);
    fputs("]\n", log);
}

static void updated(void *self)
{
    fputs("[\"commit\",0,0]\n", ((struct witness *)self)->log);
}

static int dump_extent(void *self, const struct storm_extent *extent)
{
    fprintf(((struct witness *)self)->dump,
            ",[%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%d]", extent->file_offset,
            extent->volume_offset, extent->length, extent->unwritten);
    return 0;
}

static int dump_name(void *self, const char *path, struct storm_file file)
{
    struct witness *witness = self;
    struct storm_file_info info;
    struct storm_file found;

    if (storm_view_stat(witness->view, file, &info) ||
        storm_view_find(witness->view, 0, path, &found) ||
        memcmp(&found, &file, sizeof file)) {
        fprintf(stderr, "stat or find does not agree on %s\n", path);
        return -ENOENT;
    }
    begin_line(witness->dump, "name", file);
    put_path(witness->dump, path);
    fprintf(witness->dump, ",[%u,%u,%u,%u,%u,%" PRIu64 ",%" PRId64 "]",
            info.mode, info.uid, info.gid, info.links, info.flags, info.size,
            info.mtime);
    storm_view_extents(witness->view, file, dump_extent, witness);
    fputs("]\n", witness->dump);
    return 0;
}

static void dump_places(struct witness *witness)
{
    struct storm_disk *below = storm_stage_below(witness->stage);
    struct storm_place place;

    for (uint64_t at = 0; at < storm_disk_geometry(below)->size;
         at += place.length) {
        storm_view_locate(witness->view, at, &place);
        begin_line(witness->dump, "place", place.file);
        fprintf(witness->dump,
                ",%u,[%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%d]]\n", place.use,
                place.file_offset, at, place.length, place.unwritten);
    }
}

static int command(void *self, const char *action, const char *argument,
                   struct storm_report *report, struct storm_error *error)
{
    struct witness *witness = self;

    if (strcmp(action, "dump") || !(witness->dump = fopen(argument, "w")))
        return storm_fail(error, EINVAL, "the only command is dump FILE");
    int err = storm_view_walk(witness->view, 0, dump_name, witness);

    dump_places(witness);
    fclose(witness->dump);
    return err ? storm_fail(error, -err, "the walk failed; see the log") : 0;
}

static int create(struct storm_stage *stage, void **self,
                  struct storm_error *error)
{
    static const struct storm_observer observer = {
        .size = sizeof observer,
        .changed = changed,
        .accessed = accessed,
        .gap = gap,
        .updated = updated,
    };
    FILE *log = fopen(storm_stage_option(stage, "log", 0), "a");

    if (!log)
        return storm_fail(error, errno, "cannot open the log");
    struct witness *witness = *self = storm_allocate(sizeof *witness);
    *witness = (struct witness){stage, .log = log};
    witness->view = storm_view_create(stage, &observer, witness);
    return 0;
}

static int open_view(void *self, struct storm_geometry *exported,
                     struct storm_error *error)
{
    return storm_view_open(((struct witness *)self)->view, error);
}

static void start(void *self)
{
    storm_view_start(((struct witness *)self)->view);
}

static void submit(void *self, struct storm_io *io)
{
    storm_view_submit(((struct witness *)self)->view, io);
}

static void resize(void *self)
{
    struct witness *witness = self;
    struct storm_disk *below = storm_stage_below(witness->stage);

    storm_view_resize(witness->view);
    storm_stage_grow(witness->stage, storm_disk_geometry(below)->size);
}

static void quiesce(void *self, storm_callback_fn *done, void *context)
{
    storm_view_quiesce(((struct witness *)self)->view, done, context);
}

/* Whoever is told that the view has settled finds the log complete. */
static void status(void *self, struct storm_report *report)
{
    struct witness *witness = self;

    fflush(witness->log);
    storm_view_status(witness->view, report);
}

static void destroy(void *self)
{
    struct witness *witness = self;

    storm_view_destroy(witness->view);
    fclose(witness->log);
    free(witness);
}

const struct storm_service storm_plugin = {
    STORM_ABI,
    .name = "witness",
    .options = STORM_OPTIONS({.name = "log", .flags = STORM_REQUIRED}),
    .ops = STORM_ALL_OPS,
    .create = create,
    .open = open_view,
    .start = start,
    .submit = submit,
    .resize = resize,
    .quiesce = quiesce,
    .status = status,
    .command = command,
    .destroy = destroy,
};
