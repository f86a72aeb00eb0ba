#include "backup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool fill(int fd, const struct luks *luks)
{
    struct extent used[LUKS_MAX_SLOTS + 1];
    size_t count = luks_header_extents(&luks->header, used);

    for (size_t i = 0; i < count; i++) {
        for (uint64_t at = used[i].start; at < used[i].end;) {
            ssize_t written =
                pwrite(fd, luks->image.bytes + at, used[i].end - at, at);

            if (written < 0)
                return false;
            at += written;
        }
    }
    return ftruncate(fd, luks->header.area_end) == 0 && fsync(fd) == 0;
}

int backup_save(const struct luks *luks, const char *path,
                struct storm_error *error)
{
    char draft[PATH_MAX + sizeof ".XXXXXX"];

    snprintf(draft, sizeof draft, "%s.XXXXXX", path);

    int fd = mkostemp(draft, O_CLOEXEC);
    int code =
        fd >= 0 && fill(fd, luks) && rename(draft, path) == 0 ? 0 : errno;

    if (fd >= 0 && code)
        unlink(draft);
    if (fd >= 0)
        close(fd);
    return code ? storm_fail(error, code, "cannot write %s: %s", path,
                             strerror(code))
                : 0;
}

void backup_describe(const struct luks_header *header,
                     struct storm_report *report)
{
    struct extent used[LUKS_MAX_SLOTS + 1];
    size_t count = luks_header_extents(header, used);
    char list[(LUKS_MAX_SLOTS + 1) * sizeof " 123456789:123456789"] = "";

    for (size_t i = 0; i < count; i++)
        sprintf(list + strlen(list), "%s%" PRIu64 ":%" PRIu64, i ? " " : "",
                used[i].start, used[i].end - used[i].start);
    storm_report_add(report,
                     STORM_FIELDS(STORM_NUMBER("size", header->area_end),
                                  STORM_TEXT("extents", list)));
}
