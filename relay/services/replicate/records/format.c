#include "format.h"

#include <assert.h>
#include <isa-l/crc64.h>
#include <isa-l/mem_routines.h>
#include <string.h>
#include <sys/param.h>

#define LABEL_MAGIC "StorMwit"
#define CLAIM_MAGIC "StorMclm"
#define SNAPSHOT_MAGIC "StorMrec"

/* A frame is a magic, a version, its length, the content, and a checksum. */
#define MAGIC_SIZE 8
#define VERSION_AT 8
#define LENGTH_AT 12
#define CONTENT_AT 16
#define CHECKSUM_SIZE 8

#define IS_PARTIAL 1
#define IS_WHOLE 2
#define IS_BARRED 4

/* Nothing is encoded larger than it is in memory. */
_Static_assert(CONTENT_AT + sizeof(struct snapshot) + CHECKSUM_SIZE <=
                   SLOT_SIZE,
               "a snapshot must fit in a slot");

static uint64_t number_at(const uint8_t *at, size_t size)
{
    uint64_t number = 0;
    while (size--)
        number = number << 8 | at[size];
    return number;
}

/* ---- Writing ---- */

static void put(uint8_t **at, uint64_t number, size_t size)
{
    for (; size--; number >>= 8)
        *(*at)++ = number;
}

static void put_bytes(uint8_t **at, const void *bytes, size_t size)
{
    memcpy(*at, bytes, size);
    *at += size;
}

static void put_name(uint8_t **at, const char *name)
{
    put(at, strlen(name), 1);
    put_bytes(at, name, strlen(name));
}

static void put_regions(uint8_t **at, const struct regions *set)
{
    size_t count = RECORD_REGIONS / 64;
    while (count && !set->words[count - 1])
        count--;
    put(at, count, 1);
    for (size_t i = 0; i < count; i++)
        put(at, set->words[i], 8);
}

static void put_voters(uint8_t **at, const struct voters *voters)
{
    put(at, voters->count, 1);
    for (size_t i = 0; i < voters->count; i++) {
        put(at, voters->each[i].id, 8);
        put_name(at, voters->each[i].name);
    }
}

static void put_record(uint8_t **at, const struct record *record)
{
    put(at, record->size, 8);
    put(at, record->block_size, 4);
    put(at, record->region_shift, 1);
    put_bytes(at, record->identity, sizeof record->identity);
    put_regions(at, &record->intent);

    put(at, record->copy_count, 1);
    for (size_t i = 0; i < record->copy_count; i++) {
        const struct record_copy *copy = &record->copies[i];
        put_name(at, copy->name);
        put(at, copy->state, 1);
        put(at,
            copy->is_partial * IS_PARTIAL | copy->is_whole * IS_WHOLE |
                copy->is_barred * IS_BARRED,
            1);
        put(at, copy->selection, 8);
        put_regions(at, &copy->missed);
    }

    put(at, record->landmark_count, 1);
    for (size_t i = 0; i < record->landmark_count; i++) {
        put(at, record->landmarks[i].offset, 8);
        put(at, record->landmarks[i].length, 4);
        put(at, record->landmarks[i].checksum, 8);
    }
}

/* Frames the content that reaches up to end, and pads it to whole blocks. */
static size_t seal(uint8_t *frame, const char *magic, uint8_t *end)
{
    size_t length = end - frame + CHECKSUM_SIZE;
    uint8_t *at = frame;
    put_bytes(&at, magic, MAGIC_SIZE);
    put(&at, FORMAT_VERSION, 4);
    put(&at, length, 4);
    put(&end, crc64_ecma_refl(0, frame, length - CHECKSUM_SIZE), CHECKSUM_SIZE);

    size_t padded = roundup(length, FORMAT_BLOCK);
    memset(end, 0, padded - length);
    return padded;
}

void label_encode(const struct label *label, uint8_t *block)
{
    uint8_t *at = block + CONTENT_AT;
    put(&at, label->set, 8);
    put(&at, label->previous, 8);
    put(&at, label->witness, 8);
    seal(block, LABEL_MAGIC, at);
}

void claim_encode(const struct claim *claim, uint8_t *block)
{
    uint8_t *at = block + CONTENT_AT;
    put(&at, claim->witness, 8);
    put(&at, claim->term, 8);
    put(&at, claim->relay, 8);
    seal(block, CLAIM_MAGIC, at);
}

size_t snapshot_encode(const struct snapshot *snapshot, uint8_t *slot)
{
    uint8_t *at = slot + CONTENT_AT;
    put(&at, snapshot->set, 8);
    put(&at, snapshot->term, 8);
    put(&at, snapshot->sequence, 8);
    put_voters(&at, &snapshot->voters);
    put_voters(&at, &snapshot->next);
    put_record(&at, &snapshot->record);
    return seal(slot, SNAPSHOT_MAGIC, at);
}

/* ---- Reading ---- */

/* Once it is bad, it stays so, and yields zeroes. */
struct reader {
    const uint8_t *at, *end;
    bool is_bad;
};

static bool require(struct reader *reader, bool condition)
{
    reader->is_bad |= !condition;
    return !reader->is_bad;
}

static void get_bytes(struct reader *reader, void *bytes, size_t size)
{
    if (require(reader, size <= (size_t)(reader->end - reader->at))) {
        memcpy(bytes, reader->at, size);
        reader->at += size;
    } else {
        memset(bytes, 0, size);
    }
}

static uint64_t get(struct reader *reader, size_t size)
{
    uint8_t bytes[8];
    get_bytes(reader, bytes, size);
    return number_at(bytes, size);
}

static uint64_t get_within(struct reader *reader, size_t size, uint64_t low,
                           uint64_t high)
{
    uint64_t number = get(reader, size);
    return require(reader, low <= number && number <= high) ? number : 0;
}

static uint64_t get_id(struct reader *reader)
{
    return get_within(reader, 8, 1, UINT64_MAX);
}

static uint64_t get_counter(struct reader *reader)
{
    return get_within(reader, 8, 1, INT64_MAX);
}

static void get_name(struct reader *reader, char *name)
{
    size_t length = get_within(reader, 1, 1, RECORD_NAME_SIZE - 1);
    get_bytes(reader, name, length);
    name[length] = '\0';
    require(reader, strlen(name) == length);
}

static void get_regions(struct reader *reader, const struct record *record,
                        struct regions *set)
{
    size_t count = get_within(reader, 1, 0, RECORD_REGIONS / 64);
    uint64_t last = (record->size - 1) >> record->region_shift;
    for (size_t i = 0; i < count; i++)
        set->words[i] = get(reader, 8);
    if (count && require(reader, set->words[count - 1])) {
        unsigned unused = __builtin_clzll(set->words[count - 1]);
        require(reader, 64 * count - 1 - unused <= last);
    }
}

static void get_voters(struct reader *reader, size_t least,
                       struct voters *voters)
{
    size_t count = get_within(reader, 1, least, RECORD_WITNESSES);
    while (count--) {
        struct voter voter = {.id = get_id(reader)};
        get_name(reader, voter.name);
        require(reader, !voters_have(voters, voter.id));
        voters_add(voters, voter.id, voter.name);
    }
}

static void get_copy(struct reader *reader, struct record *record)
{
    struct record_copy *copy = &record->copies[record->copy_count];
    get_name(reader, copy->name);
    require(reader, !record_find(record, copy->name));
    copy->state = get_within(reader, 1, RECORD_IN_SYNC, RECORD_BEHIND);
    unsigned flags =
        get_within(reader, 1, 0, IS_PARTIAL | IS_WHOLE | IS_BARRED);
    copy->is_partial = flags & IS_PARTIAL;
    copy->is_whole = flags & IS_WHOLE;
    copy->is_barred = flags & IS_BARRED;
    copy->selection = get(reader, 8);
    get_regions(reader, record, &copy->missed);
    record->copy_count++;
}

static void get_landmark(struct reader *reader, struct record *record)
{
    struct landmark *landmark = &record->landmarks[record->landmark_count++];
    landmark->offset = get_within(reader, 8, 0, record->size);
    landmark->length = get_within(reader, 4, 1, LANDMARK_MAX_LENGTH);
    landmark->checksum = get(reader, 8);
    require(reader, landmark->offset + landmark->length <= record->size);
}

static void get_record(struct reader *reader, struct record *record)
{
    record->size = get_within(reader, 8, 1, INT64_MAX);
    record->block_size = get_within(reader, 4, 512, 4096);
    record->region_shift = get_within(reader, 1, 12, 62);
    if (reader->is_bad)
        return;
    require(reader, powerof2(record->block_size));
    require(reader, record->size % record->block_size == 0);
    require(reader,
            (record->size - 1) >> record->region_shift < RECORD_REGIONS);
    get_bytes(reader, record->identity, sizeof record->identity);
    get_regions(reader, record, &record->intent);

    for (size_t left = get_within(reader, 1, 0, RECORD_COPIES); left; left--)
        get_copy(reader, record);
    for (size_t left = get_within(reader, 1, 0, RECORD_LANDMARKS); left; left--)
        get_landmark(reader, record);
}

static enum decoded unseal(struct reader *reader, const char *magic,
                           const uint8_t *frame, size_t room)
{
    if (memcmp(frame, magic, MAGIC_SIZE))
        return DECODED_NOTHING;
    if (number_at(frame + VERSION_AT, 4) > FORMAT_VERSION)
        return DECODED_UNKNOWN;
    size_t length = number_at(frame + LENGTH_AT, 4);
    if (length < CONTENT_AT + CHECKSUM_SIZE || length > room)
        return DECODED_TORN;
    length -= CHECKSUM_SIZE;
    if (number_at(frame + length, CHECKSUM_SIZE) !=
        crc64_ecma_refl(0, frame, length))
        return DECODED_TORN;
    *reader = (struct reader){.at = frame + CONTENT_AT, .end = frame + length};
    require(reader, number_at(frame + VERSION_AT, 4) == FORMAT_VERSION);
    return DECODED;
}

static enum decoded finish(struct reader *reader)
{
    return require(reader, reader->at == reader->end) ? DECODED
                                                      : DECODED_UNKNOWN;
}

enum decoded label_decode(struct label *label, const uint8_t *block)
{
    struct reader reader;
    enum decoded result = unseal(&reader, LABEL_MAGIC, block, FORMAT_BLOCK);
    if (result != DECODED)
        return result;
    label->set = get_id(&reader);
    label->previous = get(&reader, 8);
    label->witness = get_id(&reader);
    require(&reader, label->previous != label->set);
    return finish(&reader);
}

enum decoded claim_decode(struct claim *claim, const uint8_t *block)
{
    struct reader reader;
    enum decoded result = unseal(&reader, CLAIM_MAGIC, block, FORMAT_BLOCK);
    if (result != DECODED)
        return result;
    claim->witness = get_id(&reader);
    claim->term = get_counter(&reader);
    claim->relay = get_id(&reader);
    return finish(&reader);
}

size_t snapshot_extent(const uint8_t *block)
{
    size_t length = number_at(block + LENGTH_AT, 4);
    if (memcmp(block, SNAPSHOT_MAGIC, MAGIC_SIZE) || length > SLOT_SIZE)
        return FORMAT_BLOCK;
    return MAX(roundup(length, FORMAT_BLOCK), FORMAT_BLOCK);
}

enum decoded snapshot_decode(struct snapshot *snapshot, const uint8_t *slot,
                             size_t length)
{
    assert(length >= FORMAT_BLOCK);
    struct reader reader;
    enum decoded result = unseal(&reader, SNAPSHOT_MAGIC, slot, length);
    if (result != DECODED)
        return result;
    memset(snapshot, 0, sizeof *snapshot);
    snapshot->set = get_id(&reader);
    snapshot->term = get_counter(&reader);
    snapshot->sequence = get_counter(&reader);
    get_voters(&reader, 1, &snapshot->voters);
    get_voters(&reader, 0, &snapshot->next);
    get_record(&reader, &snapshot->record);
    return finish(&reader);
}

static bool is_zero(const uint8_t *bytes, size_t length)
{
    return !isal_zero_detect((void *)bytes, length);
}

static bool is_remnant(const uint8_t *bytes, size_t length, const char *magic)
{
    return is_zero(bytes, length) ||
           (!memcmp(bytes, magic, MAGIC_SIZE) &&
            number_at(bytes + VERSION_AT, 4) == FORMAT_VERSION);
}

bool is_only_remnants(const uint8_t *area)
{
    for (int bank = 0; bank < BANKS; bank++)
        if (!is_remnant(area + CLAIM_OFFSET(bank), FORMAT_BLOCK, CLAIM_MAGIC))
            return false;
    for (int slot = 0; slot < SLOTS; slot++)
        if (!is_remnant(area + SLOT_OFFSET(slot), SLOT_SIZE, SNAPSHOT_MAGIC))
            return false;
    return is_zero(area, FORMAT_BLOCK) &&
           is_zero(area + HEAD_SIZE, SLOT_OFFSET(0) - HEAD_SIZE);
}

bool snapshot_is_newer(const struct snapshot *a, const struct snapshot *b)
{
    return a->term != b->term ? a->term > b->term : a->sequence > b->sequence;
}
