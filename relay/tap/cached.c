#include "cached.h"

#include "guest/pages.h"
#include "state.h"
#include "util.h"

struct telling {
    struct tap *tap;
    const struct file *file;
    struct span found; /* What it is, depends on who visits. */
    bool is_dirty;
    struct batch batch;
};

/* The kernel zeroes what lies past the end of a file only as it writes it. */
static bool sum_page(const struct telling *telling, const struct page *page,
                     uint64_t *sum)
{
    size_t length =
        MIN(TAP_CHUNK, telling->file->inode.size - page->index * TAP_CHUNK);
    uint8_t chunk[TAP_CHUNK];

    if (!kernel_read(page->content, chunk, length))
        return false;
    memset(chunk + length, 0, TAP_CHUNK - length);
    *sum = tap_checksum(chunk);
    return true;
}

static struct fact content_of(const struct telling *telling,
                              const struct page *page, uint64_t sum)
{
    return (struct fact){MEMO_CONTENT, telling->file->inode.id, sum,
                         page->index};
}

static struct fact arrival_of(const struct telling *telling,
                              const struct page *page)
{
    const struct label *label = &telling->batch.label;
    uint64_t named = label->flags & TAP_NAMED ? label->io_class + 1 : 0;

    return (struct fact){MEMO_ARRIVAL, telling->file->inode.id,
                         page->content + named, page->index};
}

static void include(struct span *span, uint64_t index)
{
    if (span_is_empty(*span))
        span->first = index;
    span->end = index + 1;
}

static void tell(struct telling *telling, struct span span, bool only_dirty,
                 void (*visit)(void *, const struct page *))
{
    const struct file *file = telling->file;
    uint64_t end = MIN(span.end, span_of(0, file->inode.size).end);

    pages_walk(&telling->tap->kernel,
               &(struct page_walk){file->mapping, span.first, end, only_dirty,
                                   visit, telling});
    batch_end(&telling->batch);
}

static void begin(struct telling *telling, struct tap *tap,
                  const struct file *file, enum tap_type type,
                  struct label label)
{
    telling->tap = tap;
    telling->file = file;
    telling->found = (struct span){0};
    telling->is_dirty = false;
    batch_begin(&telling->batch, &tap->outbox, type, label);
}

static void visit_read(void *context, const struct page *page)
{
    struct telling *telling = context;
    struct fact arrival = arrival_of(telling, page);
    uint64_t sum;

    if (memo_has(telling->tap, arrival))
        return;
    enum page_state state = page_state(&telling->tap->kernel, page);
    if (state == PAGE_EMPTY)
        include(&telling->found, page->index);
    if (state == PAGE_CLEAN && sum_page(telling, page, &sum)) {
        memo_add(telling->tap, arrival);
        memo_add(telling->tap, sum_was_read(sum));
        batch_add(&telling->batch, sum);
    }
}

struct span cached_tell_read(struct tap *tap, const struct file *file,
                             struct label label, struct span span)
{
    struct telling telling;

    begin(&telling, tap, file, TAP_READ, label);
    tell(&telling, span, false, visit_read);
    return telling.found;
}

static void visit_writing(void *context, const struct page *page)
{
    struct telling *telling = context;
    uint64_t sum;

    if (page_state(&telling->tap->kernel, page) != PAGE_EMPTY &&
        sum_page(telling, page, &sum)) {
        memo_add(telling->tap, content_of(telling, page, sum));
        batch_add(&telling->batch, sum);
    }
}

void cached_tell_writing(struct tap *tap, const struct file *file,
                         struct label label, struct span span)
{
    struct telling telling;

    begin(&telling, tap, file, TAP_WRITING, label);
    tell(&telling, span, false, visit_writing);
}

static void visit_copied(void *context, const struct page *page)
{
    struct telling *telling = context;
    uint64_t sum;

    if (page->index == telling->found.end &&
        page_state(&telling->tap->kernel, page) != PAGE_EMPTY &&
        sum_page(telling, page, &sum)) {
        memo_add(telling->tap, arrival_of(telling, page));
        batch_add(&telling->batch, sum);
        telling->found.end++;
    }
}

uint64_t cached_tell_copied(struct tap *tap, const struct file *source,
                            struct label label, struct span span)
{
    struct telling telling;

    begin(&telling, tap, source, TAP_WRITING, label);
    telling.found.end = span.first;
    tell(&telling, span, false, visit_copied);
    return telling.found.end - span.first;
}

static void end_changed_run(struct telling *telling)
{
    struct span run = telling->found;

    if (!span_is_empty(run))
        outbox_range(&telling->tap->outbox, TAP_WROTE, telling->file->inode.id,
                     run.first * TAP_CHUNK, (run.end - run.first) * TAP_CHUNK);
    telling->found = (struct span){0};
}

static void visit_changed(void *context, const struct page *page)
{
    struct telling *telling = context;
    uint64_t sum;

    if (page_state(&telling->tap->kernel, page) != PAGE_DIRTY ||
        !sum_page(telling, page, &sum))
        return;
    telling->is_dirty = true;
    if (!memo_add(telling->tap, content_of(telling, page, sum)))
        return;
    batch_add(&telling->batch, sum);
    if (page->index != telling->found.end)
        end_changed_run(telling);
    include(&telling->found, page->index);
}

bool cached_tell_changed(struct tap *tap, const struct file *file,
                         struct label label, struct span span)
{
    struct telling telling;

    begin(&telling, tap, file, TAP_WRITING, label);
    tell(&telling, span, true, visit_changed);
    end_changed_run(&telling);
    return telling.is_dirty;
}
