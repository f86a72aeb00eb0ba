/* Small files of settings and secrets. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/util.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int storm_read_file(const char *path, size_t limit, char **data, size_t *length,
                    struct storm_error *error)
{
    FILE *file = fopen(path, "re");
    int err = 0;

    if (!file)
        return fail_errno(error, "cannot read %s", path);
    setbuf(file, NULL); /* No copy of a secret is left behind. */
    *data = allocate_zeroed(limit + 1);
    *length = fread(*data, 1, limit + 1, file);
    if (ferror(file))
        err = fail_errno(error, "cannot read %s", path);
    else if (*length > limit)
        err = storm_fail(error, EFBIG, "%s is larger than %zu bytes", path,
                         limit);
    fclose(file);
    if (err < 0) {
        free(*data);
        *data = NULL;
        *length = 0;
    }
    return err;
}

char *storm_trim_text(char *text, size_t *length)
{
    size_t mark = strlen(BYTE_ORDER_MARK);

    if (*length >= mark && !memcmp(text, BYTE_ORDER_MARK, mark)) {
        text += mark;
        *length -= mark;
    }
    while (*length && (text[*length - 1] == '\n' || text[*length - 1] == '\r'))
        --*length;
    return text;
}
