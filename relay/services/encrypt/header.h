/* Reads the layout of a LUKS1 or LUKS2 header. Unlocking and changing the key
 * slots is left to cryptsetup. */
#pragma once

#include <storm/service.h>

/* The header is read and written in multiples of this. */
#define LUKS_BLOCK 4096
#define LUKS_MAX_SLOTS 32
/* The two largest copies of a header, and the largest area for key slots. */
#define LUKS_MAX_AREA_END (136u << 20)

/* Any thread. Reads length bytes at offset, in whole blocks. */
typedef int header_read_fn(void *source, uint64_t offset, void *data,
                           size_t length, struct storm_error *error);

/* Whole blocks of the volume. */
struct extent {
    uint64_t start, end;
};

struct luks_slot {
    bool is_used;
    bool holds_key;  /* The volume's, and not some other secret. */
    bool is_ignored; /* cryptsetup tries it only when asked for it by number. */
    bool is_cheap;   /* Trying a passphrase on it takes milliseconds. */
    uint64_t memory; /* The bytes that trying one takes. */
    struct extent area;
};

struct luks_header {
    unsigned version;
    char uuid[41];
    uint64_t data_offset;
    uint64_t data_size; /* 0 means up to the end of the volume. */
    uint32_t sector_size;
    uint64_t first_tweak;

    /* The volume starts with the copies: one in LUKS1, and two in LUKS2. */
    unsigned copy_count;
    size_t copy_size;
    int bad_copy;     /* The index of one that is damaged or stale, or -1. */
    bool lacks_magic; /* The first copy does not even look like LUKS. */

    struct luks_slot slots[LUKS_MAX_SLOTS];
    unsigned slot_count; /* Used or not. */
    uint64_t slots_end;  /* All that cryptsetup reads lies before this. */
    uint64_t area_end;   /* The room for further slots ends here. */
};

/* Goes by the newest intact copy. Refuses a header that has none, or that asks
 * for more than plain AES-XTS. Every offset in the result lies within
 * volume_size. */
int luks_header_read(struct luks_header *header, header_read_fn *read,
                     void *source, uint64_t volume_size,
                     struct storm_error *error);

/* Lists the copies and the slots in use, in order, with neighbours joined.
 * Returns how many extents there are. */
size_t luks_header_extents(const struct luks_header *header,
                           struct extent extents[LUKS_MAX_SLOTS + 1]);
