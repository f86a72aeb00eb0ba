#include "iscsi/chap.h"

#include <gcrypt.h>
#include <resolv.h>
#include <string.h>

#include "core/util.h"

#define DIGEST_MAX 32

static const struct chap_algorithm {
    const char *number;
    int hash;
} algorithms[] = {
    {"5", GCRY_MD_MD5},
    {"6", GCRY_MD_SHA1},
    {"7", GCRY_MD_SHA256},
    {"8", GCRY_MD_SHA3_256},
};

/* The earliest in the list that is known and that libgcrypt allows. */
static const struct chap_algorithm *choose(const char *list)
{
    const struct chap_algorithm *chosen = NULL;
    int earliest = INT_MAX;

    for (size_t i = 0; i < COUNT(algorithms); i++) {
        int index = list_index(list, ',', algorithms[i].number);

        if (index >= 0 && index < earliest &&
            !gcry_md_test_algo(algorithms[i].hash)) {
            chosen = &algorithms[i];
            earliest = index;
        }
    }
    return chosen;
}

static int decode_binary(uint8_t *bytes, size_t room, const char *text)
{
    if (!strncasecmp(text, "0x", 2))
        return storm_hex_decode(bytes, room, text + 2);
    if (!strncasecmp(text, "0b", 2))
        return b64_pton(text + 2, bytes, room);
    return -1;
}

static void add_binary(struct text *out, const char *key, const uint8_t *bytes,
                       size_t length)
{
    char value[2 + 2 * DIGEST_MAX + 1] = "0x";

    storm_hex_encode(value + 2, bytes, length);
    text_add(out, key, value);
}

static size_t digest(const struct chap_challenge *challenge, const char *secret,
                     uint8_t out[DIGEST_MAX])
{
    gcry_buffer_t parts[] = {
        {.data = (void *)&challenge->id, .len = 1},
        {.data = (void *)secret, .len = strlen(secret)},
        {.data = (void *)challenge->bytes, .len = challenge->length},
    };
    int hash = challenge->algorithm->hash;

    if (gcry_md_hash_buffers(hash, 0, out, parts, COUNT(parts)))
        abort(); /* choose has tested the algorithm. */
    return gcry_md_get_algo_dlen(hash);
}

static void make_challenge(struct chap_challenge *challenge, struct text *out)
{
    challenge->length = gcry_md_get_algo_dlen(challenge->algorithm->hash);
    gcry_create_nonce(challenge->bytes, challenge->length);
    gcry_create_nonce(&challenge->id, 1);
    text_add_number(out, "CHAP_I", challenge->id);
    add_binary(out, "CHAP_C", challenge->bytes, challenge->length);
}

bool chap_issue(struct chap_challenge *challenge, const char *offered,
                struct text *out)
{
    challenge->algorithm = choose(offered);
    if (!challenge->algorithm)
        return false;
    text_add(out, "CHAP_A", challenge->algorithm->number);
    make_challenge(challenge, out);
    return true;
}

void chap_issue_back(struct chap_challenge *challenge, const struct text *keys,
                     struct text *out)
{
    challenge->algorithm = choose(text_get(keys, "CHAP_A"));
    make_challenge(challenge, out);
}

bool chap_verify(const struct chap_challenge *challenge, const char *secret,
                 const char *response)
{
    uint8_t right[DIGEST_MAX], given[2 * DIGEST_MAX], difference = 0;
    size_t length = digest(challenge, secret, right);

    if (decode_binary(given, sizeof given, response) != (int)length)
        return false;
    for (size_t i = 0; i < length; i++) /* In constant time. */
        difference |= right[i] ^ given[i];
    return difference == 0;
}

/* All but the algorithm. */
static bool read_challenge(struct chap_challenge *challenge,
                           const struct text *keys)
{
    const char *id = text_get(keys, "CHAP_I");
    const char *bytes = text_get(keys, "CHAP_C");
    uint32_t number;

    if (!id || !bytes || !text_parse_number(id, 0, UINT8_MAX, &number))
        return false;

    int length =
        decode_binary(challenge->bytes, sizeof challenge->bytes, bytes);
    challenge->id = number;
    challenge->length = length;
    return length > 0;
}

static void add_response(const struct chap_challenge *challenge,
                         const char *name, const char *secret, struct text *out)
{
    uint8_t response[DIGEST_MAX];

    text_add(out, "CHAP_N", name);
    add_binary(out, "CHAP_R", response, digest(challenge, secret, response));
}

bool chap_respond(const struct text *keys, const char *name, const char *secret,
                  struct text *out)
{
    const char *algorithm = text_get(keys, "CHAP_A");
    struct chap_challenge challenge;

    challenge.algorithm = algorithm ? choose(algorithm) : NULL;
    if (!challenge.algorithm || !read_challenge(&challenge, keys))
        return false;
    add_response(&challenge, name, secret, out);
    return true;
}

bool chap_respond_back(const struct chap_challenge *ours,
                       const struct text *keys, const char *name,
                       const char *secret, struct text *out)
{
    struct chap_challenge theirs = {.algorithm = ours->algorithm};

    if (!read_challenge(&theirs, keys) ||
        (theirs.length == ours->length &&
         !memcmp(theirs.bytes, ours->bytes, ours->length)))
        return false;
    add_response(&theirs, name, secret, out);
    return true;
}
