#include "iscsi/params.h"

#include <errno.h>
#include <string.h>

#define LENGTH_MAX 0xffffff
#define NOT_KEPT PARAM_COUNT
#define NOT_OFFERED UINT32_MAX

/* How the two sides' values make the result. */
enum kind {
    DECLARED,
    LOWER,
    HIGHER,
    BOTH,
    EITHER,
    DIGEST,
    CLASSIC_REPORTING,
    REJECTED,
};

static const struct rule {
    const char *key;
    enum kind kind;
    enum param param;
    uint32_t low, high, standard, as_target, as_initiator;
} rules[] = {
    {"MaxRecvDataSegmentLength", DECLARED, PARAM_PEER_SEGMENT_LENGTH, 512,
     LENGTH_MAX, 8 * KIB, OUR_SEGMENT_LENGTH, OUR_SEGMENT_LENGTH},
    {"MaxBurstLength", LOWER, PARAM_MAX_BURST, 512, LENGTH_MAX, 256 * KIB,
     4 * MIB, 4 * MIB},
    {"FirstBurstLength", LOWER, PARAM_FIRST_BURST, 512, LENGTH_MAX, 64 * KIB,
     256 * KIB, 256 * KIB},
    {"InitialR2T", EITHER, PARAM_INITIAL_R2T, 0, 1, true, false, false},
    {"ImmediateData", BOTH, PARAM_IMMEDIATE_DATA, 0, 1, true, true, true},
    {"HeaderDigest", DIGEST, PARAM_HEADER_DIGEST, 0, 1, 0, 0, 0},
    {"DataDigest", DIGEST, PARAM_DATA_DIGEST, 0, 1, 0, 0, 0},
    {"MaxConnections", LOWER, NOT_KEPT, 1, 65535, 1, 1, 1},
    {"MaxOutstandingR2T", LOWER, NOT_KEPT, 1, 65535, 1, 1, 1},
    {"ErrorRecoveryLevel", LOWER, NOT_KEPT, 0, 2, 0, 0, 0},
    {"DefaultTime2Wait", HIGHER, NOT_KEPT, 0, 3600, 2, 0, 0},
    {"DefaultTime2Retain", LOWER, NOT_KEPT, 0, 3600, 20, 0, 0},
    {"DataPDUInOrder", EITHER, NOT_KEPT, 0, 1, true, true, true},
    {"DataSequenceInOrder", EITHER, NOT_KEPT, 0, 1, true, true, true},
    /* From here on, keys are answered but not offered: older targets do not
     * know some, and the markers are obsolete. */
    {"iSCSIProtocolLevel", LOWER, NOT_KEPT, 0, 31, 1, 1, NOT_OFFERED},
    {"TaskReporting", CLASSIC_REPORTING, NOT_KEPT, 0, 0, 0, 0, NOT_OFFERED},
    {"IFMarker", BOTH, NOT_KEPT, 0, 1, false, false, NOT_OFFERED},
    {"OFMarker", BOTH, NOT_KEPT, 0, 1, false, false, NOT_OFFERED},
    {"IFMarkInt", REJECTED, NOT_KEPT, 0, 0, 0, 0, NOT_OFFERED},
    {"OFMarkInt", REJECTED, NOT_KEPT, 0, 0, 0, 0, NOT_OFFERED},
};

/* Keys that need no answer, or that the login code deals with. */
static const char other_keys[] =
    "InitiatorName,InitiatorAlias,TargetName,TargetAlias,TargetAddress,"
    "TargetPortalGroupTag,SessionType,AuthMethod,CHAP_A,CHAP_I,CHAP_C,CHAP_N,"
    "CHAP_R";

static bool is_boolean(const struct rule *rule)
{
    return rule->kind == BOTH || rule->kind == EITHER;
}

static bool is_refusal(const char *value)
{
    return list_index("Reject,Irrelevant,NotUnderstood", ',', value) >= 0;
}

/* Returns NULL, having answered if need be, for a key that has no rule. */
static const struct rule *find_rule(const struct text_pair *pair,
                                    struct text *out)
{
    if (is_refusal(pair->value) || list_index(other_keys, ',', pair->key) >= 0)
        return NULL;
    for (size_t i = 0; i < COUNT(rules); i++)
        if (!strcmp(rules[i].key, pair->key))
            return &rules[i];
    text_add(out, pair->key, "NotUnderstood");
    return NULL;
}

static bool parse_value(const struct rule *rule, const char *text,
                        uint32_t *value)
{
    *value = 0;
    if (rule->kind == REJECTED)
        return false;
    if (rule->kind == CLASSIC_REPORTING)
        return list_index(text, ',', "RFC3720") >= 0;
    if (rule->kind == DIGEST) {
        int none = list_index(text, ',', "None");
        int crc = list_index(text, ',', "CRC32C");

        *value = crc >= 0 && (none < 0 || crc < none);
        return none >= 0 || crc >= 0;
    }
    if (is_boolean(rule)) {
        *value = list_index("No,Yes", ',', text);
        return *value <= 1;
    }
    return text_parse_number(text, rule->low, rule->high, value);
}

static void add_value(struct text *out, const struct rule *rule, uint32_t value)
{
    if (rule->kind == DIGEST)
        text_add(out, rule->key, value ? "CRC32C" : "None");
    else if (rule->kind == CLASSIC_REPORTING)
        text_add(out, rule->key, "RFC3720");
    else if (is_boolean(rule))
        text_add(out, rule->key, value ? "Yes" : "No");
    else
        text_add_number(out, rule->key, value);
}

static uint32_t settle(struct params *params, const struct rule *rule,
                       uint32_t ours, uint32_t theirs)
{
    uint32_t result = theirs;

    if (rule->kind == LOWER || rule->kind == BOTH)
        result = MIN(ours, theirs);
    else if (rule->kind == HIGHER || rule->kind == EITHER)
        result = MAX(ours, theirs);
    if (rule->param != NOT_KEPT)
        params->value[rule->param] = result;
    return result;
}

void params_init(struct params *params)
{
    for (size_t i = 0; i < COUNT(rules); i++)
        if (rules[i].param != NOT_KEPT)
            params->value[rules[i].param] = rules[i].standard;
}

void params_declare(struct text *out)
{
    for (size_t i = 0; i < COUNT(rules); i++)
        if (rules[i].kind == DECLARED)
            add_value(out, &rules[i], rules[i].as_target);
}

/* The first burst may not be the longer, in whichever order the two come. */
static uint32_t longest_burst(const struct params *params,
                              const struct text *offers)
{
    const char *offer = text_get(offers, "MaxBurstLength");
    uint32_t length;

    if (offer && text_parse_number(offer, 512, LENGTH_MAX, &length))
        return length;
    return params->value[PARAM_MAX_BURST];
}

static void limit_first_burst(struct params *params)
{
    params->value[PARAM_FIRST_BURST] =
        MIN(params->value[PARAM_FIRST_BURST], params->value[PARAM_MAX_BURST]);
}

static void answer(struct params *params, const struct rule *rule,
                   const char *offer, uint32_t longest, struct text *out)
{
    uint32_t value;

    if (!parse_value(rule, offer, &value)) {
        text_add(out, rule->key, "Reject");
        return;
    }
    if (rule->param == PARAM_FIRST_BURST)
        value = MIN(value, longest);
    value = settle(params, rule, rule->as_target, value);
    if (rule->kind != DECLARED)
        add_value(out, rule, value);
}

void params_answer(struct params *params, const struct text *offers,
                   struct text *out)
{
    struct text_pair pair;
    uint32_t longest = longest_burst(params, offers);

    for (size_t cursor = 0; text_next(offers, &cursor, &pair);) {
        const struct rule *rule = find_rule(&pair, out);

        if (rule)
            answer(params, rule, pair.value, longest, out);
    }
    limit_first_burst(params);
}

static const char *digest_offer(const struct rule *rule, enum digests digests)
{
    enum digests which =
        rule->param == PARAM_HEADER_DIGEST ? DIGESTS_HEADER : DIGESTS_DATA;

    if (digests == DIGESTS_NONE)
        return "None";
    return digests & which ? "CRC32C" : "None,CRC32C";
}

void params_offer(enum digests digests, struct text *out)
{
    for (const struct rule *rule = rules; rule < rules + COUNT(rules); rule++)
        if (rule->kind == DIGEST)
            text_add(out, rule->key, digest_offer(rule, digests));
        else if (rule->as_initiator != NOT_OFFERED)
            add_value(out, rule, rule->as_initiator);
}

int params_check(const struct params *params, enum digests digests,
                 struct storm_error *error)
{
    for (const struct rule *rule = rules; rule < rules + COUNT(rules); rule++) {
        if (rule->kind != DIGEST)
            continue;

        const char *offer = digest_offer(rule, digests);
        if (list_index(offer, ',',
                       params->value[rule->param] ? "CRC32C" : "None") < 0)
            return storm_fail(error, EPROTO,
                              "the target does not agree to %s=%s", rule->key,
                              offer);
    }
    return 0;
}

int params_accept(struct params *params, const struct text *answers,
                  struct text *out, struct storm_error *error)
{
    struct text_pair pair;
    uint32_t value;

    for (size_t cursor = 0; text_next(answers, &cursor, &pair);) {
        const struct rule *rule = find_rule(&pair, out);

        if (!rule)
            continue;
        if (rule->as_initiator == NOT_OFFERED)
            answer(params, rule, pair.value, LENGTH_MAX, out);
        else if (parse_value(rule, pair.value, &value))
            settle(params, rule, rule->as_initiator, value);
        else
            return storm_fail(error, EPROTO,
                              "the target wants %s=%s, which is not supported",
                              pair.key, pair.value);
    }
    limit_first_burst(params);
    return 0;
}
