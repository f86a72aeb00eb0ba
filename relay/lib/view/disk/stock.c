#include "view/disk/stock.h"

/* To read across a gap of this size is quicker than to ask twice. */
#define BRIDGED_BYTES (16u << 10)
#define REQUEST_BYTES (256u << 10)

/* A block, and where it is to be read from. */
struct errand {
    uint64_t home;
    struct journal_copy from;
    bool is_copy;
    size_t at; /* In the buffer. */
};

typedef VECTOR(struct errand) errand_vector;

void stock_put(struct stock *stock, uint64_t block, const void *data)
{
    lookup_set(&stock->blocks, block, (uintptr_t)data);
}

const uint8_t *stock_get(const struct stock *stock, uint64_t block)
{
    return lookup_pointer(&stock->blocks, block);
}

void stock_want(struct stock *stock, uint64_t block)
{
    bool is_repeated = stock->wanted.count &&
                       stock->wanted.at[stock->wanted.count - 1] == block;

    if (!is_repeated && !stock_get(stock, block))
        PUSH(stock->wanted, block);
}

static int by_source(const void *a, const void *b)
{
    return ORDER(((const struct errand *)a)->from.block,
                 ((const struct errand *)b)->from.block);
}

static errand_vector list_errands(struct stock *stock)
{
    errand_vector errands = {0};

    EACH(block, stock->wanted) {
        struct errand errand = {.home = *block, .from.block = *block};

        errand.is_copy = copies_find(stock->copies, *block, &errand.from);
        PUSH(errands, errand);
    }
    CLEAR(stock->wanted);
    SORT(errands, by_source);
    return errands;
}

/* Reads into one buffer, with one request for blocks that lie together. */
static int run_errands(struct stock *stock, errand_vector errands,
                       uint8_t **buffer, struct storm_error *error)
{
    VECTOR(struct device_request) requests = {0};
    struct device_request *last = NULL;
    size_t total = 0;
    int err;

    EACH(errand, errands) {
        uint64_t offset = errand->from.block * stock->block_size;

        if (!last || offset > last->offset + last->length + BRIDGED_BYTES ||
            offset >= last->offset + REQUEST_BYTES) {
            PUSH(requests, (struct device_request){.offset = offset});
            last = &requests.at[requests.count - 1];
        }
        total -= last->length;
        last->length = offset - last->offset + stock->block_size;
        total += last->length;
        errand->at = total - stock->block_size;
    }
    stock->fetched += total;
    if (stock->fetched > stock->limit) {
        err = storm_fail(error, EFBIG,
                         "it has too much metadata to read at once");
    } else {
        uint8_t *at = *buffer = storm_allocate(total);

        PUSH(stock->buffers, at);
        EACH(request, requests) {
            request->data = at;
            at += request->length;
        }
        err =
            device_read_all(stock->device, requests.at, requests.count, error);
    }
    CLEAR(requests);
    return err;
}

int stock_fetch(struct stock *stock, struct storm_error *error)
{
    if (!stock->wanted.count)
        return 0;
    if (!stock->may_block)
        return storm_fail(error, EAGAIN, "blocks must be read");

    size_t size = stock->block_size;
    errand_vector errands = list_errands(stock);
    uint8_t *buffer = NULL;
    int err = run_errands(stock, errands, &buffer, error);

    EACH(errand, errands) {
        if (err < 0 || stock_get(stock, errand->home))
            continue;

        uint8_t *data = buffer + errand->at;

        if (errand->is_copy && !copy_restore(&errand->from, data, size))
            err = device_read(stock->device, errand->home * size, data, size,
                              error);
        stock_put(stock, errand->home, data);
    }
    CLEAR(errands);
    return err;
}

void stock_clear(struct stock *stock)
{
    EACH(buffer, stock->buffers)
        free(*buffer);
    CLEAR(stock->buffers);
    CLEAR(stock->wanted);
    lookup_clear(&stock->blocks);
}
