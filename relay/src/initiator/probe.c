#include "initiator/probe.h"

#include <errno.h>
#include <gcrypt.h>
#include <string.h>

#define DEFAULT_MAX_TRANSFER (1 * MIB)
#define MAX_DISCARD (1024 * MIB)
#define MAX_ATTENTIONS 32

static int no_such_lun(const struct probe *probe, struct storm_error *error)
{
    return storm_fail(error, ENOENT, "the target has no LUN %u",
                      probe->exchange->lun);
}

/* Each reads probe->reply, which is zero beyond what the target sent. */
typedef int parse_fn(struct probe *probe, struct storm_error *error);

static int parse_nothing(struct probe *probe, struct storm_error *error)
{
    return 0;
}

static int parse_inquiry(struct probe *probe, struct storm_error *error)
{
    if (probe->reply[0] >> 5 != 0)
        return no_such_lun(probe, error);
    if (probe->reply[0] != 0)
        return storm_fail(error, ENOTBLK, "LUN %u is not a disk",
                          probe->exchange->lun);
    return 0;
}

static int set_capacity(struct probe *probe, uint64_t last_block,
                        uint32_t block_size, struct storm_error *error)
{
    if (block_size < 512 || block_size > 4096 || !powerof2(block_size))
        return storm_fail(error, EPROTO, "blocks of %u bytes are not supported",
                          block_size);
    if (last_block >= (uint64_t)INT64_MAX / block_size)
        return storm_fail(error, EPROTO, "the LUN reports an impossible size");
    probe->facts.geometry.block_size = block_size;
    probe->facts.geometry.size = (last_block + 1) * block_size;
    return 0;
}

static int parse_capacity_10(struct probe *probe, struct storm_error *error)
{
    return set_capacity(probe, get32(probe->reply), get32(probe->reply + 4),
                        error);
}

static int parse_capacity_16(struct probe *probe, struct storm_error *error)
{
    if (probe->reply[14] & CAPACITY_THIN)
        probe->facts.max_discard = MAX_DISCARD;
    return set_capacity(probe, get64(probe->reply), get32(probe->reply + 8),
                        error);
}

static void add_to_identity(struct probe *probe, uint8_t *data, size_t length)
{
    uint8_t *identity = probe->facts.identity, before[32];
    size_t room = probe->reply + sizeof probe->reply - data;
    gcry_buffer_t parts[] = {
        {.data = memcpy(before, identity, sizeof before), .len = sizeof before},
        {.data = data, .len = MIN(length, room)},
    };

    gcry_md_hash_buffers(GCRY_MD_SHA256, 0, identity, parts, COUNT(parts));
}

static int parse_serial(struct probe *probe, struct storm_error *error)
{
    add_to_identity(probe, probe->reply + 4, get16(probe->reply + 2));
    return 0;
}

/* Designators of ports are passed over: they change with the path. */
static int parse_designators(struct probe *probe, struct storm_error *error)
{
    size_t end = MIN(4u + get16(probe->reply + 2), sizeof probe->reply);

    for (size_t at = 4; at + 4 <= end; at += 4 + probe->reply[at + 3]) {
        if ((probe->reply[at + 1] & 0x30) == 0) {
            add_to_identity(probe, probe->reply + at + 4, probe->reply[at + 3]);
            break;
        }
    }
    return 0;
}

static int parse_limits(struct probe *probe, struct storm_error *error)
{
    struct lun_facts *facts = &probe->facts;
    uint64_t block_size = facts->geometry.block_size;
    uint64_t transfer = get32(probe->reply + 8) * block_size;
    uint64_t discard = get32(probe->reply + 20) * block_size;

    if (transfer)
        facts->max_transfer = MIN(facts->max_transfer, transfer);
    facts->max_discard = MIN(facts->max_discard, discard);
    if (facts->max_discard)
        facts->geometry.flags |= STORM_CAN_DISCARD;
    return 0;
}

static int parse_modes(struct probe *probe, struct storm_error *error)
{
    probe->facts.supports_fua = probe->reply[2] & MODE_SUPPORTS_FUA;
    if (probe->reply[2] & MODE_WRITE_PROTECTED)
        probe->facts.geometry.flags |= STORM_READ_ONLY;
    return 0;
}

static const struct step {
    const char *name;
    parse_fn *parse;
    bool optional;
    uint8_t length, cdb[CDB_SIZE];
} steps[] = {
    /* Sent as ORDERED. tgt lets a new session in while the writes of the one
     * it replaces are still under way, and this waits for them. */
    {"TEST UNIT READY", parse_nothing, true, 0, {SCSI_TEST_UNIT_READY}},
    {"INQUIRY", parse_inquiry, false, 36, {SCSI_INQUIRY, [4] = 36}},
    {"READ CAPACITY", parse_capacity_10, false, 8, {SCSI_READ_CAPACITY_10}},
    {"READ CAPACITY (16)",
     parse_capacity_16,
     true,
     32,
     {SCSI_SERVICE_ACTION_IN, SCSI_READ_CAPACITY_16, [13] = 32}},
    {"INQUIRY", parse_serial, true, 255, {SCSI_INQUIRY, 1, VPD_SERIAL, 0, 255}},
    {"INQUIRY",
     parse_designators,
     true,
     255,
     {SCSI_INQUIRY, 1, VPD_IDENTIFICATION, 0, 255}},
    {"INQUIRY",
     parse_limits,
     true,
     64,
     {SCSI_INQUIRY, 1, VPD_BLOCK_LIMITS, 0, 64}},
    {"MODE SENSE",
     parse_modes,
     true,
     255,
     {SCSI_MODE_SENSE_6, 0x08, MODE_ALL, 0, 255}},
};

static void ask(struct probe *probe)
{
    const struct step *step = &steps[probe->step];

    memset(probe->reply, 0, sizeof probe->reply);
    memcpy(probe->task.cdb, step->cdb, CDB_SIZE);
    probe->task.length = step->length;
    probe->task.ordered = step->cdb[0] == SCSI_TEST_UNIT_READY;
    exchange_submit(probe->exchange, &probe->task);
}

static void start_over(struct probe *probe)
{
    probe->facts = (struct lun_facts){.max_transfer = DEFAULT_MAX_TRANSFER};
    probe->step = 0;
}

/* Takes in the answer, and chooses the next step. */
static int judge(struct probe *probe, struct storm_error *error)
{
    const struct step *step = &steps[probe->step++];
    const struct scsi_task *task = &probe->task;
    enum sense_key key = sense_key(task->sense);

    if (task->status == SCSI_GOOD)
        return step->parse(probe, error);
    if (key == KEY_UNIT_ATTENTION && probe->attentions++ < MAX_ATTENTIONS) {
        start_over(probe);
        return 0;
    }
    if (task->sense == SENSE_NO_SUCH_LUN)
        return no_such_lun(probe, error);
    if (key == KEY_ILLEGAL_REQUEST && step->optional)
        return 0;
    return storm_fail(error, key == KEY_ILLEGAL_REQUEST ? EPROTO : EAGAIN,
                      "%s failed with status %#04x and sense %06x", step->name,
                      task->status, task->sense);
}

static void answered(struct scsi_task *task)
{
    struct probe *probe = CONTAINER(task, struct probe, task);
    struct storm_error error;

    /* The answer may have arrived just before the connection ended. */
    if (!probe->exchange->wire.watch.open)
        return;

    if (judge(probe, &error) < 0)
        probe->done(probe, &error);
    else if (probe->step == COUNT(steps))
        probe->done(probe, NULL);
    else
        ask(probe);
}

void probe_start(struct probe *probe)
{
    start_over(probe);
    probe->attentions = 0;
    probe->task = (struct scsi_task){.data = probe->reply, .done = answered};
    ask(probe);
}
