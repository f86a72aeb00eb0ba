/* The SCSI vocabulary (SPC-4, SBC-3) that both ends of the relay speak. */
#pragma once

#include "core/bytes.h"

#define CDB_SIZE 16
#define SENSE_SIZE 18

enum scsi_opcode {
    SCSI_TEST_UNIT_READY = 0x00,
    SCSI_RESERVED_OPCODE = 0x1f, /* Every disk refuses it. */
    SCSI_REQUEST_SENSE = 0x03,
    SCSI_READ_6 = 0x08,
    SCSI_WRITE_6 = 0x0a,
    SCSI_INQUIRY = 0x12,
    SCSI_MODE_SELECT_6 = 0x15,
    SCSI_RESERVE_6 = 0x16,
    SCSI_RELEASE_6 = 0x17,
    SCSI_MODE_SENSE_6 = 0x1a,
    SCSI_START_STOP_UNIT = 0x1b,
    SCSI_PREVENT_ALLOW_REMOVAL = 0x1e,
    SCSI_READ_CAPACITY_10 = 0x25,
    SCSI_READ_10 = 0x28,
    SCSI_WRITE_10 = 0x2a,
    SCSI_WRITE_AND_VERIFY_10 = 0x2e,
    SCSI_VERIFY_10 = 0x2f,
    SCSI_PREFETCH_10 = 0x34,
    SCSI_SYNCHRONIZE_CACHE_10 = 0x35,
    SCSI_READ_DEFECT_DATA_10 = 0x37,
    SCSI_WRITE_SAME_10 = 0x41,
    SCSI_UNMAP = 0x42,
    SCSI_MODE_SELECT_10 = 0x55,
    SCSI_RESERVE_10 = 0x56,
    SCSI_RELEASE_10 = 0x57,
    SCSI_MODE_SENSE_10 = 0x5a,
    SCSI_PERSISTENT_RESERVE_IN = 0x5e,
    SCSI_PERSISTENT_RESERVE_OUT = 0x5f,
    SCSI_READ_16 = 0x88,
    SCSI_COMPARE_AND_WRITE = 0x89,
    SCSI_WRITE_16 = 0x8a,
    SCSI_ORWRITE_16 = 0x8b,
    SCSI_WRITE_AND_VERIFY_16 = 0x8e,
    SCSI_VERIFY_16 = 0x8f,
    SCSI_PREFETCH_16 = 0x90,
    SCSI_SYNCHRONIZE_CACHE_16 = 0x91,
    SCSI_WRITE_SAME_16 = 0x93,
    SCSI_SERVICE_ACTION_IN = 0x9e,
    SCSI_REPORT_LUNS = 0xa0,
    SCSI_MAINTENANCE_IN = 0xa3,
    SCSI_READ_12 = 0xa8,
    SCSI_WRITE_12 = 0xaa,
    SCSI_WRITE_AND_VERIFY_12 = 0xae,
    SCSI_VERIFY_12 = 0xaf,
    SCSI_READ_DEFECT_DATA_12 = 0xb7,
};

enum scsi_service_action {
    SCSI_REPORT_OPCODES = 0x0c,
    SCSI_REPORT_TASK_FUNCTIONS = 0x0d,
    SCSI_READ_CAPACITY_16 = 0x10,
    SCSI_GET_LBA_STATUS = 0x12,
};

enum scsi_status {
    SCSI_GOOD = 0x00,
    SCSI_CHECK_CONDITION = 0x02,
    SCSI_BUSY = 0x08,
    SCSI_RESERVATION_CONFLICT = 0x18,
    SCSI_TASK_SET_FULL = 0x28,
    SCSI_TASK_ABORTED = 0x40,
};

enum vpd_page {
    VPD_SUPPORTED = 0x00,
    VPD_SERIAL = 0x80,
    VPD_IDENTIFICATION = 0x83,
    VPD_BLOCK_LIMITS = 0xb0,
    VPD_CHARACTERISTICS = 0xb1,
    VPD_PROVISIONING = 0xb2,
};

enum mode_page {
    MODE_CACHING = 0x08,
    MODE_CONTROL = 0x0a,
    MODE_ALL = 0x3f,
};

#define CDB_FUA 0x08
#define CDB_DPO 0x10
#define MODE_WRITE_PROTECTED 0x80
#define MODE_SUPPORTS_FUA 0x10
#define CAPACITY_THIN 0x80
#define UNMAP_HEADER_SIZE 8
#define UNMAP_RANGE_SIZE 16

enum sense_key {
    KEY_RECOVERED_ERROR = 0x1,
    KEY_NOT_READY = 0x2,
    KEY_ILLEGAL_REQUEST = 0x5,
    KEY_UNIT_ATTENTION = 0x6,
    KEY_ABORTED_COMMAND = 0xb,
};

/* A sense key, its additional code and the code's qualifier, a byte each. */
enum sense {
    SENSE_NONE = 0,
    SENSE_WRITE_ERROR = 0x030c00,
    SENSE_READ_ERROR = 0x031100,
    SENSE_TARGET_FAILURE = 0x044400,
    SENSE_WRONG_TRANSFER_LENGTH = 0x050e03,
    SENSE_PARAMETER_LIST_LENGTH = 0x051a00,
    SENSE_INVALID_OPCODE = 0x052000,
    SENSE_OUT_OF_RANGE = 0x052100,
    SENSE_INVALID_FIELD = 0x052400,
    SENSE_NO_SUCH_LUN = 0x052500,
    SENSE_INVALID_PARAMETER = 0x052600,
    SENSE_INVALID_RELEASE = 0x052604,
    SENSE_SAVING_UNSUPPORTED = 0x053900,
    SENSE_INVALID_MESSAGE = 0x054900,
    SENSE_TOO_MANY_REGISTRATIONS = 0x055504,
    SENSE_POWER_ON_OR_RESET = 0x062900,
    SENSE_TARGET_WAS_RESET = 0x062902,
    SENSE_WAS_RESET = 0x062903,
    SENSE_RESTARTED = 0x062904,
    SENSE_NEXUS_LOST = 0x062907,
    SENSE_MODES_CHANGED = 0x062a01,
    SENSE_RESERVATIONS_PREEMPTED = 0x062a03,
    SENSE_RESERVATIONS_RELEASED = 0x062a04,
    SENSE_REGISTRATIONS_PREEMPTED = 0x062a05,
    SENSE_CAPACITY_CHANGED = 0x062a09,
    SENSE_WRITE_PROTECTED = 0x072700,
    SENSE_SOFTWARE_PROTECTED = 0x072702,
    SENSE_OUT_OF_SPACE = 0x072707,
    SENSE_COMMUNICATION_FAILURE = 0x0b0800,
    SENSE_TOO_LITTLE_DATA = 0x0b0c0d,
    SENSE_DIGEST_ERROR = 0x0b4705,
    SENSE_MISCOMPARE = 0x0e1d00,
};

/* The opcode's top three bits give the CDB's length, for the known groups. */
/* What INQUIRY says of a relay. */
#define OUR_VENDOR "StorM   "
#define OUR_PRODUCT "Volume          "

static inline unsigned cdb_length(uint8_t opcode)
{
    return opcode < 0x20 ? 6 : opcode < 0x80 ? 10 : opcode < 0xa0 ? 16 : 12;
}

static inline uint8_t cdb_action(const uint8_t *cdb)
{
    return cdb[1] & 0x1f;
}

/* LUNs above 255 use flat addressing. */
static inline uint16_t lun_address(uint16_t lun)
{
    return lun < 256 ? lun : lun | 0x4000;
}

/* All eight bytes. */
static inline uint64_t lun_field(uint16_t lun)
{
    return (uint64_t)lun_address(lun) << 48;
}

static inline enum sense_key sense_key(uint32_t sense)
{
    return sense >> 16;
}

/* Writes fixed-format sense data into zeroed memory. */
static inline void sense_encode(uint8_t out[SENSE_SIZE], uint32_t sense)
{
    out[0] = 0x70;
    out[2] = sense_key(sense);
    out[7] = SENSE_SIZE - 8;
    put16(out + 12, sense);
}

/* Reads sense data in either the fixed or the descriptor format. */
static inline uint32_t sense_decode(const uint8_t *data, uint32_t length)
{
    if (length >= 4 && (data[0] & 0x7e) == 0x72)
        return get24(data + 1) & 0x0fffff;
    if (length >= 14)
        return (data[2] & 0x0f) << 16 | get16(data + 12);
    return SENSE_NONE;
}
