/* The versions that are open besides the one that is served. */
#include <inttypes.h>
#include <stdio.h>

#include "parts.h"

struct opened_version {
    struct store_volume *volume;
    struct storm_disk *disk;
    LIST_ENTRY(opened_version) link;
};

int steward_find(const struct steward *steward, const char *name,
                 struct store_version *version, struct storm_error *error)
{
    struct store_volume *volume;

    if (store_attach(steward->store, name, &volume, error) < 0)
        return -error->code;
    store_detach(volume);
    store_find_version(steward->store, name, version);
    return 0;
}

/* Serials are never given twice, so a new version of an old name is another. */
void steward_label(const struct store_version *version,
                   char label[STORM_LABEL_SIZE])
{
    if (version->generation || strcmp(version->name, STORE_FIRST_VOLUME))
        snprintf(label, STORM_LABEL_SIZE, "%" PRIu64 ".%" PRIu64,
                 version->serial, version->generation);
    else
        *label = '\0';
}

static void submit(void *volume, struct storm_io *io)
{
    store_submit(volume, io, NULL, NULL);
}

int steward_open_version(void *self, const char *name, struct storm_disk **disk,
                         struct storm_error *error)
{
    struct steward *steward = self;
    struct store_volume *volume;
    struct store_version version;
    char label[STORM_LABEL_SIZE];

    /* That would be a way around the services above. */
    if (!strcmp(name, steward->version))
        return storm_fail(error, EINVAL, "'%s' is the version that is served",
                          name);
    if (steward->rolling_back && !strcmp(name, steward->rolling_back))
        return storm_fail(error, EAGAIN, "'%s' is being rolled back", name);
    if (store_attach(steward->store, name, &volume, error) < 0)
        return -error->code;
    store_find_version(steward->store, name, &version);
    steward_label(&version, label);

    struct storm_geometry geometry = store_geometry(volume);
    struct opened_version *opened = NEW(struct opened_version);

    opened->volume = volume;
    opened->disk = *disk =
        storm_disk_new(steward->stage, &geometry, label, submit, volume);
    LIST_INSERT_HEAD(&steward->opened, opened, link);
    return 0;
}

void steward_close_version(void *self, struct storm_disk *disk)
{
    struct opened_version *opened =
        LIST_FIRST(&((struct steward *)self)->opened);

    while (opened->disk != disk)
        opened = LIST_NEXT(opened, link);
    LIST_REMOVE(opened, link);
    storm_disk_free(disk);
    store_detach(opened->volume);
    free(opened);
}

void steward_follow_growth(struct steward *steward)
{
    struct opened_version *opened;

    LIST_FOREACH(opened, &steward->opened, link)
        storm_disk_grow(opened->disk, store_geometry(opened->volume).size);
}
