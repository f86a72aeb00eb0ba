#include "scsi/operations.h"

#include <string.h>

#include "scsi/block.h"
#include "scsi/compare.h"
#include "scsi/describe.h"
#include "scsi/modes.h"
#include "scsi/persistent.h"

#define OPCODE_COUNT 256
#define ACTION_COUNT 32

static scsi_step_fn report_operations;

static uint32_t succeed(struct scsi_command *command)
{
    return SENSE_NONE;
}

static uint32_t refuse_opcode(struct scsi_command *command)
{
    return SENSE_INVALID_OPCODE;
}

static uint32_t refuse_action(struct scsi_command *command)
{
    command->wrong_byte = 1;
    return SENSE_INVALID_FIELD;
}

/* ---- The table ---- */

/* clang-format off */

/* Fields of two, four and eight bytes. */
#define F2 0xff, 0xff
#define F4 F2, F2
#define F8 F4, F4
#define BLOCKS_6 {0x1f, F2, 0xff}
#define BLOCKS_10(flags) {flags, F4, 0, F2}
#define BLOCKS_12(flags) {flags, F4, F4}
#define BLOCKS_16(flags) {flags, F8, F4}

#define READ(usage) {block_read, MOVES_BLOCKS, ACCESS_READ, usage, NULL}
#define WRITE(usage) \
    {block_write, MOVES_BLOCKS | CHANGES_DATA, ACCESS_WRITE, usage, NULL}
#define WRITE_SAME(usage) \
    {block_write_same, MOVES_BLOCKS | CHANGES_DATA, ACCESS_WRITE, usage, NULL}
#define VERIFY(usage) \
    {compare_verify, MOVES_BLOCKS | READS_BACK, ACCESS_READ, usage, NULL}
#define UPDATE(start, usage) \
    {start, MOVES_BLOCKS | READS_BACK | CHANGES_DATA | ATOMIC, ACCESS_WRITE, \
     usage, NULL}
#define OTHER(start, traits, access, ...) \
    {start, traits, ACCESS_##access, __VA_ARGS__, NULL}
#define RESERVE_IN OTHER(reserve_in, QUERY, ANY, {0, 0, 0, 0, 0, 0, F2})
#define RESERVE_OUT(type) \
    OTHER(persistent_out, SERIAL, ANY, {0, type, 0, 0, F4})

static const struct operation reserve_in_actions[ACTION_COUNT] = {
    [RESERVE_READ_KEYS]           = RESERVE_IN,
    [RESERVE_READ_RESERVATION]    = RESERVE_IN,
    [RESERVE_REPORT_CAPABILITIES] = RESERVE_IN,
    [RESERVE_READ_FULL_STATUS]    = RESERVE_IN,
};

static const struct operation reserve_out_actions[ACTION_COUNT] = {
    [PERSISTENT_REGISTER]          = RESERVE_OUT(0),
    [PERSISTENT_RESERVE]           = RESERVE_OUT(0xff),
    [PERSISTENT_RELEASE]           = RESERVE_OUT(0xff),
    [PERSISTENT_CLEAR]             = RESERVE_OUT(0),
    [PERSISTENT_PREEMPT]           = RESERVE_OUT(0xff),
    [PERSISTENT_PREEMPT_AND_ABORT] = RESERVE_OUT(0xff),
    [PERSISTENT_REGISTER_ANY_KEY]  = RESERVE_OUT(0),
};

static const struct operation service_actions[ACTION_COUNT] = {
    [SCSI_READ_CAPACITY_16] =
        OTHER(describe_capacity_16, QUERY, ANY, {0, 0, 0, 0, 0, 0, 0, 0, 0, F4}),
    [SCSI_GET_LBA_STATUS] =
        OTHER(describe_lba_status, QUERY, READ, BLOCKS_16(0)),
};

static const struct operation maintenance_actions[ACTION_COUNT] = {
    [SCSI_REPORT_OPCODES] =
        OTHER(report_operations, QUERY, READ, {0, 0x87, 0xff, F2, F4}),
    [SCSI_REPORT_TASK_FUNCTIONS] =
        OTHER(describe_task_functions, QUERY, READ, {0, 0x80, 0, 0, 0, F4}),
};

static const struct operation operations[OPCODE_COUNT] = {
    [SCSI_READ_6]        = READ(BLOCKS_6),
    [SCSI_READ_10]       = READ(BLOCKS_10(0xf8)),
    [SCSI_READ_12]       = READ(BLOCKS_12(0xf8)),
    [SCSI_READ_16]       = READ(BLOCKS_16(0xf8)),
    [SCSI_WRITE_6]       = WRITE(BLOCKS_6),
    [SCSI_WRITE_10]      = WRITE(BLOCKS_10(0xf8)),
    [SCSI_WRITE_12]      = WRITE(BLOCKS_12(0xf8)),
    [SCSI_WRITE_16]      = WRITE(BLOCKS_16(0xf8)),
    [SCSI_WRITE_SAME_10] = WRITE_SAME(BLOCKS_10(0xe8)),
    [SCSI_WRITE_SAME_16] = WRITE_SAME(BLOCKS_16(0xe9)),
    [SCSI_VERIFY_10]     = VERIFY(BLOCKS_10(0xf6)),
    [SCSI_VERIFY_12]     = VERIFY(BLOCKS_12(0xf6)),
    [SCSI_VERIFY_16]     = VERIFY(BLOCKS_16(0xf6)),

    [SCSI_WRITE_AND_VERIFY_10] =
        UPDATE(compare_write_and_verify, BLOCKS_10(0xf2)),
    [SCSI_WRITE_AND_VERIFY_12] =
        UPDATE(compare_write_and_verify, BLOCKS_12(0xf2)),
    [SCSI_WRITE_AND_VERIFY_16] =
        UPDATE(compare_write_and_verify, BLOCKS_16(0xf2)),
    [SCSI_COMPARE_AND_WRITE] = UPDATE(compare_and_write, BLOCKS_16(0xf8)),
    [SCSI_ORWRITE_16]        = UPDATE(compare_or_write, BLOCKS_16(0xf8)),

    [SCSI_UNMAP] =
        OTHER(block_unmap, UNMAPS | CHANGES_DATA, WRITE, {0, 0, 0, 0, 0, 0, F2}),
    [SCSI_SYNCHRONIZE_CACHE_10] = OTHER(block_flush, 0, WRITE, BLOCKS_10(0)),
    [SCSI_SYNCHRONIZE_CACHE_16] = OTHER(block_flush, 0, WRITE, BLOCKS_16(0)),
    [SCSI_PREFETCH_10] = OTHER(block_prefetch, QUERY, READ, BLOCKS_10(0x02)),
    [SCSI_PREFETCH_16] = OTHER(block_prefetch, QUERY, READ, BLOCKS_16(0x02)),
    [SCSI_START_STOP_UNIT] = OTHER(block_start_stop, 0, WRITE, {0, 0, 0, 0x05}),
    [SCSI_PREVENT_ALLOW_REMOVAL] = OTHER(succeed, QUERY, WRITE, {0, 0, 0, 0x03}),
    [SCSI_TEST_UNIT_READY]       = OTHER(succeed, QUERY, UNRESERVED, {0}),

    [SCSI_INQUIRY] =
        OTHER(describe_inquiry, QUERY | ALWAYS, ANY, {0x01, 0xff, F2}),
    [SCSI_REPORT_LUNS] =
        OTHER(describe_luns, QUERY | ALWAYS, ANY, {0, 0xff, 0, 0, 0, F4}),
    [SCSI_REQUEST_SENSE] =
        OTHER(describe_sense, QUERY | ALWAYS, ANY, {0, 0, 0, 0xff}),
    [SCSI_READ_CAPACITY_10] = OTHER(describe_capacity_10, QUERY, ANY, {0}),
    [SCSI_READ_DEFECT_DATA_10] =
        OTHER(describe_defects, QUERY, READ, {0, 0x1f, 0, 0, 0, 0, F2}),
    [SCSI_READ_DEFECT_DATA_12] =
        OTHER(describe_defects, QUERY, READ, {0x1f, 0, 0, 0, 0, F4}),
    [SCSI_MODE_SENSE_6] = OTHER(modes_sense, QUERY, READ, {0x08, F2, 0xff}),
    [SCSI_MODE_SENSE_10] =
        OTHER(modes_sense, QUERY, READ, {0x18, F2, 0, 0, 0, F2}),
    [SCSI_MODE_SELECT_6] =
        OTHER(modes_select, SERIAL, WRITE, {0x10, 0, 0, 0xff}),
    [SCSI_MODE_SELECT_10] =
        OTHER(modes_select, SERIAL, WRITE, {0x10, 0, 0, 0, 0, 0, F2}),

    [SCSI_RESERVE_6]  = OTHER(reserve_unit, SERIAL, UNRESERVED, {0}),
    [SCSI_RESERVE_10] = OTHER(reserve_unit, SERIAL, UNRESERVED, {0}),
    [SCSI_RELEASE_6]  = OTHER(reserve_release_unit, SERIAL, ANY, {0}),
    [SCSI_RELEASE_10] = OTHER(reserve_release_unit, SERIAL, ANY, {0}),

    [SCSI_PERSISTENT_RESERVE_IN]  = {.actions = reserve_in_actions},
    [SCSI_PERSISTENT_RESERVE_OUT] = {.actions = reserve_out_actions},
    [SCSI_SERVICE_ACTION_IN]      = {.actions = service_actions},
    [SCSI_MAINTENANCE_IN]         = {.actions = maintenance_actions},
};

static const struct operation
    unknown_opcode = OTHER(refuse_opcode, QUERY | UNKNOWN, ANY, {0}),
    unknown_action = OTHER(refuse_action, QUERY, ANY, {0}),
    /* Starting the disk, and allowing removal, pass any reservation. */
    harmless = OTHER(succeed, QUERY, ANY, {0});

/* clang-format on */

static const struct operation *look_up(const struct lun *lun, uint8_t opcode,
                                       unsigned action)
{
    const struct operation *operation = &operations[opcode];

    if (operation->actions)
        return action < ACTION_COUNT && operation->actions[action].start
                   ? &operation->actions[action]
                   : NULL;
    if (operation->traits & UNMAPS && !lun_has_flag(lun, STORM_CAN_DISCARD))
        return NULL;
    return operation->start ? operation : NULL;
}

const struct operation *operation_find(const struct lun *lun,
                                       const uint8_t *cdb)
{
    const struct operation *operation = look_up(lun, cdb[0], cdb_action(cdb));

    if (!operation)
        return operations[cdb[0]].actions ? &unknown_action : &unknown_opcode;
    if ((cdb[0] == SCSI_START_STOP_UNIT && (cdb[4] & 0xf1) == 0x01) ||
        (cdb[0] == SCSI_PREVENT_ALLOW_REMOVAL && !(cdb[4] & 0x03)))
        return &harmless;
    return operation;
}

/* ---- REPORT SUPPORTED OPERATION CODES ---- */

#define REPORT_ROOM (2 * KIB)
#define TIMEOUTS_SIZE 12

/* No time-out is recommended, since that depends on the storage. */
static size_t put_timeouts(uint8_t *out, bool wanted)
{
    put16(out, wanted ? TIMEOUTS_SIZE - 2 : 0);
    return wanted ? TIMEOUTS_SIZE : 0;
}

static size_t report_all(const struct lun *lun, bool timeouts, uint8_t *out)
{
    uint8_t *at = out + 4;

    for (unsigned opcode = 0; opcode < OPCODE_COUNT; opcode++) {
        bool has_actions = operations[opcode].actions;

        for (unsigned i = 0; i < (has_actions ? ACTION_COUNT : 1); i++) {
            if (!look_up(lun, opcode, i))
                continue;
            at[0] = opcode;
            put16(at + 2, i);
            at[5] = timeouts << 1 | has_actions;
            put16(at + 6, cdb_length(opcode));
            at += 8 + put_timeouts(at + 8, timeouts);
        }
    }
    put32(out, at - out - 4);
    return at - out;
}

static size_t report_one(const struct lun *lun, uint8_t opcode, unsigned action,
                         bool timeouts, uint8_t *out)
{
    const struct operation *operation = look_up(lun, opcode, action);
    size_t length = cdb_length(opcode);

    if (!operation) {
        out[1] = 0x01; /* Not supported. */
        return 4;
    }
    out[1] = timeouts << 7 | 0x03; /* Supported as the standard says. */
    put16(out + 2, length);
    out[4] = opcode;
    memcpy(out + 5, operation->usage, length - 1);
    if (operations[opcode].actions)
        out[5] |= action;
    return 4 + length + put_timeouts(out + 4 + length, timeouts);
}

static uint32_t report_operations(struct scsi_command *command)
{
    const uint8_t *cdb = command->cdb;
    enum {
        ALL,
        BY_OPCODE,
        BY_ACTION,
        BY_EITHER
    } how = cdb[2] & 0x07;
    const struct operation *named = &operations[cdb[3]];
    bool timeouts = cdb[2] & 0x80;
    uint8_t *reply = reply_begin(command, REPORT_ROOM);

    if (how > BY_EITHER || (how == BY_OPCODE && named->actions) ||
        (how == BY_ACTION && named->start)) {
        command->wrong_byte = 2; /* Or it reads as an unknown action. */
        return SENSE_INVALID_FIELD;
    }

    size_t length = how == ALL ? report_all(command->lun, timeouts, reply)
                               : report_one(command->lun, cdb[3],
                                            get16(cdb + 4), timeouts, reply);
    return reply_end(command, length, get32(cdb + 6));
}
