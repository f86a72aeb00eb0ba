/* The types of access, as rule files and events name them. */
#pragma once

enum type {
    TYPE_READ,
    TYPE_WRITE,
    TYPE_CREATE,
    TYPE_DELETE,
    TYPE_RENAME,
    TYPE_TRUNCATE,
    TYPE_ATTR,
    TYPE_COUNT,
};

#define TYPE_BIT(type) (1u << (type))
#define ALL_TYPES (TYPE_BIT(TYPE_COUNT) - 1)

static inline const char *type_name(enum type type)
{
    static const char *const names[TYPE_COUNT] = {
        "read", "write", "create", "delete", "rename", "truncate", "attr"};

    return names[type];
}
