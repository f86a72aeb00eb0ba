/* A leg, from login and probe to transfers, against a target that says
 * anything. Every request must end, and no other socket is ever dialled.
 *
 * The input is a byte of options, and then steps: a byte of hints and a PDU.
 */
#include <sys/un.h>
#include <unistd.h>

#include "initiator/leg.h"
#include "rig.h"

#define PATIENCE_MS 30000

enum option {
    HAS_USER = 1 << 0,
    MUTUAL = 1 << 1,
    SOLE_LUN = 1 << 2,
    WANTS_DIGESTS = 1 << 3,
};

enum hint {
    REQUEST_OP = 7, /* If not 0, a request goes first: its storm_op, plus 1. */
    FUA = 1 << 3,
    OWN_NUMBERS = 1 << 4, /* Otherwise the tag and the window are made right. */
    HANG_UP = 1 << 5,
    TIME_PASSES = 1 << 6,
};

static struct leg leg;
static struct wire peer;
static uint32_t latest_tag;
static unsigned open_requests;

static int receive(struct wire *wire, const uint8_t *header,
                   const uint8_t *data, struct storm_error *error)
{
    if (pdu_opcode(header) == PDU_COMMAND)
        latest_tag = get32(header + PDU_TASK_TAG);
    return 0;
}

/* Takes the leg's latest connection, if it has a new one. */
static void answer(int listener)
{
    static const struct wire_handler handler = {
        .place = peer_place, .receive = receive, .ended = peer_ended};
    int socket;

    while ((socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0) {
        wire_close(&peer);
        peer = (struct wire){.handler = &handler,
                             .max_data_length = 1 * MIB,
                             .max_backlog = SIZE_MAX};
        wire_open(&peer, socket);
    }
}

static void request_done(void *context, struct storm_io *io, int err)
{
    storm_io_free(io);
    open_requests--;
}

static void make_request(uint8_t hints)
{
    uint32_t length = 2 * leg.disk.geometry.block_size;
    struct storm_io *io =
        storm_io_new((hints & REQUEST_OP) - 1, 0, length, NULL);

    io->flags = hints & FUA ? STORM_FUA : 0;
    open_requests++;
    storm_io_submit(&leg.disk, io, request_done, NULL);
    settle(&peer);
}

/* The last login response has no digests, and what comes after it has. */
static void copy_digests(void)
{
    peer.header_digest = leg.initiator.exchange.wire.header_digest;
    peer.data_digest = leg.initiator.exchange.wire.data_digest;
}

static void send_reply(struct input *input, uint8_t hints)
{
    uint8_t *header = take_pdu(input, &peer);

    if (!(hints & OWN_NUMBERS)) {
        put32(header + PDU_TASK_TAG, latest_tag);
        put32(header + PDU_EXP_CMD_SN, leg.initiator.exchange.cmd_sn);
        put32(header + PDU_MAX_CMD_SN, leg.initiator.exchange.cmd_sn + 1);
    }
    turn();
    copy_digests();
    settle(&peer);
}

static void take_step(struct input *input, int listener)
{
    uint8_t hints = take_byte(input);

    if (hints & TIME_PASSES || leg.redial.running)
        pass_time(3000);
    answer(listener);
    settle(&peer);
    if (hints & REQUEST_OP && leg.was_ready)
        make_request(hints);
    if (peer.watch.open)
        send_reply(input, hints);
    if (hints & HANG_UP)
        wire_close(&peer);
}

/* The kernel chooses a name that is in no file system. */
static int open_listener(struct addrinfo *address)
{
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

    REQUIRE(bind(listener, address->ai_addr, sizeof(sa_family_t)) == 0);
    REQUIRE(getsockname(listener, address->ai_addr, &address->ai_addrlen) == 0);
    REQUIRE(listen(listener, 8) == 0);
    return listener;
}

static void opened(struct leg *self, const struct storm_error *error)
{
    const struct storm_geometry *geometry = &self->disk.geometry;

    REQUIRE(error || (geometry->size <= INT64_MAX && geometry->size > 0 &&
                      geometry->size % geometry->block_size == 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct networks none;
    struct input input = {bytes, size};
    uint8_t options = take_byte(&input);
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    struct addrinfo address = {.ai_family = AF_UNIX,
                               .ai_addr = (struct sockaddr *)&name,
                               .ai_addrlen = sizeof name};
    int listener = open_listener(&address);

    leg = (struct leg){
        .initiator =
            {
                .url = {.target = "iqn.target", .lun = 1},
                .credentials = {.initiator_name = "iqn.relay",
                                .secret = "host-secret",
                                .target_user =
                                    options & MUTUAL ? "target" : NULL,
                                .target_secret = "target-secret"},
                .digests = options & WANTS_DIGESTS ? DIGESTS_BOTH
                                                   : DIGESTS_AS_REQUIRED,
                .route = {.home = &address, .allowed = &none},
            },
        .patience_ms = PATIENCE_MS,
        .opened = opened,
        .probe.wants_sole_lun = options & SOLE_LUN,
    };
    strcpy(leg.initiator.url.user, options & HAS_USER ? "host" : "");
    leg_init(&leg);
    leg_open(&leg);
    /* A leg does not try again if its first connection fails. */
    while (input.size && (leg.was_ready || !leg.is_lost))
        take_step(&input, listener);

    wire_close(&peer);
    close(listener);
    turn();
    pass_time(PATIENCE_MS);
    REQUIRE(open_requests == 0);
    leg_close(&leg);
    turn();
    return 0;
}
