#include "guest/kernel.h"

#include "guest/code.h"
#include "machine.h"
#include "util.h"

/* The description is among the constants, which follow the code. */
#define MAX_IMAGE (128 << 20)
#define MAX_STACK (64 << 10)
/* Past this, two small reads are quicker than a large one. */
#define MAX_SPAN 2048

static const struct {
    const char *structure, *path, *problem;
} fields[FIELD_COUNT] = {
#define NEEDED(name, structure, path)                                          \
    {structure, path, "it has no " path " in struct " structure},
#define OPTIONAL(name, structure, path) {structure, path, NULL},
    NEEDED_FIELDS(NEEDED) OPTIONAL_FIELDS(OPTIONAL)};

static size_t value_size(const struct kernel *kernel, enum field field)
{
    return MIN(kernel->fields[field].size, sizeof(uint64_t));
}

uint64_t kernel_get(const struct kernel *kernel, uint64_t object,
                    enum field field)
{
    uint64_t value = 0;

    if (!kernel->has[field] ||
        !kernel_read(kernel_address(kernel, object, field), &value,
                     value_size(kernel, field)))
        return 0;
    return value;
}

bool kernel_gather(const struct kernel *kernel, uint64_t object,
                   const struct wanted *wanted)
{
    uint64_t start = UINT64_MAX, end = 0;
    uint8_t span[MAX_SPAN];

    for (const struct wanted *one = wanted; one->value; one++) {
        uint64_t offset = kernel->fields[one->field].offset;
        start = MIN(start, offset);
        end = MAX(end, offset + value_size(kernel, one->field));
        *one->value = 0;
    }
    if (end - start > sizeof span) {
        for (const struct wanted *one = wanted; one->value; one++)
            *one->value = kernel_get(kernel, object, one->field);
        return is_kernel_address(object);
    }
    if (!kernel_read(object + start, span, end - start))
        return false;
    for (const struct wanted *one = wanted; one->value; one++)
        memcpy(one->value, span + (kernel->fields[one->field].offset - start),
               value_size(kernel, one->field));
    return true;
}

uint64_t kernel_task(const struct kernel *kernel)
{
    return kernel_word(machine_register(MACHINE_GS_BASE) +
                       kernel->current_task);
}

uint64_t kernel_space(void)
{
    return machine_register(MACHINE_CR3) & 0x000ffffffffff000;
}

/* CR3 and the running thread name the same page table, each in its own way. 0
 * if what should be the thread is not. */
static uint64_t find_direct_map(const struct kernel *kernel, uint64_t frame)
{
    uint64_t task = kernel_task(kernel);
    uint64_t memory = kernel_get(kernel, task, TASK_MEMORY);

    if (frame - kernel_get(kernel, task, TASK_STACK) > MAX_STACK)
        return 0;
    return kernel_get(kernel, memory, MEMORY_TABLES) - kernel_space();
}

static bool find_current_task(struct kernel *kernel, const struct btf *btf)
{
    struct btf_member member;

    if (btf_variable(btf, "current_task", &kernel->current_task))
        return true;
    /* Linux 6.2 moved it. */
    if (!btf_variable(btf, "pcpu_hot", &kernel->current_task) ||
        !btf_member(btf, "pcpu_hot", "current_task", &member))
        return false;
    kernel->current_task += member.offset;
    return true;
}

static const char *study(struct kernel *kernel, const struct btf *btf)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        kernel->fields[field] = (struct btf_member){0};
        kernel->has[field] =
            btf_member(btf, fields[field].structure, fields[field].path,
                       &kernel->fields[field]);
        if (!kernel->has[field] && fields[field].problem)
            return fields[field].problem;
    }
    if (!btf_constant(btf, "PG_uptodate", &kernel->uptodate_bit) ||
        !btf_constant(btf, "PG_dirty", &kernel->dirty_bit) ||
        kernel->uptodate_bit > 63 || kernel->dirty_bit > 63 ||
        kernel->fields[PAGE_WHOLE].size == 0)
        return "its pages are not as expected";
    if (!find_current_task(kernel, btf))
        return "its BTF does not say where the running thread is";
    return NULL;
}

bool kernel_learn(struct kernel *kernel, uint64_t code, uint64_t frame,
                  const char **problem)
{
    uint64_t start = code - code % MACHINE_PAGE;
    int attempts = 4; /* A driver may hold the same bytes. */

    *problem = "it has no BTF (CONFIG_DEBUG_INFO_BTF)";
    for (uint64_t at = 0; at < MAX_IMAGE; at += MACHINE_PAGE) {
        uint32_t page[MACHINE_PAGE / 4];
        if (!kernel_read(start + at, page, sizeof page))
            continue;
        for (size_t i = 0; i < COUNT(page); i++) {
            struct btf btf;
            if (memcmp(&page[i], BTF_START, 4))
                continue;
            kernel->description = start + at + 4 * i;
            if (!btf_load(&btf, kernel->description))
                continue;
            *problem = study(kernel, &btf);
            btf_free(&btf);
            if (*problem && --attempts > 0)
                continue;
            if (*problem)
                return false;
            *problem = "the running thread is not where its BTF says";
            kernel->direct_map = find_direct_map(kernel, frame);
            return is_kernel_address(kernel->direct_map) &&
                   kernel_read(kernel->description, &kernel->header,
                               sizeof kernel->header);
        }
    }
    return false;
}

bool kernel_is_same(const struct kernel *kernel, uint64_t frame)
{
    struct btf_header header;

    return kernel_read(kernel->description, &header, sizeof header) &&
           !memcmp(&header, &kernel->header, sizeof header) &&
           find_direct_map(kernel, frame) == kernel->direct_map;
}
