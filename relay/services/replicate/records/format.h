/* The bytes on a witness: doc/source/contributor/records.rst lists them. */
#pragma once

#include "record.h"
#include "voters.h"

#define FORMAT_VERSION 1
#define FORMAT_BLOCK 4096

/* Each term writes only to its own bank: a claim, and two slots by turns. So
 * a late write from one of the terms just before destroys nothing. */
#define BANKS 4
#define SLOTS (2 * BANKS)
#define SLOT_SIZE (32 << 10)

#define HEAD_SIZE ((1 + BANKS) * FORMAT_BLOCK) /* The label and the claims. */
#define CLAIM_OFFSET(bank) ((1 + (bank)) * FORMAT_BLOCK)
#define SLOT_OFFSET(slot) ((1 + (slot)) * SLOT_SIZE)

/* A set is the line of records that one format or choice began. */
struct label {
    uint64_t set;
    uint64_t previous; /* The set that it supersedes, or 0. */
    uint64_t witness;
};

struct claim {
    uint64_t witness; /* It is void under any other label. */
    uint64_t term;
    uint64_t relay;
};

struct snapshot {
    uint64_t set, term, sequence;
    struct voters voters;
    struct voters next; /* Those who are to take over; mostly none. */
    struct record record;
};

enum decoded {
    DECODED,
    DECODED_NOTHING, /* The bytes do not start as this kind of thing does. */
    DECODED_TORN,    /* The checksum is wrong. */
    DECODED_UNKNOWN, /* A later version wrote it, or it breaks the rules. */
};

/* Each fills a block. */
void label_encode(const struct label *label, uint8_t *block);
void claim_encode(const struct claim *claim, uint8_t *block);
/* Returns how much of the slot it has filled: whole blocks. */
size_t snapshot_encode(const struct snapshot *snapshot, uint8_t *slot);

enum decoded label_decode(struct label *label, const uint8_t *block);
enum decoded claim_decode(struct claim *claim, const uint8_t *block);
/* How much of a slot must be read, by its first block. */
size_t snapshot_extent(const uint8_t *block);
enum decoded snapshot_decode(struct snapshot *snapshot, const uint8_t *slot,
                             size_t length);

/* Whether the RECORDS_SIZE bytes of a witness are zeroes, but for claims and
 * snapshots: those of a relay that had not yet noticed that it was wiped. */
bool is_only_remnants(const uint8_t *area);

/* Of two of one set. */
bool snapshot_is_newer(const struct snapshot *a, const struct snapshot *b);
