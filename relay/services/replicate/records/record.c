#include "record.h"

#include <assert.h>
#include <isa-l/crc64.h>
#include <string.h>
#include <sys/param.h>

/* The first write to a region waits for a commit, and after a crash the whole
 * region is reconciled. Only small volumes have regions below the usual size.
 */
#define LEAST_SHIFT 12
#define USUAL_SHIFT 24
#define FEW_REGIONS 32

static uint64_t count_regions(uint64_t size, unsigned shift)
{
    return size ? ((size - 1) >> shift) + 1 : 0;
}

static unsigned shift_for(uint64_t size)
{
    unsigned shift = LEAST_SHIFT;
    while (count_regions(size, shift) >
           (shift < USUAL_SHIFT ? FEW_REGIONS : RECORD_REGIONS))
        shift++;
    return shift;
}

static bool has(const struct regions *set, uint64_t region)
{
    return set->words[region / 64] >> region % 64 & 1;
}

static void put(struct regions *set, uint64_t region)
{
    set->words[region / 64] |= UINT64_C(1) << region % 64;
}

static void take(struct regions *set, uint64_t region)
{
    set->words[region / 64] &= ~(UINT64_C(1) << region % 64);
}

static bool is_within(const struct record *record, uint64_t offset,
                      uint64_t length)
{
    return offset <= record->size && length <= record->size - offset;
}

/* The regions from first up to end. */
struct span {
    uint64_t first, end;
};

static struct span touched(const struct record *record, uint64_t offset,
                           uint64_t length)
{
    assert(is_within(record, offset, length));
    if (!length)
        return (struct span){0};
    return (struct span){offset >> record->region_shift,
                         count_regions(offset + length, record->region_shift)};
}

void regions_add(const struct record *record, struct regions *set,
                 uint64_t offset, uint64_t length)
{
    struct span span = touched(record, offset, length);
    for (uint64_t region = span.first; region < span.end; region++)
        put(set, region);
}

void regions_remove(const struct record *record, struct regions *set,
                    uint64_t offset, uint64_t length)
{
    struct span span = touched(record, offset, length);
    span.first = count_regions(offset, record->region_shift);
    if (offset + length < record->size)
        span.end = (offset + length) >> record->region_shift;
    for (uint64_t region = span.first; region < span.end; region++)
        take(set, region);
}

static bool any_is(const struct regions *set, struct span span, bool value)
{
    for (uint64_t region = span.first; region < span.end; region++)
        if (has(set, region) == value)
            return true;
    return false;
}

bool regions_touch(const struct record *record, const struct regions *set,
                   uint64_t offset, uint64_t length)
{
    return any_is(set, touched(record, offset, length), true);
}

bool regions_cover(const struct record *record, const struct regions *set,
                   uint64_t offset, uint64_t length)
{
    return !any_is(set, touched(record, offset, length), false);
}

bool regions_next(const struct record *record, const struct regions *set,
                  uint64_t *offset, uint64_t *length)
{
    if (*offset >= record->size)
        return false;
    unsigned shift = record->region_shift;
    struct span span = touched(record, *offset, record->size - *offset);
    for (uint64_t region = span.first; region < span.end; region++) {
        if (!has(set, region))
            continue;
        uint64_t end =
            region + 1 < span.end ? (region + 1) << shift : record->size;
        *offset = MAX(*offset, region << shift);
        *length = end - *offset;
        return true;
    }
    return false;
}

uint64_t regions_bytes(const struct record *record, const struct regions *set)
{
    uint64_t bytes = 0, length;
    for (uint64_t at = 0; regions_next(record, set, &at, &length); at += length)
        bytes += length;
    return bytes;
}

void regions_merge(struct regions *set, const struct regions *more)
{
    for (size_t i = 0; i < RECORD_REGIONS / 64; i++)
        set->words[i] |= more->words[i];
}

static void coarsen(struct regions *set, unsigned steps)
{
    if (!steps)
        return;
    struct regions fine = *set;
    *set = (struct regions){0};
    for (uint64_t region = 0; region < RECORD_REGIONS; region++)
        if (has(&fine, region))
            put(set, region >> steps);
}

void record_init(struct record *record, uint64_t size, uint32_t block_size,
                 const uint8_t *identity)
{
    memset(record, 0, sizeof *record);
    record->size = size;
    record->block_size = block_size;
    record->region_shift = shift_for(size);
    memcpy(record->identity, identity, sizeof record->identity);
}

void record_grow(struct record *record, uint64_t size)
{
    assert(size >= record->size);
    uint64_t old_size = record->size;
    unsigned shift = MAX(shift_for(size), record->region_shift);
    unsigned steps = shift - record->region_shift;
    record->size = size;
    record->region_shift = shift;

    coarsen(&record->intent, steps);
    regions_add(record, &record->intent, old_size, size - old_size);
    for (size_t i = 0; i < record->copy_count; i++) {
        struct record_copy *copy = &record->copies[i];
        coarsen(&copy->missed, steps);
        if (copy->state == RECORD_BEHIND)
            regions_add(record, &copy->missed, old_size, size - old_size);
    }
}

struct record_copy *record_find(const struct record *record, const char *name)
{
    for (size_t i = 0; i < record->copy_count; i++)
        if (!strcmp(record->copies[i].name, name))
            return (struct record_copy *)&record->copies[i];
    return NULL;
}

struct record_copy *record_add(struct record *record, const char *name,
                               enum record_state state)
{
    assert(*name && strlen(name) < RECORD_NAME_SIZE);
    assert(!record_find(record, name));
    if (record->copy_count == RECORD_COPIES)
        return NULL;
    struct record_copy *copy = &record->copies[record->copy_count++];
    memset(copy, 0, sizeof *copy);
    strcpy(copy->name, name);
    copy->state = state;
    if (state == RECORD_BEHIND)
        regions_add(record, &copy->missed, 0, record->size);
    return copy;
}

void record_remove(struct record *record, struct record_copy *copy)
{
    struct record_copy *last = &record->copies[--record->copy_count];
    memmove(copy, copy + 1, (last - copy) * sizeof *copy);
}

static bool overlaps(const struct landmark *landmark, uint64_t offset,
                     uint64_t length)
{
    return length && landmark->offset < offset + length &&
           offset < landmark->offset + landmark->length;
}

void record_intend(struct record *record, uint64_t offset, uint64_t length)
{
    regions_add(record, &record->intent, offset, length);
    record_forget_landmarks(record, offset, length);
}

bool record_allows(const struct record *record, uint64_t offset,
                   uint64_t length)
{
    /* A record from before the volume grew says nothing of the new part. */
    if (!is_within(record, offset, length) ||
        !regions_cover(record, &record->intent, offset, length))
        return false;
    for (size_t i = 0; i < record->landmark_count; i++)
        if (overlaps(&record->landmarks[i], offset, length))
            return false;
    return true;
}

struct landmark landmark_of(uint64_t offset, const void *data, size_t length)
{
    length = MIN(length, LANDMARK_MAX_LENGTH);
    return (struct landmark){offset, length, crc64_ecma_refl(0, data, length)};
}

void record_forget_landmarks(struct record *record, uint64_t offset,
                             uint64_t length)
{
    size_t kept = 0;
    for (size_t i = 0; i < record->landmark_count; i++)
        if (!overlaps(&record->landmarks[i], offset, length))
            record->landmarks[kept++] = record->landmarks[i];
    record->landmark_count = kept;
}

void record_add_landmark(struct record *record, struct landmark landmark)
{
    assert(is_within(record, landmark.offset, landmark.length));
    record_forget_landmarks(record, landmark.offset, landmark.length);
    if (record->landmark_count == RECORD_LANDMARKS) {
        struct landmark *oldest = &record->landmarks[0];
        if (oldest->offset == 0)
            oldest++;
        record_forget_landmarks(record, oldest->offset, oldest->length);
    }
    record->landmarks[record->landmark_count++] = landmark;
}
