#include "scsi/registry.h"

#include <fcntl.h>
#include <jansson.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/bytes.h"
#include "core/error.h"

#define FILE_VERSION 1
#define FILE_SIZE_MAX (256 * KIB)

struct registration *registry_find(struct registry *registry,
                                   const struct port *port)
{
    for (size_t i = 0; i < registry->count; i++) {
        struct registration *entry = &registry->entries[i];

        if (!strcmp(entry->port.name, port->name) &&
            !strcmp(entry->port.account, port->account))
            return entry;
    }
    return NULL;
}

struct registration *registry_sole_holder(struct registry *registry)
{
    for (size_t i = 0; i < registry->count; i++)
        if (registry->entries[i].is_sole_holder)
            return &registry->entries[i];
    return NULL;
}

/* ---- Saving. Names are kept in hex, since they need not be UTF-8. ---- */

static json_t *encode_bytes(const void *bytes, size_t length)
{
    char text[2 * PORT_TEXT_SIZE];

    storm_hex_encode(text, bytes, length);
    return json_string(text);
}

static json_t *encode_entry(const struct registration *entry)
{
    const struct port *port = &entry->port;
    uint8_t key[8];

    put64(key, entry->key);
    return json_pack("{so so so sb}", "key", encode_bytes(key, sizeof key),
                     "port", encode_bytes(port->name, strlen(port->name)),
                     "account",
                     encode_bytes(port->account, strlen(port->account)),
                     "holder", entry->is_sole_holder);
}

static json_t *encode(const struct registry *registry, const char *serial)
{
    json_t *entries = json_array();

    for (size_t i = 0; i < registry->count; i++)
        json_array_append_new(entries,
                              must(encode_entry(&registry->entries[i])));
    return must(json_pack(
        "{si ss sI si sb so}", "version", FILE_VERSION, "serial", serial,
        "generation", (json_int_t)registry->generation, "type", registry->type,
        "persists", registry->persists, "registrations", entries));
}

/* Makes a file durable, having written the text to it if there is one. */
static bool sync_file(const char *path, int flags, const char *text)
{
    int fd = open(path, flags | O_CLOEXEC, 0600);

    if (fd < 0)
        return false;
    bool ok = (!text || dprintf(fd, "%s\n", text) >= 0) && fsync(fd) == 0;
    close(fd);
    return ok;
}

int registry_save(const struct registry *registry, const char *path,
                  const char *serial, struct storm_error *error)
{
    json_t *root = encode(registry, serial);
    char *text = must(json_dumps(root, 0));
    char *draft = storm_allocate(strlen(path) + sizeof ".new");
    int err = 0;

    strcat(strcpy(draft, path), ".new");
    if (!sync_file(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, text) ||
        rename(draft, path) < 0 || !sync_file(dirname(draft), O_RDONLY, NULL))
        err = fail_errno(error, "cannot write %s", path);
    free(draft);
    free(text);
    json_decref(root);
    return err;
}

/* ---- Loading ---- */

static bool decode_name(char name[PORT_TEXT_SIZE], const char *hex)
{
    return storm_hex_decode((uint8_t *)name, PORT_TEXT_SIZE - 1, hex) >= 0;
}

static bool decode_entry(struct registration *entry, json_t *object)
{
    const char *key, *name, *account;
    uint8_t bytes[8];
    int holder;

    if (json_unpack(object, "{ss ss ss sb}", "key", &key, "port", &name,
                    "account", &account, "holder", &holder) < 0 ||
        storm_hex_decode(bytes, sizeof bytes, key) != sizeof bytes)
        return false;
    *entry = (struct registration){
        .key = get64(bytes), .is_sole_holder = holder, .is_restored = true};
    return entry->key && decode_name(entry->port.name, name) &&
           decode_name(entry->port.account, account);
}

static bool decode_entries(struct registry *registry, json_t *entries)
{
    size_t i, holders = 0;
    json_t *object;

    if (!json_is_array(entries) || json_array_size(entries) > REGISTRY_MAX)
        return false;
    json_array_foreach(entries, i, object) {
        struct registration *entry = &registry->entries[i];

        if (!decode_entry(entry, object) ||
            registry_find(registry, &entry->port))
            return false;
        registry->count++;
        holders += entry->is_sole_holder;
    }
    if (registry->type == NOT_RESERVED)
        return holders == 0;
    return type_is_valid(registry->type) && registry->count > 0 &&
           holders == !type_is_held_by_all(registry->type);
}

static int decode(struct registry *registry, json_t *root, const char *serial,
                  struct storm_error *error)
{
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    json_int_t generation;
    const char *owner;
    json_t *entries;
    int type, persists;

    if (version > FILE_VERSION)
        return storm_fail(error, EINVAL,
                          "it has version %lld, and this relay knows only %d",
                          version, FILE_VERSION);
    if (version != FILE_VERSION ||
        json_unpack(root, "{ss sI si sb so}", "serial", &owner, "generation",
                    &generation, "type", &type, "persists", &persists,
                    "registrations", &entries) < 0)
        return storm_fail(error, EINVAL, "it is not a reservations file");
    if (strcmp(owner, serial))
        return storm_fail(error, EINVAL,
                          "it has the reservations of the disk %s, not of %s",
                          owner, serial);
    registry->generation = generation;
    registry->type = type;
    registry->persists = persists;
    if (!decode_entries(registry, entries))
        return storm_fail(error, EINVAL, "its registrations are damaged");
    return 0;
}

int registry_load(struct registry *registry, const char *path,
                  const char *serial, struct storm_error *error)
{
    size_t length;
    char *data;
    int err = 0;

    if (access(path, F_OK) < 0 && errno == ENOENT)
        return registry_save(registry, path, serial, error);
    if (storm_read_file(path, FILE_SIZE_MAX, &data, &length, error) < 0)
        return -error->code;

    char *text = storm_trim_text(data, &length);
    json_t *root = json_loadb(text, length, 0, NULL);
    if (length > 0 && decode(registry, root, serial, error) < 0)
        err = fail_about(error, path);
    json_decref(root);
    free(data);
    return err;
}
