/* A file's pages hang in a radix tree, the kernel's XArray. */
#include "guest/pages.h"

#include "guest/code.h"
#include "machine.h"
#include "util.h"

#define SLOT_BITS 6
#define SLOTS (1 << SLOT_BITS)
#define MAX_SHIFT 54
/* Enough for 16 GiB of one file in the cache. */
#define MAX_STEPS (1 << 22)
/* The records of all pages form an array, which starts at a multiple of this.
 * It is no longer than this if physical addresses end below 64 GiB. */
#define RECORDS_ALIGNMENT (UINT64_C(1) << 30)

struct walker {
    const struct kernel *kernel;
    const struct page_walk *walk;
    int64_t steps_left;
};

static bool is_node(uint64_t entry)
{
    return is_kernel_address(entry) && (entry & 3) == 2;
}

static bool is_folio(uint64_t entry)
{
    return is_kernel_address(entry) && (entry & 3) == 0;
}

/* A large folio fills several slots. The later ones name the first. */
static uint64_t first_slot(uint64_t entry, uint64_t slot)
{
    return (entry & 3) == 2 && entry >> 2 < slot ? entry >> 2 : slot;
}

/* The folio starts at the index start, and is to be visited from first to end.
 */
static void visit_folio(struct walker *walker, uint64_t folio, uint64_t start,
                        uint64_t first, uint64_t end)
{
    const struct kernel *kernel = walker->kernel;
    const struct page_walk *walk = walker->walk;
    uint64_t frame =
        folio % RECORDS_ALIGNMENT / kernel->fields[PAGE_WHOLE].size;

    for (uint64_t index = MAX(first, walk->first);
         index < MIN(end, walk->end) && walker->steps_left-- > 0; index++) {
        struct page page = {
            .index = index,
            .folio = folio,
            .content =
                kernel->direct_map + (frame + index - start) * MACHINE_PAGE,
        };
        walk->visit(walk->context, &page);
    }
}

static void visit_node(struct walker *walker, uint64_t node, uint64_t start,
                       uint64_t max_shift)
{
    const struct kernel *kernel = walker->kernel;
    const struct page_walk *walk = walker->walk;
    uint64_t slots[SLOTS], marks = UINT64_MAX;

    kernel_prefetch(node, kernel->fields[NODE_WHOLE].size);
    uint64_t shift = kernel_get(kernel, node, NODE_SHIFT);
    walker->steps_left -= SLOTS / 8;
    if (shift > max_shift || shift % SLOT_BITS ||
        !kernel_read(kernel_address(kernel, node, NODE_SLOTS), slots,
                     sizeof slots))
        return;
    if (walk->only_dirty) /* The first of the marks is for dirty pages. */
        marks = kernel_word(kernel_address(kernel, node, NODE_MARKS));

    uint64_t slot = walk->first > start ? (walk->first - start) >> shift : 0;
    for (; slot < SLOTS && walker->steps_left > 0; slot++) {
        uint64_t first = start + (slot << shift);
        uint64_t head = first_slot(slots[slot], slot), entry = slots[head];

        if (first >= walk->end)
            break;
        if (!(marks >> head & 1))
            continue;
        if (is_node(entry) && shift > 0)
            visit_node(walker, entry - 2, first, shift - SLOT_BITS);
        else if (is_folio(entry))
            visit_folio(walker, entry, start + (head << shift), first,
                        first + (UINT64_C(1) << shift));
    }
}

void pages_walk(const struct kernel *kernel, const struct page_walk *walk)
{
    struct walker walker = {kernel, walk, MAX_STEPS};

    if (walk->first >= walk->end)
        return;
    uint64_t root = kernel_get(kernel, walk->mapping, MAPPING_TREE);
    if (is_node(root))
        visit_node(&walker, root - 2, 0, MAX_SHIFT);
    else if (is_folio(root))
        visit_folio(&walker, root, 0, 0, 1);
}

enum page_state page_state(const struct kernel *kernel, const struct page *page)
{
    uint64_t flags = kernel_get(kernel, page->folio, PAGE_FLAGS);

    if (!(flags >> kernel->uptodate_bit & 1))
        return PAGE_EMPTY;
    return flags >> kernel->dirty_bit & 1 ? PAGE_DIRTY : PAGE_CLEAN;
}

static void keep(void *context, const struct page *page)
{
    *(struct page *)context = *page;
}

struct page pages_find(const struct kernel *kernel, uint64_t mapping,
                       uint64_t index)
{
    struct page page = {0};

    pages_walk(kernel, &(struct page_walk){mapping, index, index + 1,
                                           .visit = keep, .context = &page});
    return page;
}

bool pages_read(const struct kernel *kernel, uint64_t mapping, uint64_t offset,
                void *data, size_t length)
{
    for (size_t done = 0, step; done < length; done += step) {
        uint64_t within = (offset + done) % MACHINE_PAGE;
        struct page page =
            pages_find(kernel, mapping, (offset + done) / MACHINE_PAGE);

        step = MIN(length - done, MACHINE_PAGE - within);
        if (page_state(kernel, &page) == PAGE_EMPTY ||
            !kernel_read(page.content + within, (char *)data + done, step))
            return false;
    }
    return true;
}
