/* What may follow a login: using one LUN as a disk, and nothing else. */
#include "terms.h"

#include <string.h>

#include "core/util.h"
#include "passthrough.h"

#define INQUIRY 0x12
#define REPORT_LUNS 0xa0
/* A target sizes a buffer by the length that a command expects, and tgt keeps
 * that in a signed number. */
#define MAX_TRANSFER (32 * MIB)

#define REFUSE(error, ...) storm_fail(error, EPERM, __VA_ARGS__)

/* Left out above all: copy offload, which names other LUNs; reservations,
 * which would outlast a fenced box; and whatever manages the device. */
static const uint8_t without_data[] = {
    0x00,       /* TEST UNIT READY */
    0x35, 0x91, /* SYNCHRONIZE CACHE */
};
static const uint8_t with_data_in[] = {
    0x03, 0x12,             /* REQUEST SENSE, INQUIRY */
    0x1a, 0x5a,             /* MODE SENSE */
    0x25, 0x9e,             /* READ CAPACITY, GET LBA STATUS */
    0x08, 0x28, 0xa8, 0x88, /* READ */
};
static const uint8_t with_data_out[] = {
    0x0a, 0x2a, 0xaa, 0x8a, /* WRITE */
    0x2f, 0xaf, 0x8f,       /* VERIFY */
    0x2e, 0xae, 0x8e,       /* WRITE AND VERIFY */
    0x41, 0x93, 0x42,       /* WRITE SAME, UNMAP */
    0x89,                   /* COMPARE AND WRITE */
};

static int check_lun(const struct terms *terms, const uint8_t *header,
                     struct storm_error *error)
{
    uint64_t address = get64(header + PDU_LUN);

    /* All eight bytes: targets differ in which of them they look at. */
    if (terms->lun == ANY_LUN || address == lun_field(terms->lun))
        return 0;
    return REFUSE(error, "a request to the LUN at %016llx",
                  (unsigned long long)address);
}

static int check_lengths(const uint8_t *header, struct storm_error *error)
{
    bool reads = header[PDU_FLAGS] & PDU_READS;
    bool writes = header[PDU_FLAGS] & PDU_WRITES;
    uint32_t expected = get32(header + PDU_EXPECTED_LENGTH);

    if (expected > MAX_TRANSFER)
        return REFUSE(error, "a command that moves %u bytes", expected);
    if ((reads && writes) || pdu_data_length(header) > (writes ? expected : 0))
        return REFUSE(error, "a command with data that it has no use for");
    return 0;
}

static int check_cdb(const struct terms *terms, const uint8_t *header,
                     struct storm_error *error)
{
    const uint8_t *cdb = header + PDU_CDB;
    bool reads = header[PDU_FLAGS] & PDU_READS;
    bool writes = header[PDU_FLAGS] & PDU_WRITES;

    /* By these a relay makes sure that the target has no other disk. */
    if (!writes && (cdb[0] == REPORT_LUNS || (cdb[0] == INQUIRY && !cdb[1])))
        return 0;

    bool may_read = AMONG(with_data_in, cdb[0]);
    bool may_write = AMONG(with_data_out, cdb[0]);
    if (!may_read && !may_write && !AMONG(without_data, cdb[0]))
        return REFUSE(error, "SCSI command %#04x", cdb[0]);
    /* The target might send back a buffer that the command never filled. */
    if ((reads && !may_read) || (writes && !may_write))
        return REFUSE(error, "SCSI command %#04x with data going the wrong way",
                      cdb[0]);
    return check_lun(terms, header, error);
}

static int check_command(const struct terms *terms,
                         const struct framing *framing, uint8_t *header,
                         struct storm_error *error)
{
    if (check_lengths(header, error) < 0)
        return -error->code;
    if (check_cdb(terms, header, error) == 0)
        return 0;
    if (!terms->passthrough)
        return -error->code;
    passthrough_disarm(terms, framing, header);
    return 0;
}

static int check_task(const struct terms *terms, const uint8_t *header,
                      struct storm_error *error)
{
    unsigned function = header[PDU_FLAGS] & ~PDU_FINAL;

    if (function < ABORT_TASK || function > LUN_RESET)
        return REFUSE(error, "task management function %u", function);
    return check_lun(terms, header, error);
}

static int check_purpose(const struct terms *terms,
                         const struct framing *framing, uint8_t *header,
                         struct storm_error *error)
{
    unsigned opcode = header[0] & ~PDU_IMMEDIATE;

    if (opcode == PDU_COMMAND)
        return check_command(terms, framing, header, error);
    /* Its LUN is reserved unless the target asked for the data. */
    if (opcode == PDU_DATA_OUT)
        return get64(header + PDU_LUN) ? check_lun(terms, header, error) : 0;
    if (opcode == PDU_TEXT_REQUEST)
        return REFUSE(error, "a text request, such as SendTargets");
    if (opcode == PDU_LOGIN_REQUEST)
        return REFUSE(error, "a second login");
    /* A target that expects no data might take it for the next header. */
    if (pdu_data_length(header))
        return REFUSE(error, "data with opcode %#x", opcode);
    if (opcode == PDU_TASK_REQUEST)
        return check_task(terms, header, error);
    if (opcode == PDU_NOP_OUT || opcode == PDU_LOGOUT_REQUEST)
        return 0;
    return REFUSE(error, "opcode %#x", opcode);
}

int request_check(const struct terms *terms, const struct framing *framing,
                  uint8_t *header, struct storm_error *error)
{
    uint32_t length = pdu_data_length(header);

    if (header[PDU_AHS_WORDS])
        return REFUSE(error, "an additional header");
    if (length > framing->max_data_length)
        return REFUSE(error, "a PDU of %u bytes, where the target takes %u",
                      length, framing->max_data_length);
    if (check_purpose(terms, framing, header, error) < 0)
        return -error->code;
    return padded(length) + (framing->data_digest && length ? DIGEST_SIZE : 0);
}
