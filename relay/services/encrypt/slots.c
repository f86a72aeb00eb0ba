#include "slots.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define GENERATED_LENGTH 64
#define MIB (UINT64_C(1) << 20)

/* Argon2 gets cryptsetup's default if that is free twice over. */
#define ARGON2_MOST (1024 * MIB)
#define ARGON2_LEAST (32 * MIB)
/* What trying a slot must leave for cryptsetup itself and for other relays. */
#define MEMORY_RESERVE (32 * MIB)

/* ---- Passphrases ---- */

struct passphrase as_typed(struct passphrase saved)
{
    struct passphrase typed = saved;

    typed.bytes = storm_trim_text(typed.bytes, &typed.length);
    return typed.length ? typed : saved;
}

bool looks_generated(struct passphrase passphrase)
{
    struct passphrase typed = as_typed(passphrase);

    for (size_t i = 0; i < typed.length; i++)
        if (!memchr("0123456789abcdef", typed.bytes[i], 16))
            return false;
    return typed.length == GENERATED_LENGTH;
}

void passphrase_forget(struct passphrase *passphrase)
{
    if (passphrase->bytes)
        explicit_bzero(passphrase->bytes, passphrase->length);
    free(passphrase->bytes);
    *passphrase = (struct passphrase){0};
}

/* ---- Memory ---- */

static int free_memory(uint64_t *bytes, struct storm_error *error)
{
    static const char label[] = "MemAvailable:";
    size_t length;
    char *text;

    if (storm_read_file("/proc/meminfo", 64 << 10, &text, &length, error) < 0)
        return -error->code;

    const char *line = strstr(text, label);
    *bytes = line ? strtoull(line + strlen(label), NULL, 10) << 10 : 0;
    free(text);
    return 0;
}

int choose_kdf(struct kdf *kdf, struct passphrase passphrase,
               unsigned luks_version, struct storm_error *error)
{
    uint64_t available = 0;

    *kdf = (struct kdf){.is_cheap = looks_generated(passphrase)};
    if (kdf->is_cheap || luks_version == 1)
        return 0;
    if (free_memory(&available, error) < 0)
        return -error->code;
    kdf->argon2_memory = MIN(available / 2, ARGON2_MOST);
    if (kdf->argon2_memory < ARGON2_LEAST)
        return storm_fail(error, ENOMEM,
                          "a slot for a chosen passphrase needs %" PRIu64
                          " MiB of memory, and only %" PRIu64 " MiB is free",
                          2 * ARGON2_LEAST / MIB, available / MIB);
    return 0;
}

/* Trying it anyway could get some relay killed for want of memory. */
static int check_memory(unsigned slot, uint64_t needed,
                        struct storm_error *error)
{
    uint64_t available = 0;

    if (free_memory(&available, error) < 0)
        return -error->code;
    if (needed + MEMORY_RESERVE > available)
        return storm_fail(error, ENOMEM,
                          "key slot %u needs %" PRIu64
                          " MiB of memory, and only %" PRIu64 " MiB is free",
                          slot, (needed + MEMORY_RESERVE) / MIB,
                          available / MIB);
    return 0;
}

/* ---- Trying slots ---- */

static int wrong_key(struct storm_error *error)
{
    return storm_fail(error, EKEYREJECTED,
                      "wrong key: the passphrase opens no key slot, or its "
                      "slot is damaged");
}

int slot_try(const struct luks *luks, unsigned slot,
             struct passphrase passphrase, struct volume_key *key,
             struct storm_error *error)
{
    uint64_t memory = luks->header.slots[slot].memory;
    struct volume_key unwanted;
    struct image alone;

    if (!luks->header.slots[slot].holds_key)
        return wrong_key(error);
    if ((memory && check_memory(slot, memory, error) < 0) ||
        luks_isolate(luks, slot, &alone, error) < 0)
        return -error->code;

    int err =
        cryptsetup_unlock(&alone, passphrase, key ? key : &unwanted, error);
    image_close(&alone);
    explicit_bzero(&unwanted, sizeof unwanted);
    return err < 0 ? err : (int)slot;
}

/* In two rounds: the cheap slots, and then the others. */
static int search(const struct luks *luks, const struct passphrase *forms,
                  size_t form_count, struct volume_key *key,
                  struct storm_error *error)
{
    const struct luks_header *header = &luks->header;
    struct storm_error failure;

    wrong_key(error);
    for (unsigned turn = 0; turn < 2 * header->slot_count; turn++) {
        unsigned slot = turn % header->slot_count;

        if (header->slots[slot].is_ignored ||
            header->slots[slot].is_cheap != (turn == slot))
            continue;
        for (size_t i = 0; i < form_count; i++) {
            if (slot_try(luks, slot, forms[i], key, &failure) >= 0)
                return slot;
            if (failure.code != EKEYREJECTED)
                storm_fail(error, failure.code, "%s%s", failure.message,
                           failure.code == ENOMEM
                               ? ", and the passphrase opens no other slot"
                               : "");
        }
    }
    return -error->code;
}

int slots_search(const struct luks *luks, struct passphrase passphrase,
                 struct volume_key *key, struct storm_error *error)
{
    return search(luks, &passphrase, 1, key, error);
}

int slots_unlock(const struct luks *luks, struct passphrase passphrase,
                 struct volume_key *key, struct storm_error *error)
{
    struct passphrase forms[] = {passphrase, as_typed(passphrase)};

    return search(luks, forms, forms[1].length == passphrase.length ? 1 : 2,
                  key, error);
}
