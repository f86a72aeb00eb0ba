#include "naming.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

int leg_name_check(const char *name, struct storm_error *error)
{
    if (!*name || strlen(name) >= LEG_NAME_SIZE)
        return storm_fail(error, EINVAL,
                          "a name must have 1 to %d bytes; a URL stands for "
                          "one unless #NAME follows it",
                          LEG_NAME_SIZE - 1);
    for (const char *at = name; *at; at++)
        if (iscntrl((unsigned char)*at) || *at == ',')
            return storm_fail(error, EINVAL,
                              "a name cannot have a comma or a control "
                              "character");
    return 0;
}

/* A user's name, which comes before the path, may have a #. */
int named_leg_add(struct storm_stage *stage, const char *text,
                  const char **name, struct storm_disk **leg,
                  struct storm_error *error)
{
    const char *host = strstr(text, "://");
    const char *path = host ? strchr(host + 3, '/') : NULL;
    const char *mark = path ? strchr(path, '#') : NULL;
    size_t length = mark ? (size_t)(mark - text) : strlen(text);
    char *url = memcpy(storm_allocate(length + 1), text, length);

    url[length] = '\0';
    int err = storm_stage_add_leg(stage, url, leg, error);
    free(url);
    if (err < 0)
        return err;
    *name = mark ? mark + 1 : storm_leg_state(*leg)->url;
    return leg_name_check(*name, error);
}

int named_legs_differ(const char *name, const struct storm_disk *leg,
                      const char *other_name, const struct storm_disk *other,
                      struct storm_error *error)
{
    const char *url = storm_leg_state(leg)->url;

    if (!strcmp(url, storm_leg_state(other)->url))
        return storm_fail(error, EINVAL, "%s is given twice", url);
    if (!strcmp(name, other_name))
        return storm_fail(error, EINVAL, "two members are named %s", name);
    return 0;
}
