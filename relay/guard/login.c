/* Targets differ in how they read an odd login: which of two keys counts,
 * whether case matters, whether PDUs are joined. So only a login that all of
 * them read alike is let through. */
#include "terms.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"

#define MAX_REQUESTS 16

static const char declarations[] =
    "InitiatorName,InitiatorAlias,TargetName,SessionType";
static const char digests[] = "HeaderDigest,DataDigest";
static const char security[] = "AuthMethod,CHAP_A,CHAP_I,CHAP_C,CHAP_N,CHAP_R";
static const char harmless[] =
    "MaxConnections,InitialR2T,ImmediateData,MaxRecvDataSegmentLength,"
    "MaxBurstLength,FirstBurstLength,DefaultTime2Wait,DefaultTime2Retain,"
    "MaxOutstandingR2T,DataPDUInOrder,DataSequenceInOrder";

/* Any other value would change where the target looks for a header. */
static const struct text_pair fixed[] = {
    {"ErrorRecoveryLevel", "0"},
    {"IFMarker", "No"},
    {"OFMarker", "No"},
    {"RDMAExtensions", "No"},
};

#define MALFORMED(error, ...)                                                  \
    storm_fail(error, LOGIN_INITIATOR_ERROR, __VA_ARGS__)

static bool among(const char *list, const char *item)
{
    return list_index(list, ',', item) >= 0;
}

static bool fits(const char *wanted, const char *given)
{
    return given && (!wanted || !strcmp(wanted, given));
}

int login_check_header(const uint8_t *header, enum pdu_opcode expected,
                       struct storm_error *error)
{
    if ((header[0] & ~PDU_IMMEDIATE) != (int)expected)
        return MALFORMED(error, "opcode %#x in a login", header[0]);
    if (header[PDU_AHS_WORDS])
        return MALFORMED(error, "an additional header in a login");
    if (pdu_data_length(header) > TEXT_PDU_SIZE)
        return MALFORMED(error, "a login PDU of over %d bytes", TEXT_PDU_SIZE);
    return 0;
}

static bool is_allowed(const struct login *login, enum login_stage stage,
                       const struct text_pair *pair, bool repeated)
{
    const char *answer = text_get(&login->answered, pair->key);

    for (size_t i = 0; i < COUNT(fixed); i++)
        if (!strcmp(pair->key, fixed[i].key))
            return !strcmp(pair->value, fixed[i].value);
    /* The box offers and the target settles, never the other way round. */
    if (among(digests, pair->key))
        return stage == STAGE_OPERATIONAL && (repeated || !answer) &&
               list_index("None;CRC32C;None,CRC32C;CRC32C,None", ';',
                          pair->value) >= 0;
    if (among(declarations, pair->key) || among(security, pair->key) ||
        among(harmless, pair->key))
        return true;
    return !strcmp(pair->value, "NotUnderstood") && answer;
}

/* libiscsi sends its keys again for as long as the target stays in a stage. */
static bool may_repeat(const struct login *login, const struct text_pair *pair,
                       const char *first)
{
    if (among(digests, pair->key))
        return fits(pair->value, text_get(&login->answered, pair->key));
    if (among(harmless, pair->key))
        return true;
    return !among(security, pair->key) && !strcmp(first, pair->value);
}

static int check_keys(struct login *login, const uint8_t *pdu,
                      struct storm_error *error)
{
    const uint8_t *data = pdu + PDU_HEADER_SIZE;
    uint32_t length = pdu_data_length(pdu);
    size_t cursor = login->asked.length;
    const char *news = login->asked.bytes + cursor;
    struct text_pair pair;

    text_append(&login->asked, data, length);
    if ((length && data[length - 1]) || !text_is_valid(&login->asked))
        return MALFORMED(error, "malformed login keys");
    while (text_next(&login->asked, &cursor, &pair)) {
        const char *first = text_get(&login->asked, pair.key);
        bool repeated = first != pair.value;

        if (repeated && !(first < news && may_repeat(login, &pair, first)))
            return MALFORMED(error, "a second %s", pair.key);
        if (!is_allowed(login, login_current_stage(pdu), &pair, repeated))
            return MALFORMED(error, "the key %s, or its value", pair.key);
    }
    return 0;
}

static int check_names(const struct text *keys, const struct terms *terms,
                       struct storm_error *error)
{
    const char *type = text_get(keys, "SessionType");
    const char *target = text_get(keys, "TargetName");
    const char *initiator = text_get(keys, "InitiatorName");

    if (type && strcmp(type, "Normal"))
        return storm_fail(error, LOGIN_FORBIDDEN, "a session of type %.32s",
                          type);
    if (!fits(terms->target_name, target))
        return storm_fail(error, LOGIN_NOT_FOUND, "a login to target %s",
                          target ? target : "(none)");
    if (!fits(terms->passthrough ? NULL : terms->initiator_name, initiator))
        return storm_fail(error, LOGIN_FORBIDDEN, "a login as initiator %s",
                          initiator ? initiator : "(none)");
    return 0;
}

int login_check_request(struct login *login, const struct terms *terms,
                        const uint8_t *pdu, struct storm_error *error)
{
    uint32_t length = pdu_data_length(pdu);

    if (++login->requests > MAX_REQUESTS)
        return MALFORMED(error, "a login of over %d steps", MAX_REQUESTS);
    if (pdu[PDU_FLAGS] & PDU_CONTINUE)
        return MALFORMED(error, "login keys that continue in another PDU");
    if (get16(pdu + PDU_TSIH))
        return MALFORMED(error, "a login that joins another session");
    for (uint32_t i = length; i < padded(length); i++)
        if (pdu[PDU_HEADER_SIZE + i])
            return MALFORMED(error, "text in a login's padding");
    if (check_keys(login, pdu, error) < 0)
        return -error->code;
    return check_names(&login->asked, terms, error);
}

/* Only the target's plain answer to an offer tells what it will do. */
static int settle_digest(const struct login *login, const char *key, bool *used,
                         struct storm_error *error)
{
    const char *offer = text_get(&login->asked, key);
    const char *answer = text_get(&login->answered, key);

    *used = offer && answer && !strcmp(answer, "CRC32C");
    if (*used || fits("None", answer ? answer : offer ? offer : "None"))
        return 0;
    return MALFORMED(error, "a login that left %s unsettled (%.32s, %.32s)",
                     key, offer ? offer : "no offer",
                     answer ? answer : "no answer");
}

/* It would be unclear which of two answers the target goes by. */
static bool is_of_two_minds(const struct text *answers)
{
    struct text_pair pair;

    for (size_t cursor = 0; text_next(answers, &cursor, &pair);)
        if ((among(digests, pair.key) ||
             !strcmp(pair.key, "MaxRecvDataSegmentLength")) &&
            strcmp(pair.value, text_get(answers, pair.key)))
            return true;
    return false;
}

static int settle_framing(struct login *login, struct storm_error *error)
{
    struct framing *framing = &login->framing;
    const char *limit = text_get(&login->answered, "MaxRecvDataSegmentLength");
    uint32_t declared = limit ? strtoul(limit, NULL, 0) : 0;

    if (!text_is_valid(&login->answered) || is_of_two_minds(&login->answered))
        return storm_fail(error, LOGIN_TARGET_ERROR,
                          "the target's malformed keys");
    framing->max_data_length = declared ? declared : TEXT_PDU_SIZE;
    if (settle_digest(login, "HeaderDigest", &framing->header_digest, error) <
            0 ||
        settle_digest(login, "DataDigest", &framing->data_digest, error) < 0)
        return -error->code;
    login->complete = true;
    return 0;
}

int login_check_reply(struct login *login, const uint8_t *pdu,
                      struct storm_error *error)
{
    unsigned status = get16(pdu + PDU_LOGIN_STATUS);

    /* Its keys would show the box an address on the storage network. */
    if (status != LOGIN_OK && status < LOGIN_INITIATOR_ERROR)
        return storm_fail(error, status, "the target's redirection");
    text_append(&login->answered, pdu + PDU_HEADER_SIZE, pdu_data_length(pdu));
    if (status == LOGIN_OK && pdu[PDU_FLAGS] & PDU_TRANSIT &&
        login_next_stage(pdu) == STAGE_FULL_FEATURE)
        return settle_framing(login, error);
    return 0;
}
