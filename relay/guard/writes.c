#include "writes.h"

#include <string.h>

/* Returns an index, which is count if the header's task is no open write. */
static size_t find(const struct writes *writes, const uint8_t *header)
{
    uint32_t tag = get32(header + PDU_TASK_TAG);
    size_t at = 0;

    while (at < writes->count && writes->open[at].tag != tag)
        at++;
    return at;
}

static void forget(struct writes *writes, size_t at)
{
    writes->count--;
    memmove(&writes->open[at], &writes->open[at + 1],
            (writes->count - at) * sizeof *writes->open);
}

static int follow_data(struct writes *writes, const uint8_t *header,
                       struct storm_error *error)
{
    size_t at = find(writes, header);
    if (at == writes->count)
        return storm_fail(error, EPERM, "data that no write is waiting for");

    struct open_write *write = &writes->open[at];
    uint32_t offset = get32(header + PDU_OFFSET);
    uint32_t length = pdu_data_length(header);
    if (offset != write->sent || length > write->length - write->sent)
        return storm_fail(error, EPERM,
                          "%u bytes at offset %u of a write that has had %u "
                          "of its %u",
                          length, offset, write->sent, write->length);
    write->sent += length;
    if (write->sent == write->length)
        forget(writes, at);
    return 0;
}

/* Replies pass unread, so a write that the target has ended early stays until
 * its tag is used again, or its room is needed. */
static void follow_command(struct writes *writes, const uint8_t *header)
{
    size_t namesake = find(writes, header);
    struct open_write write = {
        .tag = get32(header + PDU_TASK_TAG),
        .sent = pdu_data_length(header),
        .length = get32(header + PDU_EXPECTED_LENGTH),
    };

    if (namesake < writes->count)
        forget(writes, namesake);
    if (!(header[PDU_FLAGS] & PDU_WRITES) || write.sent == write.length)
        return;
    if (writes->count == MAX_OPEN_WRITES)
        forget(writes, 0);
    writes->open[writes->count++] = write;
}

int writes_follow(struct writes *writes, const uint8_t *header,
                  struct storm_error *error)
{
    if (pdu_opcode(header) == PDU_DATA_OUT)
        return follow_data(writes, header, error);
    if (pdu_opcode(header) == PDU_COMMAND)
        follow_command(writes, header);
    return 0;
}
