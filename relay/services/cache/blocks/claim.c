#include "claim.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/base.h"

bool is_disk_full(int code)
{
    return code == ENOSPC || code == EDQUOT || code == EFBIG;
}

bool is_disk_fault(int code)
{
    return is_disk_full(code) || code == EIO || code == EROFS ||
           code == EUCLEAN || code == EBADMSG;
}

static int fail_to(const char *verb, const char *path,
                   struct storm_error *error)
{
    return storm_fail(error, errno, "cannot %s %s: %s", verb, path,
                      strerror(errno));
}

/* Returns 1 if the file holds something other than a cache, 0, or an error. */
static int lock(int fd, const char *path, struct storm_error *error)
{
    char start[sizeof FILE_MAGIC] = "";
    struct stat facts;

    if (fstat(fd, &facts) < 0)
        return fail_to("examine", path, error);
    if (!S_ISREG(facts.st_mode))
        return storm_fail(error, EINVAL, "%s is not a regular file", path);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK
                   ? storm_fail(error, EBUSY,
                                "%s is in use by another relay; give each a "
                                "file of its own",
                                path)
                   : fail_to("lock", path, error);
    if (pread(fd, start, sizeof start, 0) < 0)
        return fail_to("read", path, error);
    if (facts.st_size && memcmp(start, FILE_MAGIC, sizeof start))
        return 1;
    return ftruncate(fd, 0) < 0 ? fail_to("empty", path, error) : 0;
}

/* A damaged cache cannot be told from somebody's data. */
static int make_stand_in(const struct storm_stage *stage, const char *path,
                         struct storm_error *error)
{
    size_t size = strlen(path) + sizeof ".XXXXXX";
    char *name = storm_allocate(size);

    snprintf(name, size, "%s.XXXXXX", path);

    int fd = mkostemp(name, O_CLOEXEC);
    if (fd < 0) {
        fd = storm_fail(error, EIO,
                        "%s holds other data, and no file can be made beside "
                        "it: %s",
                        path, strerror(errno));
    } else {
        unlink(name);
        storm_stage_event(
            stage, STORM_WARNING, "foreign-file",
            STORM_FIELDS(STORM_TEXT("file", path),
                         STORM_TEXT("reason",
                                    "it holds other data, or is damaged, so it "
                                    "is left alone and a nameless file beside "
                                    "it is used; delete it if it is of no "
                                    "use")));
    }
    free(name);
    return fd;
}

int claim_file(const struct storm_stage *stage, const char *path,
               struct storm_error *error)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0)
        return fail_to("open", path, error);

    int verdict = lock(fd, path, error);
    if (verdict == 0)
        return fd;
    close(fd);
    return verdict < 0 ? verdict : make_stand_in(stage, path, error);
}
