#include "options.h"

#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "machine.h"

#define MAX_PID (1 << 22)

static const char *value_of(const char *word, const char *key)
{
    size_t length = strlen(key);

    if (strncmp(word, key, length) || word[length] != '=')
        return NULL;
    return word + length + 1;
}

/* Whether a component is "." or "..". */
static bool has_dots(const char *path)
{
    while ((path = strstr(path, "/."))) {
        path += 2 + (path[2] == '.');
        if (!*path || *path == '/')
            return true;
    }
    return false;
}

/* These return what is wrong, or NULL. */

static const char *add(struct texts *texts, const char *value)
{
    if (texts->count == MAX_REPEATS)
        return "this option may be given 16 times at most";
    texts->items[texts->count++] = value;
    return NULL;
}

static const char *add_program(struct texts *texts, const char *value)
{
    if (!*value || strchr(value, '/'))
        return "give a program's name, without its directory";
    return add(texts, value);
}

static const char *add_prefix(struct texts *texts, const char *value)
{
    if (*value != '/' || strstr(value, "//") || has_dots(value))
        return "give a plain path from the guest's root, such as /srv";
    return add(texts, value);
}

static const char *set_pid(struct options *options, const char *value)
{
    char *end;
    unsigned long pid = strtoul(value, &end, 10);

    if (options->root_pid)
        return "this option may be given once";
    if (*end || pid < 1 || pid > MAX_PID)
        return "give the number of a process in the guest";
    options->root_pid = pid;
    return NULL;
}

static const char *set_socket(struct options *options, const char *value)
{
    if (options->socket)
        return "this option may be given once";
    if (!*value || strlen(value) >= sizeof((struct sockaddr_un){0}.sun_path))
        return "give a path of 1 to 107 bytes";
    options->socket = value;
    return NULL;
}

static const char *take(struct options *options, const char *word)
{
    const char *value;

    if ((value = value_of(word, "socket")))
        return set_socket(options, value);
    options->is_partial |= value_of(word, "path") ||
                           value_of(word, "process") || value_of(word, "pid");
    if ((value = value_of(word, "volume")))
        return add_prefix(&options->volumes, value);
    if ((value = value_of(word, "path")))
        return add_prefix(&options->prefixes, value);
    if ((value = value_of(word, "process")))
        return add_program(&options->roots, value);
    if ((value = value_of(word, "pid")))
        return set_pid(options, value);
    if ((value = value_of(word, "copier")))
        return add_program(&options->copiers, value);
    if ((value = value_of(word, "encrypter")))
        return add_program(&options->encrypters, value);
    return "the options are socket, volume, path, process, pid, copier and "
           "encrypter";
}

bool options_parse(struct options *options, int count, char **words)
{
    *options = (struct options){0};
    for (int i = 0; i < count; i++) {
        const char *problem = take(options, words[i]);
        if (problem) {
            machine_say("%s: %s", words[i], problem);
            return false;
        }
    }
    if (options->prefixes.count == 0)
        options->prefixes = options->volumes;
    if (!options->socket)
        machine_say("give socket=PATH, the path in the relay's insight,tap=");
    return options->socket != NULL;
}

bool options_cover_path(const struct options *options, const char *path)
{
    for (size_t i = 0; i < options->prefixes.count; i++) {
        const char *prefix = options->prefixes.items[i];
        size_t length = strlen(prefix);

        length -= prefix[length - 1] == '/';
        if (!strncmp(path, prefix, length) &&
            (path[length] == '/' || !path[length]))
            return true;
    }
    return options->prefixes.count == 0;
}

bool texts_name_program(const struct texts *texts, const char *name)
{
    for (size_t i = 0; i < texts->count; i++)
        if (!strncmp(texts->items[i], name, PROGRAM_NAME_ROOM - 1))
            return true;
    return false;
}
