#include "passthrough.h"

#include <string.h>

/* Under one name, two hosts with equal ISIDs would end each other's sessions.
 * The first bytes, which give the ISID's kind, stay. */
static void mix_into_isid(uint8_t *pdu, const char *host)
{
    uint8_t *tail = pdu + PDU_ISID + ISCSI_ISID_SIZE - 4;

    put32(tail, get32(tail) ^ digest_add(DIGEST_START, host, strlen(host)));
}

int passthrough_rename(const struct login *login, const struct terms *terms,
                       uint8_t *pdu, struct storm_error *error)
{
    static struct text given, renamed;
    uint8_t *keys = pdu + PDU_HEADER_SIZE;
    struct text_pair pair;

    text_clear(&given);
    text_clear(&renamed);
    text_append(&given, keys, pdu_data_length(pdu));
    for (size_t cursor = 0; text_next(&given, &cursor, &pair);)
        text_add(&renamed, pair.key,
                 strcmp(pair.key, "InitiatorName") ? pair.value
                                                   : terms->initiator_name);
    if (renamed.overflowed || renamed.length > TEXT_PDU_SIZE)
        return storm_fail(error, LOGIN_INITIATOR_ERROR,
                          "a login with no room for the binding's name");
    memset(keys, 0, padded(renamed.length));
    memcpy(keys, renamed.bytes, renamed.length);
    put24(pdu + PDU_DATA_LENGTH, renamed.length);
    mix_into_isid(pdu, text_get(&login->asked, "InitiatorName"));
    return 0;
}

static uint32_t sum_of(const uint8_t *header)
{
    return digest_add(DIGEST_START, header, PDU_HEADER_SIZE);
}

void passthrough_disarm(const struct terms *terms,
                        const struct framing *framing, uint8_t *header)
{
    uint8_t *digest = header + PDU_HEADER_SIZE;
    /* One that came damaged must not be made good. */
    bool sealed =
        framing->header_digest && digest_matches(digest, sum_of(header));

    put64(header + PDU_LUN, lun_field(terms->lun));
    memset(header + PDU_CDB, 0, CDB_SIZE);
    header[PDU_CDB] = SCSI_RESERVED_OPCODE;
    /* A write's data still follows. Nothing may come back. */
    if (!(header[PDU_FLAGS] & PDU_WRITES)) {
        header[PDU_FLAGS] &= ~PDU_READS;
        put32(header + PDU_EXPECTED_LENGTH, 0);
    }
    if (sealed)
        digest_put(digest, sum_of(header));
}
