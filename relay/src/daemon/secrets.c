#include "daemon/secrets.h"

#include <ctype.h>
#include <string.h>

#include "core/error.h"
#include "core/util.h"

#define FILE_LIMIT (64 * KIB)

/* Returns the text within *buffer, which is for free_secret. */
static char *read_text(const char *path, char **buffer,
                       struct storm_error *error)
{
    size_t length;

    *buffer = NULL;
    if (storm_read_file(path, FILE_LIMIT, buffer, &length, error) < 0)
        return NULL;

    char *text = storm_trim_text(*buffer, &length);
    text[length] = '\0';
    if (strlen(text) == length)
        return text;
    storm_fail(error, EINVAL, "%s is not UTF-8 text", path);
    return NULL;
}

int secret_from_file(char *secret, const char *path, struct storm_error *error)
{
    char *buffer, *text = read_text(path, &buffer, error);
    int err = text ? 0 : -error->code;

    if (text && (!*text || strlen(text) > CHAP_TEXT_MAX || strchr(text, '\n')))
        err = storm_fail(error, EINVAL, "%s must be one line of 1 to %d bytes",
                         path, CHAP_TEXT_MAX);
    if (!err)
        strcpy(secret, text);
    free_secret(buffer);
    return err;
}

static int add_line(struct accounts *accounts, char *line,
                    struct storm_error *error)
{
    char *end = line + strlen(line);

    while (end > line && isspace((unsigned char)end[-1]))
        *--end = '\0';
    line += strspn(line, " \t");
    if (!*line || *line == '#')
        return 0;

    char *name = strsep(&line, " \t");
    return accounts_add(accounts, name, line ? line + strspn(line, " \t") : "",
                        error);
}

int accounts_from_file(struct accounts *accounts, const char *path,
                       struct storm_error *error)
{
    char *buffer, *text = read_text(path, &buffer, error);
    int err = text ? 0 : -error->code;

    accounts->required = true;
    for (unsigned number = 1; text && !err; number++)
        if (add_line(accounts, strsep(&text, "\n"), error) < 0)
            err = storm_fail(error, EINVAL, "%s, line %u: %s", path, number,
                             error->message);
    if (!err && accounts->count == 0)
        err = storm_fail(error, EINVAL, "%s holds no account", path);
    free_secret(buffer);
    return err;
}

int account_from_file(struct account *account, const char *path,
                      struct storm_error *error)
{
    struct accounts accounts = {0};

    if (accounts_from_file(&accounts, path, error) < 0)
        return -error->code;
    if (accounts.count > 1)
        return storm_fail(error, EINVAL, "%s holds more than one account",
                          path);
    *account = accounts.entries[0];
    return 0;
}
