#include "policy.h"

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

int policy_load(struct policy *policy, const struct storm_stage *stage,
                struct storm_error *error)
{
    const char *text;

    if (storm_stage_option(stage, "class", POLICY_MAX_OVERRIDES))
        return storm_fail(error, EINVAL,
                          "class may be given at most %d times; use globs",
                          POLICY_MAX_OVERRIDES);
    *policy = (struct policy){
        new_table(POLICY_MAX_OVERRIDES, sizeof *policy->overrides), 0};
    while ((text = storm_stage_option(stage, "class", policy->count))) {
        if (parse_override(&policy->overrides[policy->count], text, error)) {
            policy_free(policy);
            return -error->code;
        }
        policy->count++;
    }
    return 0;
}

void policy_free(struct policy *policy)
{
    for (size_t i = 0; i < policy->count; i++)
        glob_free(&policy->overrides[i].glob);
    free(policy->overrides);
}

uint32_t class_of_size(uint64_t size)
{
    return size < 1 * MB    ? STORM_CLASS_UNDER_1MB
           : size < 2 * MB  ? STORM_CLASS_UNDER_2MB
           : size < 5 * MB  ? STORM_CLASS_UNDER_5MB
           : size < 10 * MB ? STORM_CLASS_UNDER_10MB
                            : STORM_CLASS_OTHER;
}

const struct override *policy_find(const struct policy *policy,
                                   const char *path)
{
    for (size_t i = 0; i < policy->count; i++)
        if (glob_covers(&policy->overrides[i].glob, path))
            return &policy->overrides[i];
    return NULL;
}

bool policy_tells_apart(const struct policy *policy, const char *directory,
                        const char *other)
{
    for (size_t i = 0; i < policy->count; i++)
        if (glob_tells_apart(&policy->overrides[i].glob, directory, other))
            return true;
    return false;
}
