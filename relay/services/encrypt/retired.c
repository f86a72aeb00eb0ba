#include "retired.h"

#include <gcrypt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layout.h"
#include "slots.h"

/* The number is the version of the note. */
#define TOKEN_TYPE "storm-retired-1"
/* Too few to confirm a guess at the passphrase, even with the volume key. */
#define MARK_BYTES 2

struct mark {
    char hex[2 * MARK_BYTES + 1];
};

static struct mark mark_of(const struct volume_key *key, struct passphrase old)
{
    struct passphrase typed = as_typed(old);
    gcry_buffer_t parts[] = {
        {.data = (void *)key->bytes, .len = key->length},
        {.data = typed.bytes, .len = typed.length},
    };
    uint8_t hash[32];
    struct mark mark;

    if (gcry_md_hash_buffers(GCRY_MD_SHA256, GCRY_MD_FLAG_HMAC, hash, parts, 2))
        abort();
    storm_hex_encode(mark.hex, hash, MARK_BYTES);
    explicit_bzero(hash, sizeof hash);
    return mark;
}

void retired_note(struct luks *luks, const struct volume_key *key,
                  struct passphrase old)
{
    struct storm_error ignored;
    char token[128];

    snprintf(token, sizeof token,
             "{\"type\": \"" TOKEN_TYPE
             "\", \"keyslots\": [], \"mark\": \"%s\"}",
             mark_of(key, old).hex);
    cryptsetup_add_token(&luks->image, token, &ignored);
}

bool retired_is_noted(const struct luks *luks, const struct volume_key *key,
                      struct passphrase old)
{
    struct mark wanted = mark_of(key, old);
    json_t *metadata, *token;
    const char *name, *type, *mark;
    bool found = false;

    if (luks->header.version == 1)
        return false;
    metadata =
        luks2_metadata((void *)luks->image.bytes, luks->header.copy_size);
    json_object_foreach(json_object_get(metadata, "tokens"), name, token)
        found |= !json_unpack(token, "{ss ss}", "type", &type, "mark", &mark) &&
                 !strcmp(type, TOKEN_TYPE) && !strcmp(mark, wanted.hex);
    json_decref(metadata);
    return found;
}
