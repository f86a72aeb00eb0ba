#include "layout.h"

#include <gcrypt.h>
#include <string.h>

size_t luks2_seal(struct luks2 *copy, size_t size)
{
    char name[sizeof copy->checksum_name + 1] = "";
    uint8_t computed[sizeof copy->checksum];
    int hash = gcry_md_map_name(memcpy(name, copy->checksum_name, 32));
    size_t length = gcry_md_get_algo_dlen(hash);

    if (length == 0 || length > sizeof computed || gcry_md_test_algo(hash))
        return 0;
    memset(copy->checksum, 0, sizeof copy->checksum);
    gcry_md_hash_buffer(hash, computed, copy, size);
    memcpy(copy->checksum, computed, length);
    return length;
}

const char *luks2_digest_of(const char *slot, json_t *digests)
{
    const char *name;
    json_t *digest, *member;
    size_t i;

    json_object_foreach(digests, name, digest)
        json_array_foreach(json_object_get(digest, "keyslots"), i, member)
            if (json_is_string(member) &&
                !strcmp(json_string_value(member), slot) &&
                json_array_size(json_object_get(digest, "segments")) > 0)
                return name;
    return NULL;
}

json_t *luks2_metadata(const struct luks2 *copy, size_t size)
{
    return json_loadb(copy->json, strnlen(copy->json, size - sizeof *copy), 0,
                      NULL);
}
