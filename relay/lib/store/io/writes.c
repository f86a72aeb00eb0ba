#include "writes.h"

#include <isa-l/mem_routines.h>

#include "admission.h"

/* A discard is only a hint, so it leaves parts of blocks as they are. That way
 * it needs no room for data. */
static struct extent changed_extent(const struct request *request)
{
    struct extent extent = extent_of(request->store, request->io);

    if (request->io->op == STORM_DISCARD) {
        extent.first = extent.whole_first;
        extent.end = extent.whole_end;
    }
    return extent;
}

/* ---- Making the pieces ---- */

static void add_holes(struct store_write *write, uint64_t block, uint64_t count)
{
    if (write->count && !write->pieces[write->count - 1].data)
        write->pieces[write->count - 1].count += count;
    else
        write->pieces[write->count++] =
            (struct store_piece){.block = block, .count = count};
}

static void add_block(struct request *request, const struct extent *extent,
                      uint64_t block)
{
    struct store_write *write = &request->write;
    uint32_t size = request->store->shape->block_size;
    uint8_t *data = request_buffer(request, extent, block);

    if (is_edge(extent, block)) {
        size_t in_block, in_data;
        size_t length = request_overlap(request, block, &in_block, &in_data);

        if (request->io->op == STORM_WRITE)
            memcpy(data + in_block, (uint8_t *)request->io->data + in_data,
                   length);
        else
            memset(data + in_block, 0, length);
    }
    if (!isal_zero_detect(data, size))
        add_holes(write, block, 1);
    else
        write->pieces[write->count++] = (struct store_piece){
            .block = block,
            .count = 1,
            .data = data,
            .pointer.checksum = pool_checksum(data, size),
        };
}

static void gathered(struct gather *gather, int err)
{
    struct request *request = CONTAINER(gather, struct request, gather);
    struct extent extent = changed_extent(request);

    if (err < 0) {
        request_fail_unread(request, err);
        return;
    }
    for (uint64_t block = extent.first; block < extent.end;) {
        if (request->io->op == STORM_WRITE || is_edge(&extent, block)) {
            add_block(request, &extent, block++);
        } else {
            add_holes(&request->write, block, extent.whole_end - block);
            block = extent.whole_end;
        }
    }
    admission_add(request);
}

/* ---- Looking first ----
 *
 * A write is acknowledged long before its checkpoint, which must then be able
 * to read each node that the write changes in part. So those are read now. */

static void want_leaves(struct request *request, const struct extent *extent)
{
    for (uint64_t block = extent->whole_first; block < extent->whole_end;
         block += FANOUT - block % FANOUT)
        request_want(request, block, 1, NULL);
}

/* The nodes that have blocks both before and from this one. */
static void want_border(struct request *request, uint64_t block)
{
    const struct store *store = request->store;
    uint64_t size = store->catalogue.versions[request->volume].size;

    if (block && block < size / store->shape->block_size)
        request_want(request, block, 1 + __builtin_ctzll(block) / FANOUT_BITS,
                     NULL);
}

static void want_edge(struct request *request, const struct extent *extent,
                      uint64_t block)
{
    if (is_edge(extent, block))
        request_want(request, block, 1, request_buffer(request, extent, block));
}

static void granted(struct range_claim *claim)
{
    struct request *request = CONTAINER(claim, struct request, claim);
    struct extent extent = changed_extent(request);

    want_edge(request, &extent, extent.first);
    if (request->io->op == STORM_WRITE) {
        want_leaves(request, &extent);
    } else {
        want_border(request, extent.first);
        want_border(request, extent.end);
    }
    if (extent.end - 1 > extent.first)
        want_edge(request, &extent, extent.end - 1);
    request->gather.done = gathered;
    gather_start(&request->gather, request->store, request->volume,
                 request->is_stream && request->io->op == STORM_WRITE);
}

struct request *write_new(struct store_volume *volume, struct storm_io *io)
{
    struct extent extent = extent_of(volume->store, io);
    uint64_t blocks = extent.end - extent.first;

    if (io->op == STORM_WRITE)
        return request_make(volume, io, blocks / FANOUT + 4, blocks);
    return request_make(volume, io, 4, 3);
}

/* One that changes a part of a block writes the rest back as it found it, so no
 * other may change the block meanwhile. */
void write_start(struct request *request)
{
    struct extent extent = changed_extent(request);

    if (extent.first >= extent.end) {
        request_finish(request, 0);
        return;
    }
    request->has_claim = true;
    request->claim = (struct range_claim){
        .offset = range_key(request->volume, extent.first),
        .length = extent.end - extent.first,
        .is_shared = !is_edge(&extent, extent.first) &&
                     !is_edge(&extent, extent.end - 1),
        .granted = granted,
    };
    range_acquire(&request->store->ranges, &request->claim);
}
