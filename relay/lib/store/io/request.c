#include "request.h"

#include "store/map/peek.h"

#define QUIET_MS 10000

struct extent extent_of(const struct store *store, const struct storm_io *io)
{
    uint64_t size = store->shape->block_size, end = io->offset + io->length;

    return (struct extent){
        .first = io->offset / size,
        .end = howmany(end, size),
        .whole_first = howmany(io->offset, size),
        .whole_end = end / size,
    };
}

struct request *request_make(struct store_volume *volume, struct storm_io *io,
                             size_t wants, size_t pieces)
{
    struct request *request = storm_allocate(
        sizeof *request +
        wants * (sizeof(struct want) + sizeof(struct pool_block)) +
        pieces * sizeof(struct store_piece));

    *request = (struct request){
        .store = volume->store,
        .volume = volume->number,
        .io = io,
        .tag = volume->number == HIDDEN_VOLUME ? TAG_MAP : get_tag(io),
        .is_stream = io->offset && io->offset == volume->last_end,
        .gather.tie = io,
        .write.io = io,
    };
    request->gather.wants = (void *)(request + 1);
    request->gather.reads = (void *)(request->gather.wants + wants);
    request->write.pieces = (void *)(request->gather.reads + wants);
    request->gather.tag = request->tag;
    if (io->op != STORM_CLASSIFY)
        volume->last_end = io->offset + io->length;
    TAILQ_INSERT_TAIL(&volume->store->open, request, open_link);
    return request;
}

void request_want(struct request *request, uint64_t block, unsigned goal,
                  void *buffer)
{
    request->gather.wants[request->gather.count++] =
        (struct want){.block = block, .goal = goal, .buffer = buffer};
}

uint8_t *request_buffer(struct request *request, const struct extent *extent,
                        uint64_t block)
{
    size_t size = request->store->shape->block_size;

    if (!is_edge(extent, block))
        return (uint8_t *)request->io->data +
               (block * size - request->io->offset);
    if (!request->edges)
        request->edges = storm_allocate(2 * size);
    return request->edges + (block == extent->first ? 0 : size);
}

size_t request_overlap(const struct request *request, uint64_t block,
                       size_t *in_block, size_t *in_data)
{
    const struct storm_io *io = request->io;
    uint64_t size = request->store->shape->block_size;
    uint64_t from = MAX(io->offset, block * size);

    *in_block = from - block * size;
    *in_data = from - io->offset;
    return MIN(io->offset + io->length, (block + 1) * size) - from;
}

void request_tell_passed(const struct request *request, uint64_t first,
                         uint64_t end)
{
    const struct store_sharing *sharing = &request->store->config.sharing;

    if (sharing->passed && request->volume != HIDDEN_VOLUME)
        sharing->passed(sharing->context, request->io,
                        position_of(request->volume, first), end - first);
}

void request_queue_in(struct request *request, struct request_queue *queue)
{
    if (request->queue)
        TAILQ_REMOVE(request->queue, request, link);
    request->queue = queue;
    if (queue)
        TAILQ_INSERT_TAIL(queue, request, link);
}

void request_release(struct request *request)
{
    if (request->has_claim) {
        request->has_claim = false;
        range_release(&request->store->ranges, &request->claim);
    }
}

/* Those above know only a few errors. The status has the cause. */
static int plain_error(int err)
{
    switch (-err) {
    case 0:
    case ECANCELED:
    case EINVAL:
    case ENOSPC:
    case EROFS:
        return err;
    default:
        return -EIO;
    }
}

void request_finish(struct request *request, int err)
{
    struct store *store = request->store;

    if (!request->err)
        request->err = plain_error(err);
    request_queue_in(request, NULL);
    if (request->open_parts)
        return;

    TAILQ_REMOVE(&store->open, request, open_link);
    request_release(request);
    free(request->edges);
    if (request->done) {
        request_queue_in(request, &store->answered);
        store_kick(store);
    } else {
        storm_io_complete(request->io, request->err);
        free(request);
    }
}

void request_fail_unread(struct request *request, int err)
{
    struct store *store = request->store;
    struct storm_error error;
    bool is_news = err != -ECANCELED && !store_is_fenced(store);

    store->counters.failed_reads += is_news;
    if (is_news && storm_now() >= store->quiet_until_ms) {
        const char *name = store->catalogue.versions[request->volume].name;

        store->quiet_until_ms = storm_now() + QUIET_MS;
        store_fail(store, err, "read a block", &error);
        store_event(store, STORM_ERROR, "unreadable",
                    STORM_FIELDS(STORM_TEXT("version", name),
                                 STORM_NUMBER("offset", request->io->offset),
                                 STORM_NUMBER("length", request->io->length),
                                 STORM_TEXT("reason", error.message)));
    }
    request_finish(request, err);
}

void requests_answer(struct store *store)
{
    struct request *request;

    while ((request = TAILQ_FIRST(&store->answered))) {
        TAILQ_REMOVE(&store->answered, request, link);
        request->done(request->context, request->io, request->err);
        free(request);
    }
}
