#include "initiator/probe.h"

#include <errno.h>
#include <gcrypt.h>
#include <string.h>

#define DEFAULT_MAX_TRANSFER (1 * MIB)
#define MAX_DISCARD (1024 * MIB)
#define MAX_ATTENTIONS 32

/* In an eight-byte LUN: the number in its first level, and the bits that are
 * set only for further levels or other ways of addressing. */
#define LUN_NUMBER_MASK 0x3fff
#define LUN_COMPOUND_MASK UINT64_C(0x8000ffffffffffff)
#define LUN_WELL_KNOWN 0xc1

#define TYPE_CONTROLLER 0x0c
#define TYPE_NONE 0x1f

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
    probe->facts.is_relay = !memcmp(probe->reply + 8, OUR_VENDOR OUR_PRODUCT,
                                    strlen(OUR_VENDOR OUR_PRODUCT));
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

/* Unless told otherwise, tgt names a LUN by its target's number and its own. */
static bool is_made_up(const uint8_t *designator, size_t room)
{
    static const char start[] = "IET     ";

    return room >= strlen(start) && !memcmp(designator, start, strlen(start));
}

/* Designators of ports are passed over: they change with the path. */
static int parse_designators(struct probe *probe, struct storm_error *error)
{
    size_t end = MIN(4u + get16(probe->reply + 2), sizeof probe->reply);

    for (size_t at = 4; at + 4 <= end; at += 4 + probe->reply[at + 3]) {
        if ((probe->reply[at + 1] & 0x30) == 0) {
            add_to_identity(probe, probe->reply + at + 4, probe->reply[at + 3]);
            probe->facts.identity_is_local =
                is_made_up(probe->reply + at + 4, end - at - 4);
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

static int not_alone(unsigned lun, struct storm_error *error)
{
    return storm_fail(error, EPERM,
                      "the target shows other disks, such as LUN %u, and this "
                      "volume must have a target to itself",
                      lun);
}

/* A list that is longer than the reply gives itself away in what does fit. */
static int parse_luns(struct probe *probe, struct storm_error *error)
{
    size_t end = 8 + MIN(get32(probe->reply), sizeof probe->reply - 8);

    for (size_t at = 8; at + 8 <= end; at += 8) {
        uint64_t address = get64(probe->reply + at);
        unsigned lun = address >> 48 & LUN_NUMBER_MASK;
        bool is_simple = !(address & LUN_COMPOUND_MASK);

        if (address >> 56 == LUN_WELL_KNOWN ||
            (is_simple && lun == probe->exchange->lun))
            continue;
        if (address != 0)
            return not_alone(lun, error);
        probe->sees_other_lun_0 = true;
    }
    return 0;
}

/* Many targets have a controller there, or a placeholder. */
static int parse_lun_0(struct probe *probe, struct storm_error *error)
{
    uint8_t type = probe->reply[0] & 0x1f;

    return type == TYPE_CONTROLLER || type == TYPE_NONE ? 0
                                                        : not_alone(0, error);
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
    {"REPORT LUNS", parse_luns, false, 248, {SCSI_REPORT_LUNS, [9] = 248}},
    {"INQUIRY of LUN 0", parse_lun_0, false, 36, {SCSI_INQUIRY, [4] = 36}},
};

static bool is_finished(const struct probe *probe)
{
    if (probe->step == COUNT(steps))
        return true;
    if (steps[probe->step].parse == parse_luns)
        return !probe->wants_sole_lun;
    return steps[probe->step].parse == parse_lun_0 && !probe->sees_other_lun_0;
}

static void ask(struct probe *probe)
{
    const struct step *step = &steps[probe->step];

    memset(probe->reply, 0, sizeof probe->reply);
    memcpy(probe->task.cdb, step->cdb, CDB_SIZE);
    probe->task.length = step->length;
    probe->task.ordered = step->cdb[0] == SCSI_TEST_UNIT_READY;
    probe->task.to_lun_0 = step->parse == parse_lun_0;
    exchange_submit(probe->exchange, &probe->task);
}

static void start_over(struct probe *probe)
{
    probe->facts = (struct lun_facts){.max_transfer = DEFAULT_MAX_TRANSFER};
    probe->step = 0;
    probe->sees_other_lun_0 = false;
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
        return task->to_lun_0 ? 0 : no_such_lun(probe, error);
    if (step->optional && (key == KEY_ILLEGAL_REQUEST ||
                           task->status == SCSI_RESERVATION_CONFLICT))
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
    else if (is_finished(probe))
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
