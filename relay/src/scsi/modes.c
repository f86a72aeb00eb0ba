#include "scsi/modes.h"

#define PAGE_ROOM 32
#define PAGE_CODE 0x3f
#define PAGE_SAVABLE 0x80
#define SELECT_PAGE_FORMAT 0x10
#define SELECT_SAVE 0x01
#define CONTROL_PROTECTION 4 /* The byte of the control page that has: */
#define CONTROL_WRITE_PROTECT 0x08

enum view {
    CURRENT,
    CHANGEABLE,
    DEFAULT,
    SAVED,
};

/* Fills in a page, or all of them, and returns the length; 0 if none. */
static size_t put_pages(const struct lun *lun, uint8_t code, enum view view,
                        uint8_t *out)
{
    uint8_t *page = out;

    if (code == MODE_CACHING || code == MODE_ALL) {
        page[0] = MODE_CACHING;
        page[1] = 18;
        /* Whatever lies below may cache writes, so always ask for flushes. */
        page[2] = view == CHANGEABLE ? 0 : 0x04;
        page += 2 + page[1];
    }
    if (code == MODE_CONTROL || code == MODE_ALL) {
        page[0] = MODE_CONTROL;
        page[1] = 10;
        if (view == CHANGEABLE || (view == CURRENT && lun->write_protected))
            page[CONTROL_PROTECTION] = CONTROL_WRITE_PROTECT;
        if (view != CHANGEABLE) {
            page[3] = 0x10; /* Commands may be reordered. */
            page[5] = 0x40; /* What another port aborts gets a status. */
        }
        page += 2 + page[1];
    }
    return page - out;
}

static bool is_short(const struct scsi_command *command)
{
    return cdb_length(command->cdb[0]) == 6;
}

static size_t header_size(const struct scsi_command *command)
{
    return is_short(command) ? 4 : 8;
}

static uint32_t list_length(const struct scsi_command *command)
{
    return is_short(command) ? command->cdb[4] : get16(command->cdb + 7);
}

uint32_t modes_sense(struct scsi_command *command)
{
    const struct lun *lun = command->lun;
    const uint8_t *cdb = command->cdb;
    enum view view = cdb[2] >> 6;
    uint8_t *reply = reply_begin(command, header_size(command) + PAGE_ROOM);
    size_t length =
        put_pages(lun, cdb[2] & PAGE_CODE, view, reply + header_size(command));
    bool is_protected =
        lun->write_protected || lun_has_flag(lun, STORM_READ_ONLY);

    if (view == SAVED)
        return SENSE_SAVING_UNSUPPORTED;
    if (length == 0 || (cdb[3] != 0 && cdb[3] != 0xff))
        return SENSE_INVALID_FIELD;
    length += header_size(command);
    reply[is_short(command) ? 2 : 3] =
        MODE_SUPPORTS_FUA | (is_protected ? MODE_WRITE_PROTECTED : 0);
    if (is_short(command))
        reply[0] = length - 1;
    else
        put16(reply, length - 2);
    return reply_end(command, length, list_length(command));
}

/* Whether a page differs from the present one only where it may. */
static bool may_select(const struct lun *lun, const uint8_t *page)
{
    uint8_t current[PAGE_ROOM] = {0}, changeable[PAGE_ROOM] = {0};
    uint8_t code = page[0] & ~PAGE_SAVABLE;
    size_t length = put_pages(lun, code, CURRENT, current);

    if (code == MODE_ALL || length != 2u + page[1])
        return false;
    put_pages(lun, code, CHANGEABLE, changeable);
    for (size_t i = 2; i < length; i++)
        if ((page[i] ^ current[i]) & ~changeable[i])
            return false;
    return true;
}

/* A block descriptor may restate the block size, and changes nothing. */
static bool may_describe(const struct lun *lun, const uint8_t *descriptor,
                         size_t length)
{
    return length == 0 ||
           (length == 8 && get24(descriptor + 5) == lun_block_size(lun)) ||
           (length == 16 && get32(descriptor + 12) == lun_block_size(lun));
}

uint32_t modes_select(struct scsi_command *command)
{
    struct lun *lun = command->lun;
    const uint8_t *list = command->data;
    size_t at = header_size(command), end = list_length(command);
    bool protect = lun->write_protected;

    if (command->cdb[1] & SELECT_SAVE ||
        (end && !(command->cdb[1] & SELECT_PAGE_FORMAT)))
        return SENSE_INVALID_FIELD;
    command->length = end;
    if (end == 0)
        return SENSE_NONE;
    if (command->received < end || end < at)
        return SENSE_PARAMETER_LIST_LENGTH;

    size_t described = is_short(command) ? list[3] : get16(list + 6);
    if (described > end - at)
        return SENSE_PARAMETER_LIST_LENGTH;
    if (!may_describe(lun, list + at, described))
        return SENSE_INVALID_PARAMETER;
    for (at += described; at < end; at += 2 + list[at + 1]) {
        if (end - at < 2 || end - at - 2 < list[at + 1])
            return SENSE_PARAMETER_LIST_LENGTH;
        if (!may_select(lun, list + at))
            return SENSE_INVALID_PARAMETER;
        if ((list[at] & PAGE_CODE) == MODE_CONTROL)
            protect = list[at + CONTROL_PROTECTION] & CONTROL_WRITE_PROTECT;
    }
    if (protect != lun->write_protected)
        lun_raise_attention(lun, SENSE_MODES_CHANGED, command->nexus);
    lun->write_protected = protect;
    return SENSE_NONE;
}
