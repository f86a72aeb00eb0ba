/* PDUs cross a socket whole and in order, however the kernel cuts them up. */
#include "iscsi/wire.h"

#include <sys/socket.h>

#include "check.h"

#define PDUS 3000
#define LONGEST (300 * KIB)

static uint8_t pattern[LONGEST + PDUS], room[LONGEST];
static uint32_t lengths[PDUS];
static unsigned received, released;
static struct wire sender, receiver;

static int place(struct wire *wire, const uint8_t *header, uint8_t **data,
                 struct storm_error *error)
{
    if (random_below(2))
        *data = room;
    return 0;
}

static int receive(struct wire *wire, const uint8_t *header,
                   const uint8_t *data, struct storm_error *error)
{
    uint32_t length = pdu_data_length(header);

    CHECK(get32(header + PDU_TASK_TAG) == received);
    CHECK(length == lengths[received]);
    CHECK(length == 0 || !memcmp(data, pattern + received, length));
    received++;
    return 0;
}

static void ended(struct wire *wire, const struct storm_error *why)
{
    wire_close(wire);
    if (wire == &receiver)
        loop_stop();
}

static void release(void *context)
{
    CHECK(context == &lengths[released++]);
}

static void send_all(int buffer_size, bool digests)
{
    static const struct wire_handler handler = {
        .place = place, .receive = receive, .ended = ended};
    int pair[2];

    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &buffer_size,
               sizeof buffer_size);
    sender = receiver =
        (struct wire){.handler = &handler, .max_data_length = LONGEST};
    wire_open(&sender, pair[0]);
    wire_open(&receiver, pair[1]);
    sender.header_digest = receiver.header_digest = digests;
    sender.data_digest = receiver.data_digest = digests;
    received = released = 0;

    for (unsigned i = 0; i < PDUS; i++) {
        lengths[i] = random_below(i % 50 ? 100 : LONGEST);
        uint8_t *header = (i % 2 ? wire_send : wire_lend)(
            &sender, PDU_NOP_OUT, 0, pattern + i, lengths[i]);
        put32(header + PDU_TASK_TAG, i);
        wire_then(&sender, release, &lengths[i]);
    }
    wire_finish(&sender);
    loop_run();
    CHECK(received == PDUS && released == PDUS && sender.backlog == 0);
}

int main(void)
{
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = random();
    loop_init();
    for (int digests = 0; digests < 2; digests++) {
        send_all(1, digests);
        send_all(9999, digests);
        send_all(1 * MIB, digests);
    }
    return 0;
}
