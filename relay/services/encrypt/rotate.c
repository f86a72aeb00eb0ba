#include "rotate.h"

#include <errno.h>
#include <string.h>

#include "retired.h"
#include "slots.h"

/* ---- Writing back ---- */

static int store_copy(const struct luks *luks, unsigned index,
                      struct storm_error *error)
{
    uint64_t size = luks->header.copy_size;

    return luks_store(luks, (struct extent){index * size, (index + 1) * size},
                      error);
}

static int store_copies(const struct luks *luks, struct storm_error *error)
{
    for (unsigned i = 0; i < luks->header.copy_count; i++)
        if (store_copy(luks, i, error) < 0)
            return -error->code;
    return 0;
}

/* Makes the copies on the disk equal and durable, whatever an earlier attempt
 * left. Only then can either be torn without harm. */
static int prepare(const struct luks *luks, struct storm_error *error)
{
    const struct luks_header *header = &luks->header;

    if (storm_disk_geometry(luks->disk)->flags & STORM_READ_ONLY)
        return storm_fail(error, EROFS, "the volume is read-only");
    if (header->area_end > header->data_offset)
        return storm_fail(error, ENOTSUP,
                          "the key slots share a block with the data, so only "
                          "cryptsetup can change them");
    if (storm_disk_flush(luks->disk, error) < 0)
        return -error->code;
    return header->bad_copy < 0 ? 0 : store_copy(luks, header->bad_copy, error);
}

/* Replaces luks with what the disk holds, which must be the same. */
static int read_back(struct luks *luks, struct storm_error *error)
{
    char written[LUKS_DIGEST_SIZE], found[LUKS_DIGEST_SIZE];
    struct luks fresh;

    if (luks_load(&fresh, luks->disk, error) < 0)
        return -error->code;
    luks_digest(luks, written);
    luks_digest(&fresh, found);
    luks_close(luks);
    *luks = fresh;
    if (strcmp(written, found) || fresh.header.bad_copy >= 0)
        return storm_fail(error, EIO,
                          "the LUKS header does not read back as it was "
                          "written");
    return 0;
}

/* Returns the slot that the passphrase opens. */
static int prove(const struct luks *luks, const struct volume_key *key,
                 struct passphrase passphrase, struct storm_error *error)
{
    struct volume_key found;
    int slot = slots_unlock(luks, passphrase, &found, error);

    if (slot >= 0 && (found.length != key->length ||
                      memcmp(found.bytes, key->bytes, key->length)))
        slot = storm_fail(error, ESTALE,
                          "the LUKS header was replaced while the volume was "
                          "open");
    explicit_bzero(&found, sizeof found);
    return slot;
}

/* ---- Adding ---- */

static bool has_free_slot(const struct luks_header *header)
{
    for (unsigned i = 0; i < header->slot_count; i++)
        if (!header->slots[i].is_used)
            return true;
    return false;
}

/* In memory only. Returns how many slots it added. */
static int ensure_slot(struct luks *luks, const struct volume_key *key,
                       struct passphrase form, struct storm_error *error)
{
    struct kdf kdf;

    if (slots_search(luks, form, NULL, error) >= 0)
        return 0;
    if (!has_free_slot(&luks->header))
        return storm_fail(error, ENOSPC,
                          "all %u key slots are taken; free one with "
                          "\"cryptsetup luksKillSlot\"",
                          luks->header.slot_count);
    if (choose_kdf(&kdf, form, luks->header.version, error) < 0 ||
        cryptsetup_add_slot(&luks->image, key, form, kdf, error) < 0 ||
        luks_reparse(luks, error) < 0)
        return -error->code;
    return 1;
}

static int store_new_slots(const struct luks *luks,
                           const struct luks_header *before,
                           struct storm_error *error)
{
    for (unsigned i = 0; i < before->slot_count; i++) {
        const struct luks_slot *slot = &luks->header.slots[i];

        if (slot->is_used && !before->slots[i].is_used &&
            luks_store(luks, slot->area, error) < 0)
            return -error->code;
    }
    return 0;
}

int rotate_add(struct luks *luks, const struct volume_key *key,
               struct passphrase added, struct storm_error *error)
{
    const struct luks_header before = luks->header;
    struct passphrase typed = as_typed(added);
    int first = 0, second = 0;

    if (prepare(luks, error) < 0 ||
        (first = ensure_slot(luks, key, added, error)) < 0 ||
        (typed.length != added.length &&
         (second = ensure_slot(luks, key, typed, error)) < 0))
        return -error->code;
    if (first + second > 0 && (store_new_slots(luks, &before, error) < 0 ||
                               store_copies(luks, error) < 0))
        return -error->code;
    if (read_back(luks, error) < 0 || prove(luks, key, added, error) < 0)
        return -error->code;
    return 0;
}

/* ---- Removing ---- */

/* These three return 1 if the slot opens, 0 if not, or an error. */

static int opens(const struct luks *luks, unsigned slot, struct passphrase form,
                 struct storm_error *error)
{
    if (slot_try(luks, slot, form, NULL, error) >= 0)
        return 1;
    return error->code == EKEYREJECTED ? 0 : -error->code;
}

static int either_form_opens(const struct luks *luks, unsigned slot,
                             struct passphrase passphrase,
                             struct storm_error *error)
{
    struct passphrase typed = as_typed(passphrase);
    int result = opens(luks, slot, passphrase, error);

    if (result == 0 && typed.length != passphrase.length)
        result = opens(luks, slot, typed, error);
    return result;
}

/* The slot may be for the file that the passphrase was first saved in. */
static int a_saved_form_opens(const struct luks *luks, unsigned slot,
                              struct passphrase passphrase,
                              struct storm_error *error)
{
    static const struct {
        const char *start, *end;
    } edits[] = {
        {"", "\n"},
        {"", "\r\n"},
        {"\xef\xbb\xbf", ""},
        {"\xef\xbb\xbf", "\n"},
        {"\xef\xbb\xbf", "\r\n"},
    };
    struct passphrase typed = as_typed(passphrase);
    int result = 0;

    for (size_t i = 0; i < sizeof edits / sizeof *edits && !result; i++) {
        size_t length =
            strlen(edits[i].start) + typed.length + strlen(edits[i].end);
        struct passphrase saved = {storm_allocate(length + 1), length};

        strcpy(mempcpy(stpcpy(saved.bytes, edits[i].start), typed.bytes,
                       typed.length),
               edits[i].end);
        result = opens(luks, slot, saved, error);
        passphrase_forget(&saved);
    }
    return result;
}

/* Returns 1 if the slot is to go, 0 if it is to stay, or an error. */
static int is_doomed(const struct luks *luks, unsigned slot,
                     struct passphrase old, struct passphrase kept,
                     struct storm_error *error)
{
    int result = either_form_opens(luks, slot, old, error);

    if (result == 0 &&
        luks->header.slots[slot].is_cheap == looks_generated(old))
        result = a_saved_form_opens(luks, slot, old, error);
    if (result <= 0)
        return result;
    result = either_form_opens(luks, slot, kept, error);
    return result < 0 ? result : !result;
}

/* In memory only. Returns how many slots it removed. */
static int remove_slots(struct luks *luks, const struct volume_key *key,
                        unsigned kept_slot, struct passphrase old,
                        struct passphrase kept, struct storm_error *doubt,
                        struct storm_error *error)
{
    int removed = 0;

    for (unsigned slot = 0; slot < luks->header.slot_count; slot++) {
        int verdict =
            slot == kept_slot ? 0 : is_doomed(luks, slot, old, kept, error);

        if (verdict < 0 && luks->header.slots[slot].is_cheap)
            return verdict;
        if (verdict < 0)
            *doubt = *error;
        if (verdict > 0 &&
            cryptsetup_remove_slot(&luks->image, slot, error) < 0)
            return -error->code;
        removed += verdict > 0;
    }
    /* A costly slot is what a chosen passphrase would be in. */
    if (doubt->code && !looks_generated(old) &&
        !retired_is_noted(luks, key, old)) {
        if (removed == 0)
            return storm_fail(error, doubt->code,
                              "cannot tell whether the old key still opens the "
                              "volume: %s; free the memory, or remove that "
                              "slot with \"cryptsetup luksKillSlot\"",
                              doubt->message);
        retired_note(luks, key, old);
    }
    return luks_reparse(luks, error) < 0 ? -error->code : removed;
}

/* All of it, since after a crash the header no longer says where a slot was. */
static int wipe_unused_area(const struct luks *luks, struct storm_error *error)
{
    struct extent used[LUKS_MAX_SLOTS + 1];
    size_t count = luks_header_extents(&luks->header, used);

    for (size_t i = 0; i < count; i++) {
        uint64_t next =
            i + 1 < count ? used[i + 1].start : luks->header.area_end;

        if (storm_disk_zero(luks->disk, used[i].end, next - used[i].end,
                            error) < 0)
            return -error->code;
    }
    return storm_disk_flush(luks->disk, error);
}

int rotate_remove(struct luks *luks, const struct volume_key *key,
                  struct passphrase old, struct passphrase kept,
                  struct storm_error *doubt, struct storm_error *error)
{
    int kept_slot = prove(luks, key, kept, error);

    if (kept_slot < 0)
        return storm_fail(error, error->code,
                          "nothing was removed, since the key to keep does not "
                          "open the volume: %s",
                          error->message);
    if (old.length == kept.length && !memcmp(old.bytes, kept.bytes, old.length))
        return 0;
    if (prepare(luks, error) < 0)
        return -error->code;

    int removed = remove_slots(luks, key, kept_slot, old, kept, doubt, error);
    if (removed < 0)
        return removed;
    if (removed > 0 &&
        (prove(luks, key, kept, error) < 0 || store_copies(luks, error) < 0))
        return -error->code;
    if (read_back(luks, error) < 0)
        return -error->code;
    return wipe_unused_area(luks, error);
}
