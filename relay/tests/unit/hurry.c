/* Whichever replies a ping's answer overtakes, and however much of them has
 * left, an initiator sees every StatSN in order, under a good digest. */
#include <sys/socket.h>

#include "check.h"
#include "iscsi/wire.h"

#define PDUS 5000
#define FIRST_STAT_SN (UINT32_MAX - 100)

static struct wire target, initiator;
static uint32_t next_stat_sn = FIRST_STAT_SN, expected = FIRST_STAT_SN;
static unsigned sent, received, overtakes;

static bool takes_number(const uint8_t *header)
{
    return pdu_opcode(header) == PDU_RESPONSE ||
           pdu_opcode(header) == PDU_NOP_IN ||
           header[PDU_FLAGS] & PDU_HAS_STATUS;
}

static void send_one(void)
{
    static const uint8_t opcodes[] = {PDU_DATA_IN, PDU_DATA_IN, PDU_RESPONSE,
                                      PDU_R2T, PDU_NOP_IN};
    static const uint8_t data[5000];
    uint8_t opcode = opcodes[random_below(COUNT(opcodes))];
    uint8_t flags =
        opcode == PDU_DATA_IN ? random_below(2) * PDU_HAS_STATUS : 0;
    uint8_t *header =
        wire_lend(&target, opcode, flags, data, random_below(sizeof data));

    put32(header + PDU_TASK_TAG, sent++);
    put32(header + PDU_STAT_SN, next_stat_sn);
    next_stat_sn += takes_number(header);
    if (opcode == PDU_NOP_IN)
        wire_hurry(&target);
}

static int place(struct wire *wire, const uint8_t *header, uint8_t **data,
                 struct storm_error *error)
{
    return 0;
}

static int receive(struct wire *wire, const uint8_t *header,
                   const uint8_t *data, struct storm_error *error)
{
    if (takes_number(header) || pdu_opcode(header) == PDU_R2T)
        CHECK(get32(header + PDU_STAT_SN) == expected);
    expected += takes_number(header);
    overtakes += get32(header + PDU_TASK_TAG) > received;
    if (++received == PDUS)
        loop_stop();
    while (sent < PDUS && sent <= received + random_below(20))
        send_one();
    return 0;
}

static void ended(struct wire *wire, const struct storm_error *why)
{
    CHECK(!why);
}

int main(void)
{
    static const struct wire_handler handler = {
        .place = place, .receive = receive, .ended = ended};
    int pair[2];

    loop_init();
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int));
    target = initiator =
        (struct wire){.handler = &handler, .max_data_length = 8 * KIB};
    wire_open(&target, pair[0]);
    wire_open(&initiator, pair[1]);
    target.header_digest = initiator.header_digest = true;
    send_one();
    loop_run();
    CHECK(expected == next_stat_sn && overtakes > PDUS / 20);
    return 0;
}
