#include "passive/negotiation.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Each result is the lesser of the two ends' values, so it is enough to lower
 * what they say. Anything more would spread a session over connections, or
 * change where a PDU begins. */
static const struct text_pair ceilings[] = {
    {"ErrorRecoveryLevel", "0"}, {"MaxConnections", "1"},  {"IFMarker", "No"},
    {"OFMarker", "No"},          {"RDMAExtensions", "No"},
};

/* The keys of the PDU in hand. */
static struct text given;

/* Not all targets mind the case of a key. */
static bool is(const struct text_pair *pair, const char *key)
{
    return !strcasecmp(pair->key, key);
}

static int read_keys(const uint8_t *header, const uint8_t *data,
                     struct storm_error *error)
{
    text_clear(&given);
    text_append(&given, data, pdu_data_length(header));
    if (header[PDU_FLAGS] & PDU_CONTINUE)
        return storm_fail(error, EPROTO,
                          "keys continue in another PDU, which passive mode "
                          "does not support");
    if (!text_is_valid(&given))
        return storm_fail(error, EPROTO, "the keys are malformed");
    return 0;
}

static void add_within_bounds(struct text *out, const struct text_pair *pair)
{
    const char *value = pair->value;
    uint32_t length;

    if (is(pair, "MaxRecvDataSegmentLength") &&
        text_parse_number(value, OUR_SEGMENT_LENGTH, UINT32_MAX, &length)) {
        text_add_number(out, pair->key, OUR_SEGMENT_LENGTH);
        return;
    }
    for (size_t i = 0; i < COUNT(ceilings); i++)
        if (is(pair, ceilings[i].key) &&
            list_index("Reject,Irrelevant,NotUnderstood", ',', value) < 0)
            value = ceilings[i].value;
    text_add(out, pair->key, value);
}

/* Puts the keys that may go on in place of those given. A target with no
 * address is understood to be where it was asked. */
static int write_keys(const struct negotiation *negotiation, uint8_t *header,
                      uint8_t *data, struct storm_error *error)
{
    static struct text out;
    struct text_pair pair;

    text_clear(&out);
    for (size_t cursor = 0; text_next(&given, &cursor, &pair);)
        if (!is(&pair, "TargetAddress") &&
            !(is(&pair, "TargetName") &&
              strcasecmp(pair.value, negotiation->target)))
            add_within_bounds(&out, &pair);
    if (out.overflowed || out.length > pdu_data_length(header))
        return storm_fail(error, EPROTO, "the keys are malformed");
    memcpy(data, out.bytes, out.length);
    put24(header + PDU_DATA_LENGTH, out.length);
    return 0;
}

int negotiate_text(const struct negotiation *negotiation, uint8_t *header,
                   uint8_t *data, struct storm_error *error)
{
    if (read_keys(header, data, error) < 0)
        return -error->code;
    return write_keys(negotiation, header, data, error);
}

/* ---- Logins ---- */

bool asks_for_discovery(const uint8_t *header, const uint8_t *data)
{
    text_clear(&given);
    text_append(&given, data, pdu_data_length(header));

    const char *type = text_get(&given, "SessionType");
    return type && !strcmp(type, "Discovery");
}

/* Either end may make the offer, and the answer comes last. */
static void note_digests(struct framing *framing)
{
    struct text_pair pair;

    for (size_t cursor = 0; text_next(&given, &cursor, &pair);) {
        if (is(&pair, "HeaderDigest"))
            framing->header_digest = !strcmp(pair.value, "CRC32C");
        if (is(&pair, "DataDigest"))
            framing->data_digest = !strcmp(pair.value, "CRC32C");
    }
}

static int refuse(struct negotiation *negotiation, enum login_status status,
                  const char *why, struct storm_error *error)
{
    negotiation->refusal = status;
    return storm_fail(error, EACCES, "%s", why);
}

static int note_names(struct negotiation *negotiation,
                      struct storm_error *error)
{
    struct text_pair pair;

    for (size_t cursor = 0; text_next(&given, &cursor, &pair);) {
        if (is(&pair, "InitiatorName"))
            snprintf(negotiation->initiator, sizeof negotiation->initiator,
                     "%s", pair.value);
        if (is(&pair, "CHAP_N"))
            snprintf(negotiation->account, sizeof negotiation->account, "%s",
                     pair.value);
        if (is(&pair, "SessionType") && strcmp(pair.value, "Normal"))
            return refuse(negotiation, LOGIN_INITIATOR_ERROR,
                          "the session is not a normal one", error);
        if (is(&pair, "TargetName") &&
            strcasecmp(pair.value, negotiation->target))
            return refuse(negotiation, LOGIN_NOT_FOUND,
                          "it asked for another target", error);
    }
    return 0;
}

static int note_first_request(struct negotiation *negotiation,
                              const uint8_t *header, struct storm_error *error)
{
    negotiation->has_begun = true;
    memcpy(negotiation->isid, header + PDU_ISID, ISCSI_ISID_SIZE);
    if (!*negotiation->initiator || !text_get(&given, "TargetName"))
        return refuse(negotiation, LOGIN_MISSING_PARAMETER,
                      "it did not name both ends", error);
    if (get16(header + PDU_TSIH))
        return refuse(negotiation, LOGIN_NO_SUCH_SESSION,
                      "it asked to join another session", error);
    return 0;
}

int negotiate_login_request(struct negotiation *negotiation, uint8_t *header,
                            uint8_t *data, struct storm_error *error)
{
    negotiation->tag = get32(header + PDU_TASK_TAG);
    negotiation->refusal = LOGIN_INITIATOR_ERROR;
    if (negotiation->awaits_reply)
        return storm_fail(error, EPROTO, "it did not wait for a reply");
    if (read_keys(header, data, error) < 0 ||
        note_names(negotiation, error) < 0 ||
        (!negotiation->has_begun &&
         note_first_request(negotiation, header, error) < 0) ||
        write_keys(negotiation, header, data, error) < 0)
        return -error->code;
    note_digests(&negotiation->framing);
    negotiation->awaits_reply = true;
    negotiation->refusal = LOGIN_OK;
    return 0;
}

int negotiate_login_reply(struct negotiation *negotiation, uint8_t *header,
                          uint8_t *data, struct storm_error *error)
{
    unsigned status = get16(header + PDU_LOGIN_STATUS);

    if (status != LOGIN_OK) {
        negotiation->refusal = status;
        return storm_fail(error, EACCES, "it answered with status %04x",
                          status);
    }
    if (negotiate_text(negotiation, header, data, error) < 0)
        return -error->code;
    note_digests(&negotiation->framing);
    negotiation->awaits_reply = false;
    negotiation->is_complete = header[PDU_FLAGS] & PDU_TRANSIT &&
                               login_next_stage(header) == STAGE_FULL_FEATURE;
    return 0;
}
