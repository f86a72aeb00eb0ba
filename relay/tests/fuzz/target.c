/* The relay's target, from login to SCSI, over a disk in memory.
 *
 * The input is a byte of options, and then steps: a byte of hints and a PDU.
 */
#include "target/target.h"

#include <errno.h>
#include <sys/socket.h>

#include "core/disk.h"
#include "iscsi/text.h"
#include "rig.h"

#define DISK_SIZE (256 * KIB)
#define MAX_HELD 64

enum option {
    NEEDS_CHAP = 1 << 0,
    LARGE_BLOCKS = 1 << 1,
    THIN = 1 << 2,
    READ_ONLY = 1 << 3,
};

enum hint {
    SECOND_PEER = 1 << 0,
    OWN_NUMBERS = 1 << 1, /* Otherwise CmdSN and transfer tag are made right. */
    DISK_HOLDS = 1 << 2,
    DISK_FAILS = 1 << 3,
    NO_PAUSE = 1 << 4, /* The next PDU arrives with this one. */
    HANG_UP = 1 << 5,
    TIME_PASSES = 1 << 6,
};

struct peer {
    struct wire wire;
    uint32_t cmd_sn, transfer_tag;
    bool agreed_header_digest, agreed_data_digest;
};

static uint8_t hints, contents[DISK_SIZE];
static struct storm_io *held[MAX_HELD];
static size_t held_count;

/* ---- The disk ---- */

static void carry_out(struct storm_io *io)
{
    if (io->op == STORM_READ)
        memcpy(io->data, contents + io->offset, io->length);
    else if (io->op == STORM_WRITE)
        memcpy(contents + io->offset, io->data, io->length);
    storm_io_complete(io, hints & DISK_FAILS ? -EIO : 0);
}

static void submit(struct storm_disk *disk, struct storm_io *io)
{
    if (hints & DISK_HOLDS && held_count < MAX_HELD)
        held[held_count++] = io;
    else
        carry_out(io);
}

static void let_go(void)
{
    while (held_count)
        carry_out(held[--held_count]);
}

/* ---- The initiators ---- */

static void follow_login(struct peer *peer, const uint8_t *header,
                         const uint8_t *data)
{
    static struct text keys;
    struct text_pair pair;

    text_clear(&keys);
    text_append(&keys, data, pdu_data_length(header));
    for (size_t cursor = 0; text_next(&keys, &cursor, &pair);) {
        if (!strcmp(pair.value, "Reject"))
            continue;
        if (!strcmp(pair.key, "HeaderDigest"))
            peer->agreed_header_digest = !strcmp(pair.value, "CRC32C");
        if (!strcmp(pair.key, "DataDigest"))
            peer->agreed_data_digest = !strcmp(pair.value, "CRC32C");
    }
    if (header[PDU_FLAGS] & PDU_TRANSIT &&
        login_next_stage(header) == STAGE_FULL_FEATURE) {
        peer->wire.header_digest = peer->agreed_header_digest;
        peer->wire.data_digest = peer->agreed_data_digest;
    }
}

static int receive(struct wire *wire, const uint8_t *header,
                   const uint8_t *data, struct storm_error *error)
{
    struct peer *peer = CONTAINER(wire, struct peer, wire);

    if (pdu_opcode(header) == PDU_LOGIN_RESPONSE)
        follow_login(peer, header, data);
    if (pdu_opcode(header) == PDU_R2T)
        peer->transfer_tag = get32(header + PDU_TRANSFER_TAG);
    return 0;
}

static void dial(struct peer *peer, struct target *target)
{
    static const struct wire_handler handler = {
        .place = peer_place, .receive = receive, .ended = peer_ended};
    int pair[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    *peer = (struct peer){.wire = {.handler = &handler,
                                   .max_data_length = LUN_MAX_TRANSFER,
                                   .max_backlog = SIZE_MAX}};
    wire_open(&peer->wire, pair[0]);
    target_adopt(target, pair[1]);
}

static void number(struct peer *peer, uint8_t *header)
{
    if (pdu_opcode(header) != PDU_DATA_OUT) {
        put32(header + PDU_CMD_SN, peer->cmd_sn);
        peer->cmd_sn += !(header[0] & PDU_IMMEDIATE);
    } else if (get32(header + PDU_TRANSFER_TAG) != PDU_NO_TAG) {
        put32(header + PDU_TRANSFER_TAG, peer->transfer_tag);
    }
}

static void take_step(struct input *input, struct peer *peer,
                      struct target *target)
{
    if (!peer->wire.watch.open)
        dial(peer, target);

    uint8_t *header = take_pdu(input, &peer->wire);
    if (!(hints & OWN_NUMBERS))
        number(peer, header);
    if (!(hints & DISK_HOLDS))
        let_go();
    if (!(hints & NO_PAUSE))
        settle(&peer->wire);
    if (hints & HANG_UP)
        wire_close(&peer->wire);
    if (hints & TIME_PASSES)
        pass_time(20000);
}

static void stopped(void *context)
{
    *(bool *)context = true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    uint8_t options = take_byte(&input);
    struct storm_disk disk = {
        .geometry = {DISK_SIZE, options & LARGE_BLOCKS ? 4096 : 512,
                     (options & THIN ? STORM_CAN_DISCARD : 0) |
                         (options & READ_ONLY ? STORM_READ_ONLY : 0)},
        .submit = submit,
    };
    struct target target = {
        .name = "iqn.target",
        .lun = {.disk = &disk, .number = 1, .serial = "serial"},
        .accounts = {options & NEEDS_CHAP, 1, {{"host", "host-secret"}}},
        .own_account = {"target", "target-secret"},
    };
    struct peer peers[2] = {0};
    bool has_stopped = false;

    memset(contents, 0, sizeof contents);
    target_init(&target);
    while (input.size) {
        hints = take_byte(&input);
        take_step(&input, &peers[hints & SECOND_PEER], &target);
    }

    wire_close(&peers[0].wire);
    wire_close(&peers[1].wire);
    target_stop(&target, stopped, &has_stopped);
    hints = 0;
    let_go();
    turn();
    REQUIRE(has_stopped);
    return 0;
}
