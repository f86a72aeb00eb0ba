#include "outbox.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "machine.h"
#include "util.h"

#define ATTEMPT_INTERVAL (100 * MILLISECOND)

bool outbox_init(struct outbox *outbox, const char *path, bool is_partial)
{
    *outbox = (struct outbox){
        .path = path,
        .is_partial = is_partial,
        .socket = -1,
        .bytes = malloc(OUTBOX_SIZE),
    };
    return outbox->bytes;
}

void outbox_free(struct outbox *outbox)
{
    outbox_close(outbox);
    free(outbox->bytes);
}

void outbox_close(struct outbox *outbox)
{
    if (outbox->socket >= 0)
        close(outbox->socket);
    outbox->socket = -1;
}

static void complain(struct outbox *outbox)
{
    if (!outbox->has_complained)
        machine_say("no relay at %s: %s; the tap keeps trying", outbox->path,
                    strerror(errno));
    outbox->has_complained = true;
}

static bool greet(const struct outbox *outbox)
{
    static const struct {
        struct tap_greeting greeting;
        struct tap_header partial;
    } words = {{TAP_MAGIC, TAP_VERSION, TAP_CHUNK},
               {TAP_PARTIAL, sizeof words.partial}};
    ssize_t length = outbox->is_partial ? sizeof words : sizeof words.greeting;

    return send(outbox->socket, &words, length, MSG_NOSIGNAL) == length;
}

static void connect_to_relay(struct outbox *outbox)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    strcpy(address.sun_path, outbox->path);
    outbox->socket = fd;
    /* The relay reads at intervals. The host may grant less than this. */
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){OUTBOX_SIZE / 4}, sizeof(int));
    if (fd < 0 || connect(fd, (void *)&address, sizeof address) < 0 ||
        !greet(outbox)) {
        complain(outbox);
        outbox_close(outbox);
        return;
    }
    outbox->connections++;
    outbox->has_complained = false;
    outbox->start = outbox->boundary; /* Half a message is of no use to it. */
}

static void check_connection(struct outbox *outbox)
{
    uint64_t now = machine_now();
    char byte;

    if (now < outbox->next_attempt)
        return;
    outbox->next_attempt = now + ATTEMPT_INTERVAL;
    if (outbox->socket >= 0 && recv(outbox->socket, &byte, 1, 0) == 0)
        outbox_close(outbox);
    if (outbox->socket < 0)
        connect_to_relay(outbox);
}

static void send_some(struct outbox *outbox)
{
    if (outbox->socket < 0 || outbox->start == outbox->end)
        return;
    ssize_t sent = send(outbox->socket, outbox->bytes + outbox->start,
                        outbox->end - outbox->start, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        outbox_close(outbox);
    outbox->start += MAX(sent, 0);
    while (outbox->boundary < outbox->start) {
        struct tap_header header;
        memcpy(&header, outbox->bytes + outbox->boundary, sizeof header);
        outbox->boundary += header.length;
    }
}

static bool has_room(struct outbox *outbox, size_t length)
{
    /* Only when that frees much, so that a slow relay costs little copying. */
    if (outbox->end + length > OUTBOX_SIZE &&
        outbox->start >= OUTBOX_SIZE / 4) {
        outbox->boundary -= outbox->start;
        outbox->end -= outbox->start;
        memmove(outbox->bytes, outbox->bytes + outbox->start, outbox->end);
        outbox->start = 0;
    }
    if (outbox->end + length <= OUTBOX_SIZE)
        return true;
    outbox->lost++;
    return false;
}

static void put(struct outbox *outbox, const void *bytes, size_t length)
{
    memcpy(outbox->bytes + outbox->end, bytes, length);
    outbox->end += length;
}

static void put_range(struct outbox *outbox)
{
    if (outbox->range.file && has_room(outbox, sizeof outbox->range))
        put(outbox, &outbox->range, sizeof outbox->range);
    outbox->range.file = 0;
}

void outbox_flush(struct outbox *outbox)
{
    put_range(outbox);
    check_connection(outbox);
    bool was_connected = outbox->socket >= 0;
    send_some(outbox);
    if (was_connected && outbox->socket < 0) {
        /* Another relay may be there already. */
        connect_to_relay(outbox);
        send_some(outbox);
    }
    outbox->urgent = 0;
    if (outbox->socket >= 0 && outbox->start < outbox->end)
        return;

    outbox->start = outbox->boundary = outbox->end = 0;
    if (outbox->lost && outbox->socket >= 0) {
        struct tap_lost message = {{TAP_LOST, sizeof message}, outbox->lost};
        put(outbox, &message, sizeof message);
    }
    outbox->lost = 0;
}

void outbox_range(struct outbox *outbox, enum tap_type type, uint64_t file,
                  uint64_t offset, uint64_t length)
{
    struct tap_range *last = &outbox->range;

    if (type == TAP_WROTE && last->header.type == type && last->file == file &&
        last->offset + last->length == offset) {
        last->length += length;
        return;
    }
    put_range(outbox);
    *last = (struct tap_range){{type, sizeof *last}, file, offset, length};
}

void outbox_copying(struct outbox *outbox)
{
    struct tap_header message = {TAP_COPYING, sizeof message};

    if (has_room(outbox, sizeof message))
        put(outbox, &message, sizeof message);
}

void batch_begin(struct batch *batch, struct outbox *outbox, enum tap_type type,
                 struct label label)
{
    batch->outbox = outbox;
    batch->type = type;
    batch->label = label;
    batch->count = 0;
}

void batch_add(struct batch *batch, uint64_t sum)
{
    batch->sums[batch->count++] = sum;
    if (batch->count == TAP_MAX_SUMS)
        batch_end(batch);
}

void batch_end(struct batch *batch)
{
    static const char padding[8];
    struct outbox *outbox = batch->outbox;
    size_t sums_size = batch->count * sizeof *batch->sums;
    size_t path_size = strnlen(batch->label.path, TAP_MAX_PATH);
    size_t padding_size = -path_size % 8;
    struct tap_chunks message = {
        {batch->type, sizeof message + sums_size + path_size + padding_size},
        .io_class = batch->label.io_class,
        .flags = batch->label.flags,
        .count = batch->count,
        .path_length = path_size,
    };

    if (batch->count > 0 && has_room(outbox, message.header.length)) {
        put(outbox, &message, sizeof message);
        put(outbox, batch->sums, sums_size);
        put(outbox, batch->label.path, path_size);
        put(outbox, padding, padding_size);
    }
    if (batch->type == TAP_WRITING)
        outbox->urgent += batch->count;
    batch->count = 0;
}
