#include "catalogue.h"

#include <time.h>

#define NAME_CHARACTERS                                                        \
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._:-"

enum {
    AT_KIND = 0,
    AT_HEIGHT = 1,
    AT_PARENT = 2,
    AT_ORIGIN = 4,
    AT_SERIAL = 8,
    AT_TIME = 16,
    AT_SIZE = 24,
    AT_ROOT = 32,
    AT_GENERATION = 48,
    AT_RESTORED = 56,
    AT_NAME = 64,
};

void catalogue_extend(struct catalogue *catalogue, unsigned page_count)
{
    struct version *versions =
        zeroed(page_count * PAGE_VERSIONS * sizeof *versions);

    if (catalogue->versions)
        memcpy(versions, catalogue->versions,
               catalogue_size(catalogue) * sizeof *versions);
    free(catalogue->versions);
    catalogue->versions = versions;
    catalogue->page_count = page_count;
}

void catalogue_copy(struct catalogue *copy, const struct catalogue *catalogue)
{
    *copy = *catalogue;
    copy->versions = duplicate(catalogue->versions, catalogue_size(catalogue) *
                                                        sizeof *copy->versions);
}

void catalogue_clear(struct catalogue *catalogue)
{
    free(catalogue->versions);
    *catalogue = (struct catalogue){0};
}

/* ---- Versions ---- */

bool is_version_name(const char *name)
{
    size_t length = strnlen(name, STORE_NAME_SIZE);

    return length && length < STORE_NAME_SIZE &&
           strspn(name, NAME_CHARACTERS) == length;
}

unsigned catalogue_count(const struct catalogue *catalogue)
{
    unsigned count = 0;

    for (unsigned i = 0; i < catalogue_size(catalogue); i++)
        count += catalogue->versions[i].kind != VERSION_NONE;
    return count;
}

unsigned catalogue_find(const struct catalogue *catalogue, const char *name)
{
    for (unsigned i = 0; *name && i < catalogue_size(catalogue); i++)
        if (!strcmp(catalogue->versions[i].name, name))
            return i;
    return NO_VERSION;
}

unsigned catalogue_add(struct catalogue *catalogue, const char *name,
                       uint64_t size)
{
    unsigned number = 0;

    while (number < catalogue_size(catalogue) &&
           catalogue->versions[number].kind != VERSION_NONE)
        number++;
    if (number == STORE_MAX_VERSIONS)
        return NO_VERSION;
    if (number == catalogue_size(catalogue))
        catalogue_extend(catalogue, catalogue->page_count + 1);

    struct version *version = &catalogue->versions[number];
    *version = (struct version){
        .tree.height = 1,
        .serial = ++catalogue->last_serial,
        .time = time(NULL),
        .size = size,
        .kind = VERSION_VOLUME,
        .parent = NO_VERSION,
        .origin = NO_VERSION,
    };
    strcpy(version->name, name);
    return number;
}

void catalogue_remove(struct catalogue *catalogue, unsigned number)
{
    unsigned parent = catalogue->versions[number].parent;

    catalogue->versions[number] = (struct version){0};
    for (unsigned i = 0; i < catalogue_size(catalogue); i++) {
        struct version *version = &catalogue->versions[i];

        if (version->parent == number)
            version->parent = parent;
        if (version->origin == number)
            version->origin = NO_VERSION;
    }
}

/* ---- Pages ---- */

bool catalogue_same_page(const struct catalogue *a, const struct catalogue *b,
                         unsigned page)
{
    return page < b->page_count && !memcmp(a->versions + page * PAGE_VERSIONS,
                                           b->versions + page * PAGE_VERSIONS,
                                           PAGE_VERSIONS * sizeof *a->versions);
}

size_t catalogue_encode_page(const struct catalogue *catalogue, unsigned page,
                             uint8_t *bytes)
{
    const struct version *version = catalogue->versions + page * PAGE_VERSIONS;
    size_t length = 0;

    memset(bytes, 0, PAGE_BYTES);
    for (size_t i = 0; i < PAGE_VERSIONS; i++, version++) {
        uint8_t *at = bytes + i * VERSION_SIZE;

        if (version->kind == VERSION_NONE)
            continue;
        at[AT_KIND] = version->kind;
        at[AT_HEIGHT] = version->tree.height;
        put_le16(at + AT_PARENT, version->parent);
        put_le16(at + AT_ORIGIN, version->origin);
        put_le64(at + AT_SERIAL, version->serial);
        put_le64(at + AT_TIME, version->time);
        put_le64(at + AT_SIZE, version->size);
        put_pointer(at + AT_ROOT, version->tree.root);
        put_le64(at + AT_GENERATION, version->generation);
        put_le64(at + AT_RESTORED, version->restored);
        memcpy(at + AT_NAME, version->name, STORE_NAME_SIZE);
        length = (i + 1) * VERSION_SIZE;
    }
    return length;
}

static bool decode_version(const uint8_t *at, bool is_named,
                           const struct pool *pool, struct version *version)
{
    const char *name = (const char *)at + AT_NAME;

    if (at[AT_KIND] == VERSION_NONE)
        return true;
    *version = (struct version){
        .tree = {get_pointer(at + AT_ROOT), at[AT_HEIGHT]},
        .serial = le64(at + AT_SERIAL),
        .time = le64(at + AT_TIME),
        .size = le64(at + AT_SIZE),
        .generation = le64(at + AT_GENERATION),
        .restored = le64(at + AT_RESTORED),
        .kind = at[AT_KIND],
        .parent = le16(at + AT_PARENT),
        .origin = le16(at + AT_ORIGIN),
    };
    if (is_named ? !is_version_name(name) : *name)
        return false;
    strcpy(version->name, name);
    return version->kind <= VERSION_SNAPSHOT && version->tree.height >= 1 &&
           version->tree.height <= MAX_HEIGHT &&
           is_valid_pointer(pool, version->tree.root) && version->size &&
           version->size <= STORE_MAX_SIZE &&
           version->size % pool_shape(pool)->block_size == 0;
}

bool catalogue_decode_page(struct catalogue *catalogue, unsigned page,
                           const uint8_t *bytes, size_t length,
                           const struct pool *pool)
{
    struct version versions[PAGE_VERSIONS] = {0};
    unsigned first = page * PAGE_VERSIONS;

    if (length > PAGE_BYTES || length % VERSION_SIZE)
        return false;
    for (size_t i = 0; i < length / VERSION_SIZE; i++)
        if (!decode_version(bytes + i * VERSION_SIZE,
                            first + i != HIDDEN_VOLUME, pool, &versions[i]))
            return false;
    if (page == 0 && (versions[FIRST_VOLUME].kind != VERSION_VOLUME ||
                      versions[HIDDEN_VOLUME].kind != VERSION_VOLUME))
        return false;
    memcpy(catalogue->versions + first, versions, sizeof versions);
    return true;
}
