#include "header.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "layout.h"

#define CIPHER "aes-xts-plain64"

/* PBKDF2 with up to this many iterations takes no time to speak of. */
#define CHEAP_ITERATIONS 10000

struct volume {
    header_read_fn *read;
    void *source;
    uint64_t size;
};

static int damaged(struct storm_error *error, const char *how)
{
    return storm_fail(error, EBADMSG, "the LUKS header is damaged: %s", how);
}

static int unsupported(struct storm_error *error, const char *what)
{
    return storm_fail(error, ENOTSUP,
                      "the LUKS volume uses %s, which is not supported", what);
}

/* Neither number is over INT64_MAX. One that is absurd is refused later. */
static struct extent blocks_around(uint64_t start, uint64_t size)
{
    uint64_t end = MIN(start + size, LUKS_MAX_AREA_END + 1);

    return (struct extent){start - start % LUKS_BLOCK,
                           roundup(end, LUKS_BLOCK)};
}

/* ---- LUKS1 ---- */

static int parse_luks1(struct luks_header *header, const struct luks1 *disk,
                       struct storm_error *error)
{
    char cipher[sizeof disk->cipher + sizeof disk->mode + 2];

    snprintf(cipher, sizeof cipher, "%.32s-%.32s", disk->cipher, disk->mode);
    if (strcmp(cipher, CIPHER))
        return unsupported(error, cipher);
    memcpy(header->uuid, disk->uuid, sizeof disk->uuid);
    header->sector_size = LUKS1_SECTOR;
    header->data_offset = (uint64_t)be32toh(disk->data_sector) * LUKS1_SECTOR;
    header->copy_count = 1;
    header->copy_size = header->slots_end = LUKS_BLOCK;
    header->slot_count = LUKS1_SLOTS;

    for (size_t i = 0; i < LUKS1_SLOTS; i++) {
        struct luks_slot *slot = &header->slots[i];
        uint64_t start =
            (uint64_t)be32toh(disk->slots[i].sector) * LUKS1_SECTOR;
        uint64_t size =
            (uint64_t)be32toh(disk->slots[i].stripes) * be32toh(disk->key_size);

        slot->is_used = slot->holds_key =
            be32toh(disk->slots[i].state) == LUKS1_SLOT_IN_USE;
        slot->is_cheap = be32toh(disk->slots[i].iterations) <= CHEAP_ITERATIONS;
        slot->area = blocks_around(start, MIN(size, INT64_MAX));
        /* cryptsetup wants to see room for the unused slots too. */
        header->slots_end = MAX(header->slots_end, slot->area.end);
    }
    return 0;
}

/* ---- LUKS2 ---- */

static bool checksum_matches(struct luks2 *copy, size_t size)
{
    uint8_t stored[sizeof copy->checksum];

    memcpy(stored, copy->checksum, sizeof stored);

    size_t length = luks2_seal(copy, size);
    return length && !memcmp(stored, copy->checksum, length);
}

/* Reads one of the two copies. *copy is NULL if it is not intact. */
static int read_copy(const struct volume *volume, uint64_t offset,
                     uint64_t size, struct luks2 **copy,
                     struct storm_error *error)
{
    *copy = NULL;
    if (size < LUKS2_MIN_COPY || size > LUKS2_MAX_COPY || !powerof2(size) ||
        offset + size > volume->size)
        return 0;

    /* The extra byte ends the JSON text, whatever is on the disk. */
    struct luks2 *found = memset(storm_allocate(size + 1), 0, size + 1);
    int err = volume->read(volume->source, offset, found, size, error);
    if (!err &&
        !memcmp(found->magic, offset ? SECOND_MAGIC : FIRST_MAGIC,
                MAGIC_SIZE) &&
        be64toh(found->size) == size && be64toh(found->offset) == offset &&
        checksum_matches(found, size))
        *copy = found;
    else
        free(found);
    return err;
}

/* LUKS2 writes 64-bit numbers as strings. */
static bool parse_size(const char *text, uint64_t *value)
{
    *value = strtoull(text, NULL, 10);
    return *text && !text[strspn(text, "0123456789")] && *value <= INT64_MAX;
}

static int parse_slot(struct luks_header *header, const char *name,
                      json_t *fields, json_t *digests,
                      struct storm_error *error)
{
    json_t *kdf = json_object_get(fields, "kdf");
    json_t *iterations = json_object_get(kdf, "iterations");
    json_t *priority = json_object_get(fields, "priority");
    uint64_t kib = json_integer_value(json_object_get(kdf, "memory"));
    const char *offset_text, *size_text;
    uint64_t number, offset, size;

    if (!parse_size(name, &number) || number >= LUKS_MAX_SLOTS ||
        (*name == '0' && name[1]))
        return damaged(error, "a key slot has no number");
    if (json_unpack(fields, "{s{ss ss}}", "area", "offset", &offset_text,
                    "size", &size_text) < 0 ||
        !parse_size(offset_text, &offset) || !parse_size(size_text, &size) ||
        offset < 2 * header->copy_size)
        return damaged(error, "a key slot has no area");
    header->slots[number] = (struct luks_slot){
        .is_used = true,
        .holds_key = luks2_digest_of(name, digests),
        .is_ignored = priority && json_integer_value(priority) <= 0,
        .is_cheap =
            iterations && json_integer_value(iterations) <= CHEAP_ITERATIONS,
        .memory = MIN(kib, UINT32_MAX) << 10,
        .area = blocks_around(offset, size),
    };
    header->slots_end = MAX(header->slots_end, header->slots[number].area.end);
    return 0;
}

static int parse_slots(struct luks_header *header, json_t *metadata,
                       struct storm_error *error)
{
    json_t *slots = json_object_get(metadata, "keyslots"), *fields;
    const char *name, *room_text;
    uint64_t room;

    if (json_object_size(slots) == 0)
        return storm_fail(error, ENOKEY, "the LUKS header has no key slot");
    json_object_foreach(slots, name, fields)
        if (parse_slot(header, name, fields,
                       json_object_get(metadata, "digests"), error) < 0)
            return -error->code;
    if (json_unpack(metadata, "{s{ss}}", "config", "keyslots_size",
                    &room_text) == 0 &&
        parse_size(room_text, &room))
        header->area_end = 2 * header->copy_size + room;
    return 0;
}

static int parse_segment(struct luks_header *header, json_t *segment,
                         struct storm_error *error)
{
    const char *offset, *size, *tweak, *cipher;
    json_int_t sector_size;

    if (json_object_get(segment, "integrity"))
        return unsupported(error, "integrity protection");
    if (json_object_get(segment, "opal_segment_number"))
        return unsupported(error, "a drive's own encryption");
    if (json_unpack(segment, "{ss ss ss ss sI}", "offset", &offset, "size",
                    &size, "iv_tweak", &tweak, "encryption", &cipher,
                    "sector_size", &sector_size) < 0 ||
        !parse_size(offset, &header->data_offset) ||
        !parse_size(tweak, &header->first_tweak) ||
        (strcmp(size, "dynamic") && !parse_size(size, &header->data_size)) ||
        sector_size < 512 || sector_size > 4096 || !powerof2(sector_size))
        return damaged(error, "its data segment makes no sense");
    header->sector_size = sector_size;
    return strcmp(cipher, CIPHER) ? unsupported(error, cipher) : 0;
}

static int parse_metadata(struct luks_header *header, json_t *metadata,
                          struct storm_error *error)
{
    json_t *segments = json_object_get(metadata, "segments");
    json_t *requirements = json_object_get(
        json_object_get(json_object_get(metadata, "config"), "requirements"),
        "mandatory");

    if (json_object_size(segments) == 0)
        return damaged(error, "it has no data segment");
    if (json_array_size(requirements) > 0 || json_object_size(segments) > 1)
        return storm_fail(error, ENOTSUP,
                          "the LUKS volume is being re-encrypted, or needs a "
                          "feature that is not supported");
    if (parse_segment(header,
                      json_object_iter_value(json_object_iter(segments)),
                      error) < 0)
        return -error->code;
    return parse_slots(header, metadata, error);
}

/* Like cryptsetup, prefers the first of two that are equally new. */
static int find_bad_copy(const struct luks2 *first, const struct luks2 *second)
{
    if (!first ||
        (second && be64toh(second->sequence) > be64toh(first->sequence)))
        return 0;
    if (!second || second->sequence != first->sequence ||
        strcmp(second->json, first->json))
        return 1;
    return -1;
}

static int parse_luks2(struct luks_header *header, const struct luks2 *first,
                       const struct luks2 *second, struct storm_error *error)
{
    if (!first && !second)
        return damaged(error, "no copy of it passes its checksum");
    header->bad_copy = find_bad_copy(first, second);

    const struct luks2 *good = header->bad_copy == 0 ? second : first;
    header->version = be16toh(good->version);
    if (header->version != 2)
        return unsupported(error, "an unknown version of LUKS");
    header->copy_count = 2;
    header->copy_size = be64toh(good->size);
    header->slot_count = LUKS_MAX_SLOTS;
    memcpy(header->uuid, good->uuid, sizeof good->uuid);

    json_t *metadata = json_loads(good->json, 0, NULL);
    int err = parse_metadata(header, metadata, error);
    json_decref(metadata);
    return err;
}

/* The second copy lies at an offset equal to its size. */
static int find_second_copy(const struct volume *volume, struct luks2 **copy,
                            struct storm_error *error)
{
    int err = 0;

    *copy = NULL;
    for (uint64_t size = LUKS2_MIN_COPY;
         size <= LUKS2_MAX_COPY && !*copy && !err; size *= 2)
        err = read_copy(volume, size, size, copy, error);
    return err;
}

static int read_luks2(struct luks_header *header, const struct volume *volume,
                      const struct luks2 *start, struct storm_error *error)
{
    uint64_t size = be64toh(start->size);
    struct luks2 *first = NULL, *second = NULL;
    int err = read_copy(volume, 0, size, &first, error);

    if (!err)
        err = first ? read_copy(volume, size, size, &second, error)
                    : find_second_copy(volume, &second, error);
    if (!err && header->lacks_magic && !second)
        err =
            storm_fail(error, ENODATA,
                       "the volume has no LUKS header; if it is new, it needs "
                       "--format first");
    if (!err)
        err = parse_luks2(header, first, second, error);
    free(first);
    free(second);
    return err;
}

/* ---- Both ---- */

static int check_layout(struct luks_header *header, uint64_t volume_size,
                        struct storm_error *error)
{
    if (header->data_offset == 0)
        return unsupported(error, "a detached header");

    uint64_t limit =
        MIN(roundup(header->data_offset, LUKS_BLOCK), LUKS_MAX_AREA_END);
    if (header->slots_end > limit)
        return damaged(error, "its key slots overlap the data");
    header->area_end = MIN(header->area_end, limit);
    header->area_end -= header->area_end % LUKS_BLOCK;
    header->area_end = MAX(header->area_end, header->slots_end);
    if (MAX(header->area_end, header->data_offset) +
            MAX(header->data_size, header->sector_size) >
        volume_size)
        return storm_fail(error, ENOSPC,
                          "the volume is smaller than its LUKS header says");
    return 0;
}

int luks_header_read(struct luks_header *header, header_read_fn *read,
                     void *source, uint64_t volume_size,
                     struct storm_error *error)
{
    const struct volume volume = {read, source, volume_size};
    char block[LUKS_BLOCK] = "";
    const struct luks1 *start = (const void *)block;

    if (volume_size >= sizeof block &&
        read(source, 0, block, sizeof block, error) < 0)
        return -error->code;
    *header = (struct luks_header){
        .version = be16toh(start->version),
        .bad_copy = -1,
        .lacks_magic = memcmp(start->magic, FIRST_MAGIC, MAGIC_SIZE) != 0,
    };

    int err = header->version == 1 && !header->lacks_magic
                  ? parse_luks1(header, start, error)
                  : read_luks2(header, &volume, (const void *)block, error);
    return err < 0 ? err : check_layout(header, volume_size, error);
}

/* ---- Extents ---- */

static int compare_starts(const void *a, const void *b)
{
    const struct extent *left = a, *right = b;

    return (left->start > right->start) - (left->start < right->start);
}

size_t luks_header_extents(const struct luks_header *header,
                           struct extent extents[LUKS_MAX_SLOTS + 1])
{
    size_t count = 1, last = 0;

    extents[0] = (struct extent){0, header->copy_count * header->copy_size};
    for (unsigned i = 0; i < header->slot_count; i++)
        if (header->slots[i].is_used)
            extents[count++] = header->slots[i].area;
    qsort(extents, count, sizeof *extents, compare_starts);
    for (size_t i = 1; i < count; i++) {
        if (extents[i].start > extents[last].end)
            extents[++last] = extents[i];
        else
            extents[last].end = MAX(extents[last].end, extents[i].end);
    }
    return last + 1;
}
