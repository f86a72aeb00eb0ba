#include "core/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

/* A plugin stays loaded for the life of the process. */
static int load_plugin(struct storm_service *service, const char *path,
                       struct storm_error *error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct storm_service *found =
        library ? dlsym(library, "storm_plugin") : NULL;

    if (!found)
        return storm_fail(error, EINVAL, "cannot load the plugin: %s",
                          dlerror());
    if (found->abi_major != STORM_ABI_MAJOR)
        return storm_fail(error, EINVAL,
                          "%s is built for interface %u; this relay has %u",
                          path, found->abi_major, STORM_ABI_MAJOR);
    if (found->size > sizeof *service)
        return storm_fail(error, EINVAL, "%s is built for a newer relay", path);
    *service = (struct storm_service){0};
    memcpy(service, found, found->size);
    if (!service->name || !service->create || !service->submit ||
        !service->destroy || ~service->ops & STORM_BASIC_OPS)
        return storm_fail(error, EINVAL,
                          "%s lacks a name, create, submit, destroy, or one "
                          "of read, write and flush",
                          path);
    return 0;
}

int service_load(struct storm_service *service, const char *name,
                 const struct storm_service *const *builtins,
                 struct storm_error *error)
{
    if (strchr(name, '/'))
        return load_plugin(service, name, error);

    storm_fail(error, EINVAL, "unknown service \"%s\"; choose", name);
    for (; *builtins; builtins++) {
        if (!strcmp((*builtins)->name, name)) {
            *service = **builtins;
            return 0;
        }
        storm_fail(error, EINVAL, "%s %s,", error->message, (*builtins)->name);
    }
    return storm_fail(error, EINVAL, "%s or a plugin's path, with a slash",
                      error->message);
}
