#include "core/loader.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/blame.h"
#include "core/declaration.h"
#include "core/error.h"
#include "core/util.h"

/* The sizes in the first header. A service's size tells which header it was
 * built on, and so how far apart its options lie. */
#define FIRST_SERVICE_SIZE offsetof(struct storm_service, description)
#define FIRST_OPTION_SIZE offsetof(struct storm_option, description)
#define SECOND_SERVICE_SIZE offsetof(struct storm_service, assemble)
#define SIZE_BEFORE_CLASSES offsetof(struct storm_service, wants_classes)

static bool is_first(const struct storm_service *service)
{
    return service->size == FIRST_SERVICE_SIZE;
}

bool service_is_plugin(const char *name)
{
    return strchr(name, '/');
}

bool service_can_be_passive(const struct storm_service *service)
{
    return service->pass && !service->assemble &&
           !(service->traits & STORM_KEEPS_FORMAT);
}

bool service_owns_data(const struct storm_service *service)
{
    return service->traits & STORM_KEEPS_FORMAT ||
           (service->traits & STORM_TRANSFORMS && !is_first(service));
}

bool service_keeps_places(const struct storm_service *service)
{
    if (service->assemble)
        return false;
    if (!service->submit)
        return true;
    return !(service->traits & STORM_KEEPS_FORMAT) &&
           (service->pass || !(service->traits & STORM_TRANSFORMS));
}

bool service_follows_growth(const struct storm_service *service)
{
    return !is_first(service) && !service->open && !service->assemble &&
           !service->start;
}

static int copy_options(struct storm_service *service, const void *declared,
                        struct storm_error *error)
{
    size_t size =
        is_first(service) ? FIRST_OPTION_SIZE : sizeof(struct storm_option);
    struct storm_option *options =
        allocate_zeroed((DECLARATION_MAX_OPTIONS + 1) * sizeof *options);

    service->options = options;
    for (size_t i = 0; declared; i++) {
        memcpy(&options[i], (const char *)declared + i * size, size);
        if (!options[i].name)
            break;
        if (i == DECLARATION_MAX_OPTIONS)
            return storm_fail(error, EINVAL, "it declares more than %d options",
                              DECLARATION_MAX_OPTIONS);
    }
    return 0;
}

static int adopt(struct storm_service *service,
                 const struct storm_service *declared,
                 struct storm_error *error)
{
    memcpy(service, declared, declared->size);
    if (copy_options(service, declared->options, error) < 0)
        return -error->code;
    if (!service->name || !(service->submit || service->pass))
        return storm_fail(error, EINVAL,
                          "a service needs a name, and submit or pass");
    if (!service->open_version != !service->close_version)
        return storm_fail(error, EINVAL,
                          "open_version and close_version go together");
    if (service->ops & STORM_BASIC_OPS && ~service->ops & STORM_BASIC_OPS)
        return storm_fail(error, EINVAL,
                          "its ops leave out read, write or flush, which every "
                          "service gets");

    /* A discard has no bytes, so it hides nothing from pass. */
    if (!service->ops && !service->submit)
        service->ops = STORM_OP_BIT(STORM_DISCARD);
    service->ops |= STORM_BASIC_OPS;
    /* It may have set every bit, and would take this for a write. */
    if (service->size <= SIZE_BEFORE_CLASSES)
        service->ops &= ~STORM_OP_BIT(STORM_CLASSIFY);
    if (service->format)
        service->traits |= STORM_KEEPS_FORMAT;
    if (is_first(service)) /* It had no way to say that it does not. */
        service->traits |= STORM_TRANSFORMS;
    return is_first(service) ? 0 : declaration_check(service, error);
}

static int check_version(const struct storm_service *declared,
                         struct storm_error *error)
{
    if (!declared->abi_major ||
        (declared->size < SECOND_SERVICE_SIZE &&
         declared->abi_major == STORM_ABI_MAJOR && !is_first(declared)))
        return storm_fail(error, EINVAL,
                          "its abi_major or size is not set; begin it with "
                          "STORM_ABI");
    if (declared->abi_major != STORM_ABI_MAJOR)
        return storm_fail(error, EINVAL,
                          "it is built for interface %u; this relay has %u",
                          declared->abi_major, STORM_ABI_MAJOR);
    if (declared->size > sizeof *declared)
        return storm_fail(error, EINVAL, "it is built for a newer relay");
    return 0;
}

static int refuse_library(const char *reason, struct storm_error *error)
{
    const char *symbol = strstr(reason, "undefined symbol: storm_");

    if (symbol)
        return storm_fail(error, EINVAL,
                          "it is built for a newer relay; this one has no %s",
                          strstr(symbol, "storm_"));
    return storm_fail(error, EINVAL, "cannot load the plugin: %s", reason);
}

/* Keys and events find a service by its name. The list cannot grow with the
 * built-in services: a plugin that once loaded must go on loading. */
static int check_name_is_free(const char *name, struct storm_error *error)
{
    if (list_index("relay|encrypt", '|', name) >= 0)
        return storm_fail(error, EINVAL, "the name %s is taken", name);
    return 0;
}

static void send_output_to_log(void)
{
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setlinebuf(stdout);
    setlinebuf(stderr);
}

/* A plugin stays loaded for the life of the process. */
static int load_plugin(struct storm_service *service, const char *path,
                       struct storm_error *error)
{
    BLAME(path); /* Its constructors run, and its pointers are followed. */

    send_output_to_log();

    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return refuse_library(dlerror(), error);

    const struct storm_service *declared = dlsym(library, "storm_plugin");
    if (!declared)
        return storm_fail(error, EINVAL,
                          "it is not a plugin: it defines no storm_plugin");
    if (check_version(declared, error) < 0 ||
        adopt(service, declared, error) < 0)
        return -error->code;
    blame_add_plugin(service->name, declared);
    return check_name_is_free(service->name, error);
}

int service_load(struct storm_service *service, const char *name,
                 const struct storm_service *const *builtins,
                 struct storm_error *error)
{
    *service = (struct storm_service){0};
    if (service_is_plugin(name)) {
        if (load_plugin(service, name, error) == 0)
            return 0;
        return strstr(error->message, name) ? -error->code
                                            : fail_about(error, name);
    }

    storm_fail(error, EINVAL, "unknown service \"%s\"; choose", name);
    for (; *builtins; builtins++) {
        if (!strcmp((*builtins)->name, name))
            return adopt(service, *builtins, error);
        storm_fail(error, EINVAL, "%s %s,", error->message, (*builtins)->name);
    }
    return storm_fail(error, EINVAL, "%s or a plugin's path, with a slash",
                      error->message);
}

void service_free(struct storm_service *service)
{
    free((void *)service->options);
}
