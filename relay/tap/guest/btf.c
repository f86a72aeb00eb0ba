#include "guest/btf.h"

#include <stdlib.h>
#include <string.h>

#include "guest/memory.h"

enum kind {
    INTEGER = 1,
    POINTER = 2,
    ARRAY = 3,
    STRUCT = 4,
    UNION = 5,
    ENUM = 6,
    TYPEDEF = 8,
    VOLATILE = 9,
    CONST = 10,
    PROTOTYPE = 13,
    VARIABLE = 14,
    SECTION = 15,
    DECLARATION_TAG = 17,
    TYPE_TAG = 18,
    WIDE_ENUM = 19,
};

struct type {
    uint32_t name, info;
    uint32_t size; /* Or the type that this one stands for. */
    uint32_t items[];
};

#define TYPE_WORDS 3
/* Far above what a real kernel needs; damaged types may form circles. */
#define MAX_DEPTH 8
#define MAX_STEPS 100000

static enum kind kind_of(const struct type *type)
{
    return type->info >> 24 & 0x1f;
}

static uint32_t item_count(const struct type *type)
{
    return type->info & 0xffff;
}

static uint32_t item_words(const struct type *type)
{
    switch (kind_of(type)) {
    case INTEGER:
    case VARIABLE:
    case DECLARATION_TAG:
        return 1;
    case ARRAY:
        return 3;
    case ENUM:
    case PROTOTYPE:
        return 2 * item_count(type);
    case STRUCT:
    case UNION:
    case SECTION:
    case WIDE_ENUM:
        return 3 * item_count(type);
    default:
        return 0;
    }
}

static bool index_types(struct btf *btf, uint32_t words)
{
    uint32_t at = 0;

    btf->count = 1; /* 0 is void. */
    while (at + TYPE_WORDS <= words) {
        btf->types[btf->count++] = at;
        at += TYPE_WORDS + item_words((struct type *)&btf->words[at]);
    }
    return at == words;
}

bool btf_load(struct btf *btf, uint64_t address)
{
    struct btf_header header;

    if (!kernel_read(address, &header, sizeof header) ||
        memcmp(header.start, BTF_START, sizeof header.start) ||
        header.types_at != 0 || header.names_at != header.types_size)
        return false;
    size_t size = (size_t)header.types_size + header.names_size;
    uint32_t words = header.types_size / 4;
    if (size > BTF_MAX_SIZE || header.names_size == 0)
        return false;

    *btf = (struct btf){
        .words = malloc(size),
        .names_size = header.names_size,
        .types = malloc((words / TYPE_WORDS + 1) * sizeof *btf->types),
    };
    if (btf->words && btf->types &&
        kernel_read(address + sizeof header, btf->words, size)) {
        btf->names = (char *)btf->words + header.names_at;
        if (!btf->names[btf->names_size - 1] && index_types(btf, words))
            return true;
    }
    btf_free(btf);
    return false;
}

void btf_free(struct btf *btf)
{
    free(btf->words);
    free(btf->types);
}

static const char *name_at(const struct btf *btf, uint32_t offset)
{
    return offset < btf->names_size ? btf->names + offset : "?";
}

static const struct type *type_at(const struct btf *btf, uint32_t number)
{
    static const struct type nothing;

    if (number == 0 || number >= btf->count)
        return &nothing;
    return (struct type *)&btf->words[btf->types[number]];
}

/* Looks through typedefs and qualifiers. */
static const struct type *bare_type(const struct btf *btf, uint32_t number)
{
    const struct type *type = type_at(btf, number);

    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        enum kind kind = kind_of(type);
        if (kind != TYPEDEF && kind != VOLATILE && kind != CONST &&
            kind != TYPE_TAG)
            break;
        type = type_at(btf, type->size);
    }
    return type;
}

struct search {
    const struct btf *btf;
    int steps;
    struct btf_member *found;
};

static bool descend(struct search *search, const struct type *type,
                    const char *path, uint32_t offset, int depth)
{
    if (!*path) {
        search->found->offset = offset;
        search->found->size = kind_of(type) == POINTER ? 8 : type->size;
        return true;
    }
    if ((kind_of(type) != STRUCT && kind_of(type) != UNION) ||
        depth == MAX_DEPTH)
        return false;

    size_t length = strcspn(path, ".");
    /* A struct with bit fields keeps their widths in the top byte. */
    uint32_t mask = type->info >> 31 ? 0xffffff : UINT32_MAX;
    for (uint32_t i = 0; i < item_count(type); i++) {
        const uint32_t *item = &type->items[3 * i];
        const char *name = name_at(search->btf, item[0]), *rest = path;

        if (++search->steps > MAX_STEPS)
            return false;
        if (*name) { /* One without a name lends its members to this type. */
            if (strncmp(name, path, length) || name[length])
                continue;
            rest += length + (path[length] == '.');
        }
        if (descend(search, bare_type(search->btf, item[1]), rest,
                    offset + (item[2] & mask) / 8, depth + 1))
            return true;
    }
    return false;
}

bool btf_member(const struct btf *btf, const char *structure, const char *path,
                struct btf_member *member)
{
    struct search search = {.btf = btf, .found = member};

    for (uint32_t number = 1; number < btf->count; number++) {
        const struct type *type = type_at(btf, number);
        if (kind_of(type) == STRUCT &&
            !strcmp(name_at(btf, type->name), structure) &&
            descend(&search, type, path, 0, 0))
            return true;
    }
    return false;
}

bool btf_constant(const struct btf *btf, const char *name, uint32_t *value)
{
    for (uint32_t number = 1; number < btf->count; number++) {
        const struct type *type = type_at(btf, number);
        for (uint32_t i = 0; kind_of(type) == ENUM && i < item_count(type); i++)
            if (!strcmp(name_at(btf, type->items[2 * i]), name)) {
                *value = type->items[2 * i + 1];
                return true;
            }
    }
    return false;
}

bool btf_variable(const struct btf *btf, const char *name, uint32_t *offset)
{
    for (uint32_t number = 1; number < btf->count; number++) {
        const struct type *type = type_at(btf, number);
        if (kind_of(type) != SECTION ||
            strcmp(name_at(btf, type->name), ".data..percpu"))
            continue;
        for (uint32_t i = 0; i < item_count(type); i++) {
            const uint32_t *item = &type->items[3 * i];
            if (!strcmp(name_at(btf, type_at(btf, item[0])->name), name)) {
                *offset = item[1];
                return true;
            }
        }
    }
    return false;
}
