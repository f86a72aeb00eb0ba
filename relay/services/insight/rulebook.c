#include "rulebook.h"

#include <errno.h>
#include <string.h>

#define MB (UINT64_C(1) << 20)

static int parse_override(struct override *override, const char *text,
                          struct storm_error *error)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long io_class = strtoul(text, NULL, 10);

    if (!digits || text[digits] != ':' || io_class > STORM_CLASS_MAX)
        return storm_fail(error, EINVAL,
                          "class must be a number from 0 to %d, a colon and a "
                          "path or glob, such as 0:/var/log, not \"%s\"",
                          STORM_CLASS_MAX, text);
    override->io_class = io_class;
    if (glob_compile(&override->glob, text + digits + 1, error) < 0)
        return storm_fail(error, error->code, "class: %s", error->message);
    return 0;
}

int rulebook_load(struct rulebook *rulebook, const struct storm_stage *stage,
                  struct storm_error *error)
{
    const char *text;

    if (storm_stage_option(stage, "class", RULEBOOK_MAX_OVERRIDES))
        return storm_fail(error, EINVAL,
                          "class may be given at most %d times; use globs",
                          RULEBOOK_MAX_OVERRIDES);
    *rulebook = (struct rulebook){
        new_table(RULEBOOK_MAX_OVERRIDES, sizeof *rulebook->overrides), 0};
    while ((text = storm_stage_option(stage, "class", rulebook->count))) {
        if (parse_override(&rulebook->overrides[rulebook->count], text,
                           error)) {
            rulebook_free(rulebook);
            return -error->code;
        }
        rulebook->count++;
    }
    return 0;
}

void rulebook_free(struct rulebook *rulebook)
{
    for (size_t i = 0; i < rulebook->count; i++)
        glob_free(&rulebook->overrides[i].glob);
    free(rulebook->overrides);
}

uint32_t class_of_size(uint64_t size)
{
    return size < 1 * MB    ? STORM_CLASS_UNDER_1MB
           : size < 2 * MB  ? STORM_CLASS_UNDER_2MB
           : size < 5 * MB  ? STORM_CLASS_UNDER_5MB
           : size < 10 * MB ? STORM_CLASS_UNDER_10MB
                            : STORM_CLASS_OTHER;
}

const struct override *rulebook_find(const struct rulebook *rulebook,
                                     const char *path)
{
    for (size_t i = 0; i < rulebook->count; i++)
        if (glob_covers(&rulebook->overrides[i].glob, path))
            return &rulebook->overrides[i];
    return NULL;
}

bool rulebook_tells_apart(const struct rulebook *rulebook,
                          const char *directory, const char *other)
{
    for (size_t i = 0; i < rulebook->count; i++)
        if (glob_tells_apart(&rulebook->overrides[i].glob, directory, other))
            return true;
    return false;
}
