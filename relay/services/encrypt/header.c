/* The layouts are those of the LUKS1 and LUKS2 On-Disk Format Specifications.
 */
#include "header.h"

#include <endian.h>
#include <errno.h>
#include <gcrypt.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define BLOCK 4096
#define MAGIC_SIZE 6
#define FIRST_MAGIC "LUKS\xba\xbe"
#define SECOND_MAGIC "SKUL\xba\xbe"
#define CIPHER "aes-xts-plain64"

#define LUKS1_SECTOR 512
#define LUKS2_MIN_COPY (16 << 10)
#define LUKS2_MAX_COPY (4 << 20)
#define MAX_SLOTS_END (2 * LUKS2_MAX_COPY + (128 << 20))

struct __attribute__((packed)) luks1 {
    char magic[MAGIC_SIZE];
    uint16_t version;
    char cipher[32], mode[32], hash[32];
    uint32_t data_sector, key_size;
    uint8_t key_digest[20 + 32 + 4];
    char uuid[40];
    struct __attribute__((packed)) {
        uint32_t state, iterations;
        uint8_t salt[32];
        uint32_t sector, stripes;
    } slots[8];
};

struct __attribute__((packed)) luks2 {
    char magic[MAGIC_SIZE];
    uint16_t version;
    uint64_t size, sequence;
    char label[48], checksum_name[32];
    uint8_t salt[64];
    char uuid[40], subsystem[48];
    uint64_t offset;
    uint8_t padding[184], checksum[64], reserved[7 * 512];
    char json[];
};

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

    /* cryptsetup wants to see room for the unused slots too. */
    for (size_t i = 0; i < sizeof disk->slots / sizeof *disk->slots; i++) {
        uint64_t start =
            (uint64_t)be32toh(disk->slots[i].sector) * LUKS1_SECTOR;
        uint64_t size =
            (uint64_t)be32toh(disk->slots[i].stripes) * be32toh(disk->key_size);

        header->slots_end =
            MAX(header->slots_end, start + MIN(size, MAX_SLOTS_END));
    }
    return 0;
}

/* ---- LUKS2 ---- */

static bool checksum_matches(struct luks2 *copy, size_t size)
{
    char name[sizeof copy->checksum_name + 1] = "";
    uint8_t stored[sizeof copy->checksum], computed[sizeof copy->checksum];
    int hash = gcry_md_map_name(memcpy(name, copy->checksum_name, 32));
    size_t length = gcry_md_get_algo_dlen(hash);

    if (length == 0 || length > sizeof stored || gcry_md_test_algo(hash))
        return false;
    memcpy(stored, copy->checksum, sizeof stored);
    memset(copy->checksum, 0, sizeof stored);
    gcry_md_hash_buffer(hash, computed, copy, size);
    return !memcmp(stored, computed, length);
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

static int parse_slots(struct luks_header *header, json_t *slots,
                       struct storm_error *error)
{
    const char *name, *offset_text, *size_text;
    uint64_t offset, size;
    json_t *slot;

    if (json_object_size(slots) == 0)
        return storm_fail(error, ENOKEY, "the LUKS header has no key slot");
    json_object_foreach(slots, name, slot) {
        if (json_unpack(slot, "{s{ss ss}}", "area", "offset", &offset_text,
                        "size", &size_text) < 0 ||
            !parse_size(offset_text, &offset) || !parse_size(size_text, &size))
            return damaged(error, "a key slot has no area");
        header->slots_end = MAX(header->slots_end, offset + size);
    }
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
    return parse_slots(header, json_object_get(metadata, "keyslots"), error);
}

static int parse_luks2(struct luks_header *header, const struct luks2 *first,
                       const struct luks2 *second, struct storm_error *error)
{
    if (!first)
        return damaged(error, second ? "its first copy fails its checksum; "
                                       "\"cryptsetup repair\" can restore it "
                                       "from the second"
                                     : "no copy of it passes its checksum");
    if (second && be64toh(second->sequence) > be64toh(first->sequence))
        return damaged(error, "its first copy is out of date; \"cryptsetup "
                              "repair\" can restore it from the second");
    header->second_copy_damaged = !second;
    header->slots_end = 2 * be64toh(first->size);
    memcpy(header->uuid, first->uuid, sizeof first->uuid);

    json_t *metadata = json_loads(first->json, 0, NULL);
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
    bool has_magic = !memcmp(start->magic, FIRST_MAGIC, MAGIC_SIZE);
    struct luks2 *first = NULL, *second = NULL;
    int err = find_second_copy(volume, &second, error);

    if (!err && !has_magic && !second)
        err =
            storm_fail(error, ENODATA,
                       "the volume has no LUKS header; if it is new, it needs "
                       "--format first");
    if (!err)
        err = read_copy(volume, 0, be64toh(start->size), &first, error);
    if (!err && first && header->version != 2)
        err = unsupported(error, "an unknown version of LUKS");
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
    if (header->slots_end > MIN(header->data_offset, MAX_SLOTS_END))
        return damaged(error, "its key slots overlap the data");
    header->slots_end = roundup(header->slots_end, BLOCK);
    if (MAX(header->slots_end, header->data_offset) +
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
    char block[BLOCK] = "";
    const struct luks1 *start = (const void *)block;

    if (volume_size >= BLOCK && read(source, 0, block, BLOCK, error) < 0)
        return -error->code;
    *header = (struct luks_header){.version = be16toh(start->version)};

    int err =
        header->version == 1 && !memcmp(start->magic, FIRST_MAGIC, MAGIC_SIZE)
            ? parse_luks1(header, start, error)
            : read_luks2(header, &volume, (const void *)block, error);
    return err < 0 ? err : check_layout(header, volume_size, error);
}
