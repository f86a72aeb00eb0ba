/* The journal's superblock, and the header that its other blocks begin with. */
#pragma once

#include "journal.h"
#include "view/parse.h"

#define JBD2_MAGIC 0xc03b3998u
#define JBD2_HEADER_SIZE 12

enum jbd2_type {
    JBD2_CONTENT, /* No header: a copy of a block of the file system. */
    JBD2_DESCRIPTOR,
    JBD2_COMMIT,
    JBD2_SUPER_1,
    JBD2_SUPER_2,
    JBD2_REVOKE,
};

static inline uint32_t jbd2_type(const uint8_t *block)
{
    return be32(block) == JBD2_MAGIC ? be32(block + 4) : JBD2_CONTENT;
}

static inline uint32_t jbd2_sequence(const uint8_t *block)
{
    return be32(block + 8);
}

/* Sequence numbers wrap. */
static inline bool jbd2_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

/* Positions count blocks from the start of the journal. */
struct jbd2_super {
    uint32_t block_size;
    uint32_t first, last; /* The ring of full commits; last is past its end. */
    uint32_t fast_first;  /* Fast commits lie from here to end. */
    uint32_t end;
    /* The oldest commit that is not yet in place. start is 0 while the journal
     * is empty, and then the features say nothing of the next mount. */
    uint32_t start, sequence;
    unsigned checksum; /* Its version, or 0. */
    bool wide;         /* Block numbers have 64 bits. */
    bool async;        /* A commit block may overtake what it commits. */
    uint8_t uuid[16];
};

/* All that matters is in the first sector. */
int jbd2_parse_super(const uint8_t *sector, const struct journal_source *source,
                     struct jbd2_super *super, struct storm_error *error);
