/* What a record says of a volume and its copies. Plain data: records.h makes it
 * durable. Every range is in bytes, and lies within the volume. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RECORD_COPIES 6
#define RECORD_WITNESSES 6
#define RECORD_LANDMARKS 16
#define RECORD_REGIONS 8192
#define RECORD_NAME_SIZE 256 /* With its NUL. */
#define RECORD_IDENTITY_SIZE 32
#define LANDMARK_MAX_LENGTH 4096

/* A set of the volume's regions. All zeroes is the empty set. */
struct regions {
    uint64_t words[RECORD_REGIONS / 64];
};

/* These numbers are stored. */
enum record_state {
    RECORD_IN_SYNC = 1, /* It has every write that was acknowledged. */
    RECORD_BEHIND = 2,  /* It may lack anything in its missed regions. */
};

struct record_copy {
    char name[RECORD_NAME_SIZE];
    enum record_state state;
    bool is_partial;
    bool is_whole;      /* A partial copy has all that was chosen. */
    bool is_barred;     /* It must not be overwritten unasked. */
    uint64_t selection; /* What was chosen for it, as a checksum. */
    struct regions missed;
};

/* What every copy holds at one place, unless it has missed that region. */
struct landmark {
    uint64_t offset;
    uint32_t length;
    uint64_t checksum;
};

struct record {
    uint64_t size;
    uint32_t block_size;
    unsigned region_shift; /* A region has 1 << region_shift bytes. */
    uint8_t identity[RECORD_IDENTITY_SIZE];
    struct regions intent; /* Where in-sync copies may differ. */
    size_t copy_count;
    struct record_copy copies[RECORD_COPIES];
    size_t landmark_count;
    struct landmark landmarks[RECORD_LANDMARKS]; /* The oldest comes first. */
};

/* A record with no copies. */
void record_init(struct record *record, uint64_t size, uint32_t block_size,
                 const uint8_t *identity);
/* Regions may become larger. The new part is added to the intent, and to what
 * each copy that is behind has missed. */
void record_grow(struct record *record, uint64_t size);

/* Returns NULL if there is none. */
struct record_copy *record_find(const struct record *record, const char *name);
/* The name must be new, and fit. A copy that starts behind has missed all.
 * Returns NULL if there is no room. */
struct record_copy *record_add(struct record *record, const char *name,
                               enum record_state state);
/* The copies after it move down. */
void record_remove(struct record *record, struct record_copy *copy);

/* Prepares for a write: adds its range to the intent, and forgets the landmarks
 * there. */
void record_intend(struct record *record, uint64_t offset, uint64_t length);
/* Whether record_intend would change nothing. */
bool record_allows(const struct record *record, uint64_t offset,
                   uint64_t length);

/* Of data that is at offset; only its start, if it is long. */
struct landmark landmark_of(uint64_t offset, const void *data, size_t length);
/* Only once every copy that has not missed its region holds it durably, and
 * while no write to it is open. It displaces those that it overlaps, and if
 * need be the oldest, but never the one at offset 0. */
void record_add_landmark(struct record *record, struct landmark landmark);
void record_forget_landmarks(struct record *record, uint64_t offset,
                             uint64_t length);

/* ---- Sets of regions. The record gives the size of a region. ---- */

/* Adds each region that the range touches. */
void regions_add(const struct record *record, struct regions *set,
                 uint64_t offset, uint64_t length);
/* Takes out each region that lies wholly in the range. */
void regions_remove(const struct record *record, struct regions *set,
                    uint64_t offset, uint64_t length);
/* Whether any of the range is in the set, and whether all of it is. */
bool regions_touch(const struct record *record, const struct regions *set,
                   uint64_t offset, uint64_t length);
bool regions_cover(const struct record *record, const struct regions *set,
                   uint64_t offset, uint64_t length);
/* Moves *offset on to the first byte, from there, that is in the set, and gives
 * the length from that byte to its region's end. False if there is none. */
bool regions_next(const struct record *record, const struct regions *set,
                  uint64_t *offset, uint64_t *length);
uint64_t regions_bytes(const struct record *record, const struct regions *set);
void regions_merge(struct regions *set, const struct regions *more);
