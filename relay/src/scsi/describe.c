#include "scsi/describe.h"

#include <gcrypt.h>
#include <stdlib.h>
#include <string.h>

#define REPLY_SIZE 256
#define VENDOR "StorM   "
#define PRODUCT "Volume          "
#define REVISION "1   "
#define NO_DEVICE 0x7f

/* Returns zeroed room for the reply. */
static uint8_t *begin(struct scsi_command *command)
{
    free(command->data);
    command->data = allocate_zeroed(REPLY_SIZE);
    return command->data;
}

static uint32_t end(struct scsi_command *command, uint32_t length,
                    uint32_t allocation)
{
    command->returns_data = true;
    command->length = MIN(length, allocation);
    return SENSE_NONE;
}

static size_t put_text(uint8_t *out, const char *text)
{
    memcpy(out, text, strlen(text));
    return strlen(text);
}

static uint64_t block_count(const struct lun *lun)
{
    const struct storm_geometry *geometry = storm_disk_geometry(lun->disk);

    return geometry->size / geometry->block_size;
}

static uint32_t block_size(const struct lun *lun)
{
    return storm_disk_geometry(lun->disk)->block_size;
}

static bool has_flag(const struct lun *lun, enum storm_disk_flag flag)
{
    return storm_disk_geometry(lun->disk)->flags & flag;
}

/* ---- INQUIRY. A page's function fills it in and returns its length. ---- */

static size_t standard_page(uint8_t *page)
{
    page[2] = 0x06; /* SPC-4 */
    page[3] = 0x12; /* Hierarchical LUNs; response format 2. */
    page[4] = 96 - 5;
    page[7] = 0x02; /* Command queueing. */
    put_text(page + 8, VENDOR PRODUCT REVISION);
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
    t10[3] = put_text(t10 + 4, VENDOR);
    t10[3] += put_text(t10 + 4 + t10[3], lun->serial);
    return t10 + 4 + t10[3] - page;
}

static size_t block_limits_page(const struct lun *lun, uint8_t *page)
{
    page[4] = 0x01; /* WRITE SAME needs a block count. */
    put32(page + 8, LUN_MAX_TRANSFER / block_size(lun));
    if (has_flag(lun, STORM_CAN_DISCARD)) {
        put32(page + 20, LUN_MAX_UNMAP / block_size(lun));
        put32(page + 24, LUN_MAX_UNMAP_RANGES);
    }
    put64(page + 36, LUN_MAX_TRANSFER / block_size(lun));
    return 64;
}

static size_t characteristics_page(const struct lun *lun, uint8_t *page)
{
    return 64; /* Nothing is known about the medium. */
}

static size_t provisioning_page(const struct lun *lun, uint8_t *page)
{
    if (has_flag(lun, STORM_CAN_DISCARD)) {
        page[5] = 0x80; /* UNMAP works, and promises no zeroes. */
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
    uint8_t *page = begin(command);
    size_t length = 0;

    if (cdb[1] & 0x01) {
        if (command->wrong_lun)
            return SENSE_NO_SUCH_LUN;
        length = vpd_page(command->lun, cdb[2], page);
    } else if (cdb[2] == 0) {
        page[0] = command->wrong_lun ? NO_DEVICE : 0;
        length = standard_page(page);
    }
    return length ? end(command, length, get16(cdb + 3)) : SENSE_INVALID_FIELD;
}

/* ---- MODE SENSE. Nothing can be changed. ---- */

static size_t mode_pages(uint8_t code, bool show_values, uint8_t *out)
{
    uint8_t *page = out;

    if (code == MODE_CACHING || code == MODE_ALL) {
        page[0] = MODE_CACHING;
        page[1] = 18;
        /* Whatever lies below may cache writes, so always ask for flushes. */
        page[2] = show_values ? 0x04 : 0;
        page += 2 + page[1];
    }
    if (code == MODE_CONTROL || code == MODE_ALL) {
        page[0] = MODE_CONTROL;
        page[1] = 10;
        page[3] = show_values ? 0x10 : 0; /* Commands may be reordered. */
        page += 2 + page[1];
    }
    return page - out;
}

uint32_t describe_modes(struct scsi_command *command)
{
    enum {
        CURRENT,
        CHANGEABLE,
        DEFAULT,
        SAVED
    } control = command->cdb[2] >> 6;
    const uint8_t *cdb = command->cdb;
    bool is_short = cdb[0] == SCSI_MODE_SENSE_6;
    size_t header = is_short ? 4 : 8;
    uint8_t *reply = begin(command);
    size_t length =
        mode_pages(cdb[2] & 0x3f, control != CHANGEABLE, reply + header);

    if (control == SAVED)
        return SENSE_SAVING_UNSUPPORTED;
    if (length == 0 || (cdb[3] != 0 && cdb[3] != 0xff))
        return SENSE_INVALID_FIELD;
    length += header;
    reply[is_short ? 2 : 3] =
        MODE_SUPPORTS_FUA |
        (has_flag(command->lun, STORM_READ_ONLY) ? MODE_WRITE_PROTECTED : 0);
    if (is_short)
        reply[0] = length - 1;
    else
        put16(reply, length - 2);
    return end(command, length, is_short ? cdb[4] : get16(cdb + 7));
}

/* ---- The rest ---- */

uint32_t describe_luns(struct scsi_command *command)
{
    uint8_t *reply = begin(command);

    put32(reply, 8);
    put16(reply + 8, lun_address(command->lun->number));
    return end(command, 16, get32(command->cdb + 6));
}

uint32_t describe_sense(struct scsi_command *command)
{
    if (command->cdb[1] & 0x01) /* Descriptor format. */
        return SENSE_INVALID_FIELD;
    if (command->wrong_lun) {
        sense_encode(begin(command), SENSE_NO_SUCH_LUN);
    } else {
        sense_encode(begin(command), *command->attention);
        *command->attention = SENSE_NONE;
    }
    return end(command, SENSE_SIZE, command->cdb[4]);
}

uint32_t describe_capacity_10(struct scsi_command *command)
{
    uint8_t *reply = begin(command);

    put32(reply, MIN(block_count(command->lun) - 1, UINT32_MAX));
    put32(reply + 4, block_size(command->lun));
    return end(command, 8, 8);
}

static uint32_t describe_capacity_16(struct scsi_command *command)
{
    uint8_t *reply = begin(command);

    put64(reply, block_count(command->lun) - 1);
    put32(reply + 8, block_size(command->lun));
    reply[14] = has_flag(command->lun, STORM_CAN_DISCARD) ? CAPACITY_THIN : 0;
    return end(command, 32, get32(command->cdb + 10));
}

/* "Mapped or unknown" is the one answer that is true through any service. */
static uint32_t describe_lba_status(struct scsi_command *command)
{
    uint64_t first = get64(command->cdb + 2);
    uint8_t *reply = begin(command);

    if (first >= block_count(command->lun))
        return SENSE_OUT_OF_RANGE;
    put32(reply, 20);
    put64(reply + 8, first);
    put32(reply + 16, MIN(block_count(command->lun) - first, INT32_MAX));
    return end(command, 24, get32(command->cdb + 10));
}

uint32_t describe_service_action(struct scsi_command *command)
{
    switch (command->cdb[1] & 0x1f) {
    case SCSI_READ_CAPACITY_16:
        return describe_capacity_16(command);
    case SCSI_GET_LBA_STATUS:
        return describe_lba_status(command);
    default:
        return SENSE_INVALID_FIELD;
    }
}
