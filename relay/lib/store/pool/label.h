/* What a member holds before its ring: a label, and two copies of the
 * superblock. contributor/pool.rst has the bytes. These functions do no I/O. */
#pragma once

#include "pool.h"
#include "slots.h"

#define LABEL_SIZE 4096
#define SUPER_SIZE 65536
#define SUPER_COPIES 2
#define SUPER_OFFSET(copy) (LABEL_SIZE + (copy)*SUPER_SIZE)
#define RING_OFFSET SUPER_OFFSET(SUPER_COPIES)
#define MAX_RING_SIZE (64u << 20)
#define MAX_ROWS (UINT64_C(1) << 40)

/* Which member of which store a disk is. */
struct badge {
    uint8_t store[POOL_ID_SIZE];
    uint64_t member; /* Random, and never 0. A replacement has another. */
};

/* The relay that may write. The nonce tells apart two that open at once. */
struct claim {
    uint64_t term; /* 0 until the format has ended. */
    uint64_t nonce;
    bool is_founding; /* It is a format, as were all before it. */
};

struct label {
    struct badge badge;
    struct claim claim;
    uint64_t erase_end; /* How far an erase that has begun must go, or 0. */
};

/* Whether a format or an erase was cut short, so that there is no data. */
static inline bool label_is_void(const struct label *label)
{
    return !label->claim.term || label->erase_end;
}

/* Orders superblocks. */
struct stamp {
    uint64_t term, generation;
};

enum entry_flag {
    /* Rows may lack its shard, or have a bad one. */
    ENTRY_INCOMPLETE = 1 << 0,
    /* It may lack a record that no root covers yet, or a shard of its rows. */
    ENTRY_RING_GAP = 1 << 1,
};

struct entry {
    uint64_t member;    /* As in its badge. */
    struct stamp stamp; /* It holds no older superblock than this. */
    uint32_t flags;     /* enum entry_flag */
    char name[POOL_NAME_SIZE];
};

struct layout {
    slot_set members; /* Empty if the id is free. */
    slot_set lost;    /* Replaced since, so their shards are gone. */
};

/* What a superblock says. */
struct table {
    struct stamp stamp;
    struct pool_shape shape; /* But for members and can_discard. */
    bool is_clean;
    uint64_t rows_written; /* None from here on, when this was committed. */
    slot_set members;
    struct entry entries[POOL_MAX_MEMBERS];
    struct layout layouts[POOL_LAYOUTS];
    uint32_t root_length;
    uint8_t root[POOL_ROOT_SIZE];
};

static inline bool stamp_is_before(struct stamp a, struct stamp b)
{
    return a.term != b.term ? a.term < b.term : a.generation < b.generation;
}

bool badge_is_same(const struct badge *a, const struct badge *b);

/* Fills LABEL_SIZE bytes. All but the first sector are zeroes. */
void pool_label_encode(const struct label *label, uint8_t *bytes);
/* Reads 512 bytes. Fails with -EBADMSG, or -ENOTSUP for a later format. */
int pool_label_decode(struct label *label, const uint8_t *bytes);

/* bytes has room for SUPER_SIZE. Returns the length, which is padded to whole
 * sectors. It is valid only after super_address. */
size_t super_encode(const struct table *table, uint8_t *bytes);
/* Makes it one member's. */
void super_address(uint8_t *bytes, uint64_t member);
/* From the first 512 bytes: how many there are in all, or 0 if it is none. */
size_t super_length(const uint8_t *bytes);
/* Reads super_length bytes, and checks every field. Fails as pool_label_decode.
 */
int super_decode(struct table *table, struct badge *badge,
                 const uint8_t *bytes);
