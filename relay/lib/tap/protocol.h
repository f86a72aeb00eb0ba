/* What a system-call tap tells a relay. doc/source/contributor/tap.rst has the
 * rules. Numbers are little-endian, and no struct has padding. */
#pragma once

#include <isa-l/crc64.h>
#include <stdint.h>

#define TAP_MAGIC "StorMtap"
#define TAP_VERSION 1

#define TAP_CHUNK 4096
#define TAP_MAX_MESSAGE 8192
#define TAP_MAX_SUMS 256
#define TAP_MAX_PATH 4095
/* How long TAP_COPYING holds. */
#define TAP_COPYING_MS 1000

/* The first bytes of a connection. Messages follow. */
struct tap_greeting {
    char magic[8];
    uint32_t version;
    uint32_t chunk_size; /* TAP_CHUNK */
};

enum tap_type {
    TAP_WRITING = 1, /* tap_chunks that are on their way to the disk. */
    TAP_READ = 2,    /* tap_chunks that have come from it. */
    TAP_WROTE = 3,   /* tap_range: these bytes of a file are new. */
    TAP_CUT = 4,     /* tap_range: these were truncated, or punched out. */
    TAP_DELETED = 5, /* tap_range: the whole file is gone. */
    TAP_COPYING = 6, /* Only a header: what is read now will be written. */
    TAP_LOST = 7,    /* tap_lost */
    TAP_PARTIAL = 8, /* Only a header: this connection leaves some files out. */
};

struct tap_header {
    uint32_t type;   /* enum tap_type; pass over one that you do not know. */
    uint32_t length; /* Of the whole message: a multiple of 8. */
};

enum tap_chunks_flag {
    TAP_NAMED = 1 << 0, /* The application chose the class: no override. */
    TAP_COPY = 1 << 1,  /* The chunks were read in order to be copied. */
};

/* Then come count checksums of 8 bytes, and the path, which has no NUL. */
struct tap_chunks {
    struct tap_header header;
    uint8_t io_class;
    uint8_t flags; /* enum tap_chunks_flag */
    uint16_t count;
    uint16_t path_length; /* From the root of the file system; 0 if unknown. */
    uint16_t reserved;
};

struct tap_range {
    struct tap_header header;
    uint64_t file;   /* Names one life of one file, through renames. Not 0. */
    uint64_t offset; /* In bytes, with any alignment. */
    uint64_t length; /* TAP_TO_THE_END, or offset + length is under 2^63. */
};

#define TAP_TO_THE_END UINT64_MAX

struct tap_lost {
    struct tap_header header;
    uint64_t messages; /* Dropped since the last tap_lost. */
};

/* CRC-64/XZ of TAP_CHUNK bytes. */
static inline uint64_t tap_checksum(const void *chunk)
{
    return crc64_ecma_refl(0, chunk, TAP_CHUNK);
}
