#include "core/describe.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/declaration.h"
#include "core/error.h"
#include "core/loader.h"
#include "core/util.h"

#define DESCRIPTION_VERSION 1

static json_t *describe_choices(const char *choices)
{
    json_t *list = choices ? json_array() : json_null();

    while (choices) {
        const char *end = strchrnul(choices, '|');

        json_array_append_new(list, json_stringn(choices, end - choices));
        choices = *end ? end + 1 : NULL;
    }
    return list;
}

static json_t *describe_option(const struct storm_option *option)
{
    return must(json_pack(
        "{ss ss so ss? sb sb}", "name", option->name, "description",
        option->description ?: "", "choices", describe_choices(option->choices),
        "default", option->fallback, "required", option->flags & STORM_REQUIRED,
        "repeatable", option->flags & STORM_REPEATABLE));
}

static json_t *describe_service(const struct storm_service *service)
{
    json_t *options = json_array();

    for (const struct storm_option *at = service->options; at->name; at++)
        json_array_append_new(options, describe_option(at));
    return must(json_pack(
        "{si ss ss so sb sb sb sb sb}", "version", DESCRIPTION_VERSION, "name",
        service->name, "description", service->description ?: "", "options",
        options, "formats", !!(service->traits & STORM_KEEPS_FORMAT),
        "transforms", !!(service->traits & STORM_TRANSFORMS), "passive",
        service_can_be_passive(service), "needs_plaintext",
        !!(service->traits & STORM_NEEDS_PLAINTEXT), "uses_classes",
        !!(service->traits & STORM_USES_CLASSES)));
}

static int print(int output, const struct storm_service *service,
                 struct storm_error *error)
{
    json_t *description = describe_service(service);
    char *line = must(json_dumps(description, JSON_ENSURE_ASCII));
    int err = dprintf(output, "%s\n", line) < 0
                  ? fail_errno(error, "cannot print the description")
                  : 0;

    free(line);
    json_decref(description);
    return err;
}

int describe_plugin(const char *path,
                    const struct storm_service *const *builtins,
                    struct storm_error *error)
{
    /* What the plugin itself prints must not get into the answer. */
    int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    struct storm_service service;
    char *name;

    if (asprintf(&name, "%s%s", strchr(path, '/') ? "" : "./", path) < 0)
        must(NULL);

    int err = service_load(&service, name, builtins, error);
    /* One of the first header loads unchecked, but cannot join a chain so. */
    if (!err && declaration_check(&service, error) < 0)
        err = fail_about(error, name);
    if (!err)
        err = print(output, &service, error);
    service_free(&service);
    free(name);
    close(output);
    return err;
}
