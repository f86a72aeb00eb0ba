/* Reads the structs of the guest's kernel. No lock of the guest's is held and
 * the guest may lie, so any value may be nonsense, and every walk is bounded.
 */
#pragma once

#include "guest/btf.h"
#include "guest/fields.h"
#include "guest/memory.h"

struct kernel {
    uint64_t description; /* The address of its BTF. */
    struct btf_header header;
    bool has[FIELD_COUNT];
    struct btf_member fields[FIELD_COUNT];
    uint32_t current_task;            /* In each processor's own area. */
    uint32_t uptodate_bit, dirty_bit; /* In a page's flags. */
    uint64_t direct_map;              /* Where it sees physical address 0. */
};

/* Both are for HOOK_ENTER, with the address of the hook and of the frame. */
bool kernel_learn(struct kernel *kernel, uint64_t code, uint64_t frame,
                  const char **problem);
bool kernel_is_same(const struct kernel *kernel, uint64_t frame);

/* The running thread. */
uint64_t kernel_task(const struct kernel *kernel);
/* Tells one address space from another. */
uint64_t kernel_space(void);

/* What cannot be read is 0. */
uint64_t kernel_get(const struct kernel *kernel, uint64_t object,
                    enum field field);

static inline uint64_t kernel_address(const struct kernel *kernel,
                                      uint64_t object, enum field field)
{
    return object + kernel->fields[field].offset;
}

struct wanted {
    enum field field;
    uint64_t *value;
};

/* Several fields of one object, for the price of one. */
bool kernel_gather(const struct kernel *kernel, uint64_t object,
                   const struct wanted *wanted);
#define KERNEL_GATHER(kernel, object, ...)                                     \
    kernel_gather(kernel, object, (struct wanted[]){__VA_ARGS__, {0}})
