/* The keys and the persistent reservation of a disk, and their file. */
#pragma once

#include "core/util.h"

#define REGISTRY_MAX 64
#define PORT_TEXT_SIZE 256

/* Anyone can claim any name, so the account is part of a port's identity. */
struct port {
    char name[PORT_TEXT_SIZE]; /* "IQN,i,0xISID", in lower case. */
    char account[PORT_TEXT_SIZE];
};

enum reservation_type {
    NOT_RESERVED = 0,
    WRITE_EXCLUSIVE = 1,
    EXCLUSIVE_ACCESS = 3,
    WRITE_EXCLUSIVE_REGISTRANTS_ONLY = 5,
    EXCLUSIVE_ACCESS_REGISTRANTS_ONLY = 6,
    WRITE_EXCLUSIVE_ALL_REGISTRANTS = 7,
    EXCLUSIVE_ACCESS_ALL_REGISTRANTS = 8,
};

struct registration {
    uint64_t key;
    struct port port;
    bool is_sole_holder;
    bool is_restored; /* From the file, and the port has not been back since. */
};

/* A zeroed struct has no keys. */
struct registry {
    uint32_t generation;
    enum reservation_type type;
    bool persists; /* The last registration asked to outlast a power loss. */
    size_t count;
    struct registration entries[REGISTRY_MAX];
};

static inline bool type_is_valid(unsigned type)
{
    return type == WRITE_EXCLUSIVE || type == EXCLUSIVE_ACCESS ||
           (type >= WRITE_EXCLUSIVE_REGISTRANTS_ONLY &&
            type <= EXCLUSIVE_ACCESS_ALL_REGISTRANTS);
}

static inline bool type_admits_readers(enum reservation_type type)
{
    return type == WRITE_EXCLUSIVE ||
           type == WRITE_EXCLUSIVE_REGISTRANTS_ONLY ||
           type == WRITE_EXCLUSIVE_ALL_REGISTRANTS;
}

static inline bool type_admits_registrants(enum reservation_type type)
{
    return type >= WRITE_EXCLUSIVE_REGISTRANTS_ONLY;
}

static inline bool type_is_held_by_all(enum reservation_type type)
{
    return type >= WRITE_EXCLUSIVE_ALL_REGISTRANTS;
}

static inline bool registry_is_held_by(const struct registry *registry,
                                       const struct registration *entry)
{
    return entry->is_sole_holder || type_is_held_by_all(registry->type);
}

/* Both return NULL if there is none. */
struct registration *registry_find(struct registry *registry,
                                   const struct port *port);
struct registration *registry_sole_holder(struct registry *registry);

/* Both block. A file belongs to the disk with that serial number. Loading
 * creates one that is missing. Saving replaces it whole, or not at all. */
int registry_load(struct registry *registry, const char *path,
                  const char *serial, struct storm_error *error);
int registry_save(const struct registry *registry, const char *path,
                  const char *serial, struct storm_error *error);
