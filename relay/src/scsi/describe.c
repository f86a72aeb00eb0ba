#include "scsi/describe.h"

#include <gcrypt.h>
#include <string.h>

#include "scsi/compare.h"

#define REPLY_SIZE 256
#define REVISION "1   "
#define NO_DEVICE 0x7f

static size_t put_text(uint8_t *out, const char *text)
{
    memcpy(out, text, strlen(text));
    return strlen(text);
}

/* ---- INQUIRY. A page's function fills it in and returns its length. ---- */

static size_t standard_page(uint8_t *page)
{
    page[2] = 0x06; /* SPC-4 */
    page[3] = 0x12; /* Hierarchical LUNs; response format 2. */
    page[4] = 96 - 5;
    page[7] = 0x02; /* Command queueing. */
    put_text(page + 8, OUR_VENDOR OUR_PRODUCT REVISION);
    put16(page + 58, 0x0960); /* iSCSI */
    put16(page + 60, 0x0460); /* SPC-4 */
    put16(page + 62, 0x04c0); /* SBC-3 */
    return 96;
}

static size_t serial_page(const struct lun *lun, uint8_t *page)
{
    return 4 + put_text(page + 4, lun->serial);
}

/* Hosts name the disk by these, so they may never change for a given serial. */
static size_t identification_page(const struct lun *lun, uint8_t *page)
{
    uint8_t *naa = page + 4, *t10 = naa + 12, hash[32];

    gcry_md_hash_buffer(GCRY_MD_SHA256, hash, lun->serial, strlen(lun->serial));
    put32(naa, 0x01030008); /* Binary, NAA, 8 bytes. */
    memcpy(naa + 4, hash, 8);
    naa[4] = 0x30 | (hash[0] & 0x0f); /* Locally assigned. */

    put16(t10, 0x0201); /* ASCII, T10 vendor id. */
    t10[3] = put_text(t10 + 4, OUR_VENDOR);
    t10[3] += put_text(t10 + 4 + t10[3], lun->serial);
    return t10 + 4 + t10[3] - page;
}

static size_t block_limits_page(const struct lun *lun, uint8_t *page)
{
    page[5] = COMPARE_MAX_BLOCKS;
    put32(page + 8, LUN_MAX_TRANSFER / lun_block_size(lun));
    if (lun_has_flag(lun, STORM_CAN_DISCARD)) {
        put32(page + 20, LUN_MAX_UNMAP / lun_block_size(lun));
        put32(page + 24, LUN_MAX_UNMAP_RANGES);
    }
    put64(page + 36, LUN_MAX_TRANSFER / lun_block_size(lun));
    return 64;
}

static size_t characteristics_page(const struct lun *lun, uint8_t *page)
{
    return 64; /* Nothing is known about the medium. */
}

static size_t provisioning_page(const struct lun *lun, uint8_t *page)
{
    if (lun_has_flag(lun, STORM_CAN_DISCARD)) {
        page[5] = 0xe0; /* UNMAP, and WRITE SAME's bit; no zeroes promised. */
        page[6] = 0x02; /* Thin. */
    }
    return 8;
}

static const struct {
    enum vpd_page code;
    size_t (*fill)(const struct lun *lun, uint8_t *page);
} vpd_pages[] = {
    {VPD_SERIAL, serial_page},
    {VPD_IDENTIFICATION, identification_page},
    {VPD_BLOCK_LIMITS, block_limits_page},
    {VPD_CHARACTERISTICS, characteristics_page},
    {VPD_PROVISIONING, provisioning_page},
};

/* Returns 0 for a page that does not exist. */
static size_t vpd_page(const struct lun *lun, uint8_t code, uint8_t *page)
{
    size_t length = code == VPD_SUPPORTED ? 5 : 0;

    for (size_t i = 0; i < COUNT(vpd_pages); i++) {
        if (code == VPD_SUPPORTED)
            page[length++] = vpd_pages[i].code;
        else if (code == vpd_pages[i].code)
            length = vpd_pages[i].fill(lun, page);
    }
    page[1] = code;
    put16(page + 2, length - 4);
    return length;
}

uint32_t describe_inquiry(struct scsi_command *command)
{
    const uint8_t *cdb = command->cdb;
    uint8_t *page = reply_begin(command, REPLY_SIZE);
    size_t length = 0;

    if (cdb[1] & 0x01) {
        if (command->wrong_lun)
            return SENSE_NO_SUCH_LUN;
        length = vpd_page(command->lun, cdb[2], page);
    } else if (cdb[2] == 0) {
        page[0] = command->wrong_lun ? NO_DEVICE : 0;
        length = standard_page(page);
    }
    return length ? reply_end(command, length, get16(cdb + 3))
                  : SENSE_INVALID_FIELD;
}

/* ---- The rest ---- */

uint32_t describe_luns(struct scsi_command *command)
{
    enum {
        ORDINARY,
        WELL_KNOWN,
        ALL
    } select = command->cdb[2];
    uint8_t *reply = reply_begin(command, REPLY_SIZE);

    if (select > ALL)
        return SENSE_INVALID_FIELD;
    put32(reply, select == WELL_KNOWN ? 0 : 8);
    put16(reply + 8, lun_address(command->lun->number));
    return reply_end(command, 8 + get32(reply), get32(command->cdb + 6));
}

uint32_t describe_sense(struct scsi_command *command)
{
    if (command->cdb[1] & 0x01) /* Descriptor format. */
        return SENSE_INVALID_FIELD;
    sense_encode(reply_begin(command, REPLY_SIZE),
                 command->wrong_lun ? SENSE_NO_SUCH_LUN
                                    : nexus_take_attention(command->nexus));
    return reply_end(command, SENSE_SIZE, command->cdb[4]);
}

uint32_t describe_capacity_10(struct scsi_command *command)
{
    uint8_t *reply = reply_begin(command, REPLY_SIZE);

    put32(reply, MIN(lun_block_count(command->lun) - 1, UINT32_MAX));
    put32(reply + 4, lun_block_size(command->lun));
    return reply_end(command, 8, 8);
}

uint32_t describe_capacity_16(struct scsi_command *command)
{
    uint8_t *reply = reply_begin(command, REPLY_SIZE);

    put64(reply, lun_block_count(command->lun) - 1);
    put32(reply + 8, lun_block_size(command->lun));
    reply[14] =
        lun_has_flag(command->lun, STORM_CAN_DISCARD) ? CAPACITY_THIN : 0;
    return reply_end(command, 32, get32(command->cdb + 10));
}

/* "Mapped or unknown" is the one answer that is true through any service. */
uint32_t describe_lba_status(struct scsi_command *command)
{
    uint64_t first = get64(command->cdb + 2);
    uint8_t *reply = reply_begin(command, REPLY_SIZE);

    if (first >= lun_block_count(command->lun))
        return SENSE_OUT_OF_RANGE;
    put32(reply, 20);
    put64(reply + 8, first);
    put32(reply + 16, MIN(lun_block_count(command->lun) - first, INT32_MAX));
    return reply_end(command, 24, get32(command->cdb + 10));
}

/* Whichever list is asked for, in whichever format, it is empty. */
uint32_t describe_defects(struct scsi_command *command)
{
    const uint8_t *cdb = command->cdb;
    uint8_t *reply = reply_begin(command, REPLY_SIZE);

    if (cdb[0] == SCSI_READ_DEFECT_DATA_10) {
        reply[1] = cdb[2] & 0x1f;
        return reply_end(command, 4, get16(cdb + 7));
    }
    reply[1] = cdb[1] & 0x1f;
    return reply_end(command, 8, get32(cdb + 6));
}

uint32_t describe_task_functions(struct scsi_command *command)
{
    bool is_extended = command->cdb[2] & 0x80;
    uint8_t *reply = reply_begin(command, REPLY_SIZE);

    /* ABORT TASK, ABORT TASK SET, CLEAR TASK SET, and the two resets. */
    reply[0] = 0xda;
    reply[3] = is_extended ? 12 : 0;
    return reply_end(command, 4 + reply[3], get32(command->cdb + 6));
}
