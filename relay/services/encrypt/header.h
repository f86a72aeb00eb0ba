/* Reads what serving needs from a LUKS1 or LUKS2 header. Unlocking the key
 * slots is left to cryptsetup. */
#pragma once

#include <storm/service.h>

/* Any thread. Reads length bytes at offset; both are multiples of 4096. */
typedef int header_read_fn(void *source, uint64_t offset, void *data,
                           size_t length, struct storm_error *error);

struct luks_header {
    unsigned version;
    char uuid[41];
    uint64_t slots_end; /* The headers and key slots in use lie before this. */
    uint64_t data_offset;
    uint64_t data_size; /* 0 means up to the end of the volume. */
    uint32_t sector_size;
    uint64_t first_tweak;
    bool second_copy_damaged;
};

/* Refuses a header that is damaged, or that asks for more than plain AES-XTS.
 * Every offset in the result lies within volume_size. */
int luks_header_read(struct luks_header *header, header_read_fn *read,
                     void *source, uint64_t volume_size,
                     struct storm_error *error);
