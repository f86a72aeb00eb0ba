#include "run.h"

#include "store/fiber.h"

/* Three quarters of a page. Under one hint in a million finds its page full,
 * and is left out. */
#define USUAL_FILL 192
#define PAGES_AT_ONCE 32

/* ---- Pages ---- */

uint64_t run_pages_for(uint64_t count)
{
    return MAX(howmany(count, USUAL_FILL), 1);
}

static uint64_t offset_of(unsigned region, uint64_t page)
{
    return (region * REGION_PAGES + page) * INDEX_PAGE;
}

uint64_t run_offset(const struct run *run, uint64_t key)
{
    return offset_of(run->region, key_share(key, run->pages));
}

static struct hint hint_at(const uint8_t *page, unsigned number)
{
    if (number == HINTS_PER_PAGE)
        return (struct hint){0};
    page += number * HINT_BYTES;
    return (struct hint){le64(page), le64(page + 8)};
}

uint64_t run_page_find(const uint8_t *page, uint64_t key)
{
    for (unsigned number = 0;; number++) {
        struct hint hint = hint_at(page, number);

        if (!hint.address || hint.key == key)
            return hint.address;
    }
}

static void region_done(void *errands, struct storm_io *io, int err)
{
    storm_io_free(io);
    errand_done(errands, err);
}

int region_do(struct store_volume *hidden, enum storm_op op, unsigned region,
              uint64_t first, uint64_t count, void *data)
{
    struct errands errands = {0};

    store_submit(
        hidden,
        storm_io_new(op, offset_of(region, first), count * INDEX_PAGE, data),
        region_done, errand_begin(&errands));
    return errands_wait(&errands);
}

static size_t buffer_size(const struct run *run)
{
    return MIN(run->pages, PAGES_AT_ONCE) * INDEX_PAGE;
}

/* ---- Reading ---- */

static const uint8_t *current_page(struct run_reader *reader)
{
    const struct run *run = reader->run;

    if (reader->page == reader->buffered_end) {
        uint64_t count = MIN(run->pages - reader->page, PAGES_AT_ONCE);

        reader->buffer = reader->buffer ?: storm_allocate(buffer_size(run));
        reader->buffered_end += count;
        reader->err = region_do(reader->hidden, STORM_READ, run->region,
                                reader->page, count, reader->buffer);
    }
    return reader->buffer + reader->page % PAGES_AT_ONCE * INDEX_PAGE;
}

bool run_read(struct run_reader *reader)
{
    const struct run *run = reader->run;
    uint64_t last_key = reader->hint.key;

    reader->hint = (struct hint){0};
    for (; !reader->err && reader->page < run->pages; reader->page++) {
        const uint8_t *page = current_page(reader);

        if (reader->err)
            break;

        struct hint hint = hint_at(page, reader->in_page++);
        if (!hint.address) {
            reader->in_page = 0;
        } else if (hint.key < last_key ||
                   key_share(hint.key, run->pages) != reader->page) {
            reader->err = -EBADMSG;
        } else {
            reader->hint = hint;
            reader->count++;
            return true;
        }
    }
    /* A loss of power may have left holes in it. */
    if (!reader->err && reader->count != run->count)
        reader->err = -EBADMSG;
    return false;
}

/* ---- Writing ---- */

/* Writes out the pages before this one, as far as they fill the buffer. */
static void turn_to(struct run_writer *writer, uint64_t page)
{
    const struct run *run = writer->run;

    writer->buffer = writer->buffer ?: zeroed(buffer_size(run));
    while (!writer->err && page >= writer->first + PAGES_AT_ONCE) {
        writer->err = region_do(
            writer->hidden, STORM_WRITE, run->region, writer->first,
            MIN(run->pages - writer->first, PAGES_AT_ONCE), writer->buffer);
        memset(writer->buffer, 0, buffer_size(run));
        writer->first += PAGES_AT_ONCE;
    }
    if (page != writer->page)
        writer->in_page = 0;
    writer->page = page;
}

void run_write(struct run_writer *writer, struct hint hint)
{
    struct run *run = writer->run;

    if (run->count && hint.key == writer->last_key)
        return;
    turn_to(writer, key_share(hint.key, run->pages));
    if (writer->err || writer->in_page == HINTS_PER_PAGE)
        return;

    uint8_t *at = writer->buffer + (writer->page - writer->first) * INDEX_PAGE +
                  writer->in_page++ * HINT_BYTES;
    put_le64(at, hint.key);
    put_le64(at + 8, hint.address);
    filter_add(&run->filter, hint.key);
    writer->last_key = hint.key;
    run->count++;
}

int run_finish(struct run_writer *writer)
{
    turn_to(writer, roundup(writer->run->pages, PAGES_AT_ONCE));
    free(writer->buffer);
    return writer->err;
}
