/* The layout of iSCSI PDUs (RFC 7143, section 11). */
#pragma once

#include <stdbool.h>

#include "core/bytes.h"

#define PDU_HEADER_SIZE 48
#define PDU_AHS_MAX (255 * 4)
#define PDU_NO_TAG UINT32_C(0xffffffff)
#define ISCSI_NAME_MAX 223
#define ISCSI_ISID_SIZE 6
#define ISCSI_LUN_MAX 16383

enum pdu_opcode {
    PDU_NOP_OUT = 0x00,
    PDU_COMMAND = 0x01,
    PDU_TASK_REQUEST = 0x02,
    PDU_LOGIN_REQUEST = 0x03,
    PDU_TEXT_REQUEST = 0x04,
    PDU_DATA_OUT = 0x05,
    PDU_LOGOUT_REQUEST = 0x06,
    PDU_NOP_IN = 0x20,
    PDU_RESPONSE = 0x21,
    PDU_TASK_RESPONSE = 0x22,
    PDU_LOGIN_RESPONSE = 0x23,
    PDU_TEXT_RESPONSE = 0x24,
    PDU_DATA_IN = 0x25,
    PDU_LOGOUT_RESPONSE = 0x26,
    PDU_R2T = 0x31,
    PDU_ASYNC = 0x32,
    PDU_REJECT = 0x3f,

    PDU_IMMEDIATE = 0x40, /* Shares the opcode's byte. */
};

/* Offsets in the header. Which of the aliases applies depends on the opcode. */
enum pdu_field {
    PDU_FLAGS = 1,
    PDU_RESULT = 2,
    PDU_STATUS = 3,
    PDU_VERSION_MIN = 3,
    PDU_AHS_WORDS = 4,
    PDU_DATA_LENGTH = 5,
    PDU_LUN = 8,
    PDU_ISID = 8,
    PDU_TSIH = 14,
    PDU_TASK_TAG = 16,
    PDU_TRANSFER_TAG = 20,
    PDU_EXPECTED_LENGTH = 20,
    PDU_REFERENCED_TAG = 20,
    PDU_CONNECTION_ID = 20,
    PDU_CMD_SN = 24,
    PDU_STAT_SN = 24,
    PDU_EXP_STAT_SN = 28,
    PDU_EXP_CMD_SN = 28,
    PDU_MAX_CMD_SN = 32,
    PDU_CDB = 32,
    PDU_REFERENCED_SN = 32,
    PDU_DATA_SN = 36,
    PDU_LOGIN_STATUS = 36,
    PDU_ASYNC_EVENT = 36,
    PDU_OFFSET = 40,
    PDU_RESIDUAL = 44,
    PDU_DESIRED_LENGTH = 44,
};

enum pdu_flag {
    PDU_FINAL = 0x80,
    /* Commands */
    PDU_READS = 0x40,
    PDU_WRITES = 0x20,
    PDU_SIMPLE_TASK = 0x01,
    PDU_ORDERED_TASK = 0x02,
    PDU_TASK_ATTRIBUTE = 0x07,
    /* Responses and Data-In */
    PDU_OVERFLOW = 0x04,
    PDU_UNDERFLOW = 0x02,
    PDU_HAS_STATUS = 0x01,
    /* Login and text */
    PDU_TRANSIT = 0x80,
    PDU_CONTINUE = 0x40,
};

enum task_function {
    ABORT_TASK = 1,
    ABORT_TASK_SET = 2,
    CLEAR_TASK_SET = 4,
    LUN_RESET = 5,
    TARGET_WARM_RESET = 6,
    TARGET_COLD_RESET = 7,
    TASK_REASSIGN = 8,
};

enum login_stage {
    STAGE_SECURITY = 0,
    STAGE_OPERATIONAL = 1,
    STAGE_FULL_FEATURE = 3,
};

/* The class is the high byte, and the detail the low one. */
enum login_status {
    LOGIN_OK = 0x0000,
    LOGIN_MOVED_TEMPORARILY = 0x0101,
    LOGIN_MOVED_PERMANENTLY = 0x0102,
    LOGIN_INITIATOR_ERROR = 0x0200,
    LOGIN_AUTH_FAILED = 0x0201,
    LOGIN_FORBIDDEN = 0x0202,
    LOGIN_NOT_FOUND = 0x0203,
    LOGIN_BAD_VERSION = 0x0205,
    LOGIN_MISSING_PARAMETER = 0x0207,
    LOGIN_BAD_SESSION_TYPE = 0x0209,
    LOGIN_NO_SUCH_SESSION = 0x020a,
    LOGIN_INVALID_REQUEST = 0x020b,
    LOGIN_TARGET_ERROR = 0x0300,
    LOGIN_OUT_OF_RESOURCES = 0x0302,
};

static inline enum pdu_opcode pdu_opcode(const uint8_t *header)
{
    return header[0] & 0x3f;
}

static inline uint32_t pdu_data_length(const uint8_t *header)
{
    return get24(header + PDU_DATA_LENGTH);
}

/* The bytes of additional header segments, which follow the header. */
static inline uint32_t pdu_ahs_length(const uint8_t *header)
{
    return 4 * header[PDU_AHS_WORDS];
}

/* The bytes that follow so much data, up to a multiple of four. */
static inline uint32_t pdu_padding(uint32_t length)
{
    return -length & 3;
}

static inline uint16_t pdu_lun(const uint8_t *header)
{
    return get16(header + PDU_LUN) & ISCSI_LUN_MAX;
}

static inline enum login_stage login_current_stage(const uint8_t *header)
{
    return header[PDU_FLAGS] >> 2 & 3;
}

static inline enum login_stage login_next_stage(const uint8_t *header)
{
    return header[PDU_FLAGS] & 3;
}

/* A login that stays in its stage has next equal to current. */
static inline uint8_t login_flags(enum login_stage current,
                                  enum login_stage next)
{
    return current << 2 | (next == current ? 0 : PDU_TRANSIT | next);
}

/* Compares sequence numbers, which wrap. */
static inline bool sn_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}
