/* The structures of the LUKS1 and LUKS2 On-Disk Format Specifications. Their
 * numbers are big-endian. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#define MAGIC_SIZE 6
#define FIRST_MAGIC "LUKS\xba\xbe"
#define SECOND_MAGIC "SKUL\xba\xbe"

#define LUKS1_SECTOR 512
#define LUKS1_SLOTS 8
#define LUKS1_SLOT_IN_USE 0x00ac71f3
#define LUKS1_SLOT_FREE 0x0000dead
#define LUKS2_MIN_COPY (16 << 10)
#define LUKS2_MAX_COPY (4 << 20)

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
    } slots[LUKS1_SLOTS];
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

/* Puts the checksum in place. Returns its length, or 0 for an unknown kind. */
size_t luks2_seal(struct luks2 *copy, size_t size);
/* The name of a slot's digest, or NULL if its key is not that of the data. */
const char *luks2_digest_of(const char *slot, json_t *digests);
/* The JSON of a copy of that size, to be released; NULL if it is not JSON. */
json_t *luks2_metadata(const struct luks2 *copy, size_t size);
