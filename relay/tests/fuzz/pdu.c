/* The PDU parser. However a stream is cut up, the wire must deliver exactly the
 * PDUs that a plain reading of it finds, up to the first that is wrong.
 *
 * The input is a byte of options, the size of the pieces, and the stream.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "rig.h"

#define LONGEST 2048

enum option {
    HEADER_DIGEST = 1 << 0,
    DATA_DIGEST = 1 << 1,
    OWN_BUFFER = 1 << 2,
};

static uint8_t options, *room;
static struct input unread;

/* Bit by bit, so that it shares nothing with the relay's. */
static bool digest_follows(struct input covered)
{
    struct input digest = take(&unread, DIGEST_SIZE);
    uint32_t sum = UINT32_MAX;

    for (size_t bit = 0; bit < 8 * covered.size; bit++)
        sum = sum >> 1 ^
              ((sum ^ covered.bytes[bit / 8] >> bit % 8) & 1) * 0x82f63b78;
    sum = htole32(~sum);
    return digest.size == DIGEST_SIZE &&
           !memcmp(digest.bytes, &sum, sizeof sum);
}

static bool read_plainly(struct input *headers, struct input *data)
{
    if (unread.size < PDU_HEADER_SIZE)
        return false;

    size_t size = PDU_HEADER_SIZE + 4 * unread.bytes[4];
    size_t length = get24(unread.bytes + 5), padded = roundup(length, 4);

    *headers = take(&unread, size);
    if (headers->size < size || length > LONGEST ||
        (options & HEADER_DIGEST && !digest_follows(*headers)))
        return false;
    *data = take(&unread, padded);
    return data->size == padded &&
           (!length || !(options & DATA_DIGEST) || digest_follows(*data));
}

static int place(struct wire *wire, const uint8_t *header, uint8_t **data,
                 struct storm_error *error)
{
    if (options & OWN_BUFFER)
        *data = room = realloc(room, pdu_data_length(header));
    return 0;
}

static int receive(struct wire *wire, const uint8_t *header,
                   const uint8_t *data, struct storm_error *error)
{
    struct input headers, padded;

    REQUIRE(read_plainly(&headers, &padded));
    REQUIRE(!memcmp(header, headers.bytes, headers.size));
    REQUIRE(!padded.size ||
            !memcmp(data, padded.bytes, pdu_data_length(header)));
    return 0;
}

static void ended(struct wire *wire, const struct storm_error *why)
{
    wire_close(wire);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct wire_handler handler = {
        .place = place, .receive = receive, .ended = ended};
    struct wire wire = {.handler = &handler, .max_data_length = LONGEST};
    struct input input = {bytes, size}, headers, data;
    int pair[2];

    options = take_byte(&input);
    size_t step = 1 + 3 * take_byte(&input);
    unread = input;

    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    wire_open(&wire, pair[0]);
    wire.header_digest = options & HEADER_DIGEST;
    wire.data_digest = options & DATA_DIGEST;
    while (input.size && wire.watch.open) {
        struct input piece = take(&input, step);

        REQUIRE(write(pair[1], piece.bytes, piece.size) == (ssize_t)piece.size);
        turn();
    }
    REQUIRE(!read_plainly(&headers, &data));
    wire_close(&wire);
    close(pair[1]);
    free(room);
    room = NULL;
    return 0;
}
