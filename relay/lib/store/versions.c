#include "versions.h"

#include <inttypes.h>

int version_check_name(const char *name, struct storm_error *error)
{
    if (is_version_name(name))
        return 0;
    return storm_fail(error, EINVAL,
                      "a version's name has 1 to %u letters, digits or any of "
                      "\"._:-\"",
                      STORE_NAME_SIZE - 1);
}

int version_find(const struct store *store, const char *name,
                 enum version_kind kind, unsigned *number,
                 struct storm_error *error)
{
    int err = version_check_name(name, error);

    if (err < 0)
        return err;
    *number = catalogue_find(&store->catalogue, name);
    if (*number == NO_VERSION && store->catalogue.unread_pages)
        return storm_fail(error, EIO,
                          "there is no '%s' in the part of the list of "
                          "versions that can be read",
                          name);
    if (*number == NO_VERSION)
        return storm_fail(error, ENOENT, "the store has no version '%s'", name);
    if (kind != ANY_KIND && version_at(store, *number)->kind != kind)
        return storm_fail(error, EINVAL, "'%s' is not a %s", name,
                          kind == VERSION_VOLUME ? "volume" : "snapshot");
    return 0;
}

int version_check_size(uint64_t size, uint32_t block_size,
                       struct storm_error *error)
{
    if (size && size <= STORE_MAX_SIZE && size % block_size == 0)
        return 0;
    return storm_fail(error, EINVAL,
                      "a volume's size is a multiple of %u bytes and at most "
                      "4 PiB, not %" PRIu64,
                      block_size, size);
}

/* ---- Attaching ---- */

bool version_is_attached(const struct store *store, unsigned number)
{
    const struct store_volume *volume;

    LIST_FOREACH(volume, &store->attached, link)
        if (volume->number == number)
            return true;
    return false;
}

int store_attach(struct store *store, const char *name,
                 struct store_volume **volume, struct storm_error *error)
{
    unsigned number = HIDDEN_VOLUME;
    int err = store_check_open(store, error);

    if (!err && name)
        err = version_find(store, name, ANY_KIND, &number, error);
    if (err < 0)
        return err;
    if (number == store->leaving)
        return storm_fail(error, ENOENT, "'%s' is being deleted", name);
    *volume = NEW(struct store_volume);
    (*volume)->store = store;
    (*volume)->number = number;
    LIST_INSERT_HEAD(&store->attached, *volume, link);
    return 0;
}

void store_detach(struct store_volume *volume)
{
    LIST_REMOVE(volume, link);
    free(volume);
}

struct storm_geometry store_geometry(const struct store_volume *volume)
{
    const struct store *store = volume->store;
    const struct version *version = version_at(store, volume->number);
    bool is_writable = store->is_writer && version->kind == VERSION_VOLUME;

    return (struct storm_geometry){
        .size = version->size,
        .block_size = store->shape->sector_size,
        .flags = is_writable ? STORM_CAN_DISCARD : STORM_READ_ONLY,
    };
}

/* ---- Listing ---- */

static const char *name_at(const struct store *store, unsigned number)
{
    return number < catalogue_size(&store->catalogue)
               ? version_at(store, number)->name
               : "";
}

bool store_next_version(const struct store *store, size_t *cursor,
                        struct store_version *listed)
{
    while (*cursor < catalogue_size(&store->catalogue)) {
        unsigned number = (*cursor)++;
        const struct version *version = version_at(store, number);

        if (!*version->name)
            continue;
        *listed = (struct store_version){
            .is_snapshot = version->kind == VERSION_SNAPSHOT,
            .is_attached = version_is_attached(store, number),
            .serial = version->serial,
            .time = version->time,
            .size = version->size,
            .generation = version->generation,
        };
        strcpy(listed->name, version->name);
        strcpy(listed->parent, name_at(store, version->parent));
        strcpy(listed->origin, name_at(store, version->origin));
        return true;
    }
    return false;
}

bool store_find_version(const struct store *store, const char *name,
                        struct store_version *version)
{
    size_t cursor = catalogue_find(&store->catalogue, name);

    return store_next_version(store, &cursor, version);
}
