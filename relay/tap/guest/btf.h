/* BTF: the description of its own types that a kernel carries in its image. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BTF_MAX_SIZE (16 << 20)

/* How a header starts: the magic number, version 1, no flags, and 24 bytes. */
#define BTF_START "\x9f\xeb\x01\x00\x18\x00\x00\x00"

struct btf_header {
    char start[8];
    uint32_t types_at, types_size, names_at, names_size; /* After the header. */
};

struct btf {
    uint32_t *words;   /* All that follows the header. */
    const char *names; /* Within that. */
    uint32_t names_size;
    uint32_t *types; /* The word at which each starts, by its number. */
    uint32_t count;
};

struct btf_member {
    uint32_t offset;
    uint32_t size; /* 0 for an array. */
};

/* Copies it from the guest's memory. False if there is none at that address. */
bool btf_load(struct btf *btf, uint64_t address);
void btf_free(struct btf *btf);

/* path is like "f_path.dentry". An empty one gives the whole struct. */
bool btf_member(const struct btf *btf, const char *structure, const char *path,
                struct btf_member *member);
bool btf_constant(const struct btf *btf, const char *name, uint32_t *value);
/* Where a variable is in each processor's own area. */
bool btf_variable(const struct btf *btf, const char *name, uint32_t *offset);
