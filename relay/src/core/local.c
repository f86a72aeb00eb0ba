#include "core/local.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/blame.h"
#include "core/error.h"
#include "core/util.h"

#define BLOCK_SIZE 512

struct local_file {
    struct storm_disk disk;
    char *path;
    int fd;
    struct stat opened;
    struct local_file *next;
};

/* ---- Requests, each on a worker ---- */

struct job {
    const struct local_file *file;
    struct storm_io *io;
    int err;
};

static int transfer(int fd, const struct storm_io *io)
{
    uint8_t *data = io->data;

    for (uint64_t done = 0; done < io->length;) {
        uint64_t rest = io->length - done, offset = io->offset + done;
        ssize_t moved = io->op == STORM_READ
                            ? pread(fd, data + done, rest, offset)
                            : pwrite(fd, data + done, rest, offset);

        if (moved < 0)
            return -errno;
        if (moved == 0 && io->op == STORM_READ) {
            memset(data + done, 0, rest);
            break;
        }
        done += moved;
    }
    return 0;
}

/* What went to a file that has lost its name will never be read again. */
static int make_durable(const struct local_file *file)
{
    struct stat named;

    if (fdatasync(file->fd) < 0)
        return -errno;
    if (stat(file->path, &named) < 0 || named.st_dev != file->opened.st_dev ||
        named.st_ino != file->opened.st_ino)
        return -ESTALE;
    return 0;
}

static void work(void *context)
{
    struct job *job = context;
    const struct storm_io *io = job->io;

    if (io->op != STORM_FLUSH)
        job->err = transfer(job->file->fd, io);
    if (!job->err && (io->op == STORM_FLUSH ||
                      (io->op == STORM_WRITE && io->flags & STORM_FUA)))
        job->err = make_durable(job->file);
}

static void worked(void *context)
{
    struct job *job = context;

    storm_io_complete(job->io, job->err);
    free(job);
}

static void submit(struct storm_disk *disk, struct storm_io *io)
{
    struct job *job = NEW(struct job);

    *job = (struct job){CONTAINER(disk, struct local_file, disk), io, 0};
    storm_work(work, worked, job);
}

/* ---- Opening ---- */

static int sync_directory(const char *path, struct storm_error *error)
{
    char *copy = must(strdup(path));
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int err = fd < 0 || fsync(fd) < 0
                  ? fail_errno(error, "cannot flush the directory of %s", path)
                  : 0;

    if (fd >= 0)
        close(fd);
    free(copy);
    return err;
}

static int prepare(struct local_file *file, const char *path, int flags,
                   struct storm_error *error)
{
    if (fstat(file->fd, &file->opened) < 0)
        return fail_errno(error, "cannot examine %s", path);
    if (!S_ISREG(file->opened.st_mode))
        return storm_fail(error, EINVAL, "%s is not a regular file", path);
    if (flags != O_RDONLY && flock(file->fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK
                   ? storm_fail(error, EBUSY, "%s is in use by another relay",
                                path)
                   : fail_errno(error, "cannot lock %s", path);
    return flags & O_CREAT ? sync_directory(path, error) : 0;
}

static int flags_for(enum storm_purpose purpose)
{
    if (purpose == STORM_TO_FORMAT || purpose == STORM_TO_CHOOSE)
        return O_RDWR | O_CREAT;
    return purpose == STORM_TO_READ ? O_RDONLY : O_RDWR;
}

int storm_stage_open_file(struct storm_stage *stage, const char *path,
                          uint64_t size, struct storm_disk **disk,
                          struct storm_error *error)
{
    REQUIRE_LOOP();
    REQUIRE(stage->is_live, "it is for assemble, or later");

    int flags = flags_for(stage->run.purpose);
    /* Without O_NONBLOCK, a FIFO would stall the loop. */
    struct local_file file = {
        .disk.geometry = {roundup(size, BLOCK_SIZE), BLOCK_SIZE,
                          flags == O_RDONLY ? STORM_READ_ONLY : 0},
        .disk.submit = submit,
        .fd = open(path, flags | O_NONBLOCK | O_CLOEXEC, 0600),
        .next = stage->files,
    };

    if (file.fd < 0)
        return fail_errno(error, "cannot open %s", path);
    if (prepare(&file, path, flags, error) < 0) {
        close(file.fd);
        return -error->code;
    }
    file.path = must(strdup(path));
    stage->files = NEW(struct local_file);
    *stage->files = file;
    *disk = &stage->files->disk;
    return 0;
}

void local_files_close(struct storm_stage *stage)
{
    struct local_file *file;

    while ((file = stage->files)) {
        stage->files = file->next;
        close(file->fd);
        free(file->path);
        free(file);
    }
}
