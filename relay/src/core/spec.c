#include "core/spec.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"

/* Like strsep at a comma, but ",," stands for a comma within the field. */
static char *next_field(char **rest)
{
    char *field = *rest, *from = field, *to = field;

    while (*from && (*from != ',' || from[1] == ',')) {
        *to++ = *from;
        from += *from == ',' ? 2 : 1;
    }
    *rest = *from ? from + 1 : NULL;
    *to = '\0';
    return field;
}

static void add(struct spec *spec, struct setting setting)
{
    spec->settings = must(
        reallocarray(spec->settings, spec->count + 1, sizeof *spec->settings));
    spec->settings[spec->count++] = setting;
}

int spec_parse(struct spec *spec, const char *text, struct storm_error *error)
{
    char *rest = must(strdup(text));

    *spec = (struct spec){.name = next_field(&rest)};
    if (!*spec->name)
        return storm_fail(error, EINVAL, "a service needs a name");
    while (rest) {
        char *value = next_field(&rest);
        char *key = strsep(&value, "=");

        /* The text is not quoted: it may be the tail of a secret. */
        if (!*key || !value)
            return storm_fail(error, EINVAL,
                              "%s: option %zu is not KEY=VALUE (write a comma "
                              "in a value as \",,\")",
                              spec->name, spec->count + 1);
        if (spec->count == SPEC_MAX_SETTINGS)
            return storm_fail(error, EINVAL, "%s: more than %d options",
                              spec->name, SPEC_MAX_SETTINGS);
        add(spec, (struct setting){key, value});
    }
    return 0;
}

void spec_default(struct spec *spec, const char *key, const char *value)
{
    if (!spec_value(spec, NULL, key, 0))
        add(spec, (struct setting){key, value});
}

void spec_free(struct spec *spec)
{
    free(spec->name);
    free(spec->settings);
}

static const struct storm_option *find(const struct storm_option *options,
                                       const char *key)
{
    for (; options && options->name; options++)
        if (!strcmp(options->name, key))
            return options;
    return NULL;
}

const char *spec_value(const struct spec *spec,
                       const struct storm_option *options, const char *key,
                       size_t index)
{
    const struct storm_option *option = find(options, key);
    size_t seen = 0;

    for (size_t i = 0; i < spec->count; i++)
        if (!strcmp(spec->settings[i].key, key) && seen++ == index)
            return spec->settings[i].value;
    return option && index == 0 ? option->fallback : NULL;
}

static int refuse_unknown(const char *key, const struct storm_option *options,
                          struct storm_error *error)
{
    const char *lead = "; it takes ";

    storm_fail(error, EINVAL, "unknown option \"%s\"", key);
    for (; options && options->name; options++, lead = ", ")
        storm_fail(error, EINVAL, "%s%s%s", error->message, lead,
                   options->name);
    return -EINVAL;
}

int spec_check(const struct spec *spec, const struct storm_option *options,
               struct storm_error *error)
{
    for (size_t i = 0; i < spec->count; i++) {
        const char *key = spec->settings[i].key;
        const char *value = spec->settings[i].value;
        const struct storm_option *option = find(options, key);

        if (!option)
            return refuse_unknown(key, options, error);
        if (option->choices && list_index(option->choices, '|', value) < 0)
            return storm_fail(error, EINVAL, "%s must be %s, not \"%s\"", key,
                              option->choices, value);
        if (!(option->flags & STORM_REPEATABLE) &&
            spec_value(spec, options, key, 1))
            return storm_fail(error, EINVAL, "%s is given more than once", key);
    }
    for (const struct storm_option *at = options; at && at->name; at++)
        if (at->flags & STORM_REQUIRED &&
            !spec_value(spec, options, at->name, 0))
            return storm_fail(error, EINVAL, "the option %s is required",
                              at->name);
    return 0;
}
