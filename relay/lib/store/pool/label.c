#include "label.h"

#include <errno.h>
#include <isa-l/crc64.h>
#include <string.h>
#include <sys/param.h>

#define VERSION 1
#define MAGIC_SIZE 8
/* Every version begins so: magic, seal, length, version. */
#define SEAL_AT 8
#define LENGTH_AT 16
#define VERSION_AT 20
#define BADGE_AT 24
#define LABEL_LENGTH 512

static const char label_magic[MAGIC_SIZE] = "StorMlbl";
static const char super_magic[MAGIC_SIZE] = "StorMsup";

/* Blocks that end in a CRC of their own all have one checksum, if the two are
 * of one kind. So this is a kind that no common format uses. */
uint64_t pool_checksum(const void *data, size_t length)
{
    return crc64_jones_norm(0, data, length);
}

uint64_t pool_seal(const void *data, size_t length)
{
    return crc64_jones_refl(0, data, length);
}

bool badge_is_same(const struct badge *a, const struct badge *b)
{
    return a->member == b->member && !memcmp(a->store, b->store, POOL_ID_SIZE);
}

/* ---- Little-endian fields, one after another ---- */

static void put(uint8_t **at, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *(*at)++ = value >> 8 * i;
}

static void put_bytes(uint8_t **at, const void *bytes, size_t size)
{
    *at = mempcpy(*at, bytes, size);
}

static void put_set(uint8_t **at, slot_set set)
{
    put(at, set, 8);
    put(at, set >> 64, 8);
}

struct reader {
    const uint8_t *at;
    size_t left;
    bool is_bad; /* From then on it reads zeroes. */
};

static void get_bytes(struct reader *reader, void *bytes, size_t size)
{
    reader->is_bad |= size > reader->left;
    if (reader->is_bad) {
        memset(bytes, 0, size);
        return;
    }
    memcpy(bytes, reader->at, size);
    reader->at += size;
    reader->left -= size;
}

static uint64_t get(struct reader *reader, size_t size)
{
    uint8_t bytes[8];
    uint64_t value = 0;

    get_bytes(reader, bytes, size);
    while (size--)
        value = value << 8 | bytes[size];
    return value;
}

static uint64_t get_within(struct reader *reader, size_t size, uint64_t low,
                           uint64_t high)
{
    uint64_t value = get(reader, size);

    reader->is_bad |= value < low || value > high;
    return reader->is_bad ? low : value;
}

static slot_set get_subset(struct reader *reader, slot_set whole)
{
    slot_set set = get(reader, 8);

    set |= (slot_set)get(reader, 8) << 64;
    reader->is_bad |= (set & ~whole) != 0;
    return set & whole;
}

/* Counters are bounded, so that adding to them never wraps. */
static uint64_t get_counter(struct reader *reader)
{
    return get_within(reader, 8, 0, INT64_MAX);
}

/* ---- The header that both kinds share ---- */

static uint64_t peek(const uint8_t *bytes, size_t size)
{
    return get(&(struct reader){.at = bytes, .left = size}, size);
}

static uint64_t seal_of(const uint8_t *bytes)
{
    return pool_seal(bytes + LENGTH_AT, peek(bytes + LENGTH_AT, 4) - LENGTH_AT);
}

static void put_header(uint8_t *at, const char *magic, size_t length,
                       const uint8_t *store)
{
    put_bytes(&at, magic, MAGIC_SIZE);
    put(&at, 0, 8);
    put(&at, length, 4);
    put(&at, VERSION, 4);
    put_bytes(&at, store, POOL_ID_SIZE);
}

static uint8_t *body_of(uint8_t *bytes)
{
    return bytes + BADGE_AT + POOL_ID_SIZE + 8;
}

static void address_and_seal(uint8_t *bytes, uint64_t member)
{
    uint8_t *at = bytes + BADGE_AT + POOL_ID_SIZE;

    put(&at, member, 8);
    at = bytes + SEAL_AT;
    put(&at, seal_of(bytes), 8);
}

static size_t length_of(const uint8_t *bytes, const char *magic, size_t most)
{
    size_t length = peek(bytes + LENGTH_AT, 4);

    return memcmp(bytes, magic, MAGIC_SIZE) || length % 512 || length > most
               ? 0
               : length;
}

static int get_header(struct reader *reader, struct badge *badge,
                      const uint8_t *bytes, size_t length)
{
    if (!length || peek(bytes + SEAL_AT, 8) != seal_of(bytes))
        return -EBADMSG;
    if (peek(bytes + VERSION_AT, 4) != VERSION)
        return -ENOTSUP;
    *reader = (struct reader){bytes + BADGE_AT, length - BADGE_AT, false};
    get_bytes(reader, badge->store, POOL_ID_SIZE);
    badge->member = get_within(reader, 8, 1, UINT64_MAX);
    return 0;
}

/* ---- Labels ---- */

void pool_label_encode(const struct label *label, uint8_t *bytes)
{
    uint8_t *at = body_of(memset(bytes, 0, LABEL_SIZE));

    put_header(bytes, label_magic, LABEL_LENGTH, label->badge.store);
    put(&at, label->claim.term, 8);
    put(&at, label->claim.nonce, 8);
    put(&at, label->erase_end, 8);
    put(&at, label->claim.is_founding, 1);
    address_and_seal(bytes, label->badge.member);
}

int pool_label_decode(struct label *label, const uint8_t *bytes)
{
    struct reader reader;
    int err = get_header(&reader, &label->badge, bytes,
                         length_of(bytes, label_magic, LABEL_LENGTH));

    if (err < 0)
        return err;
    label->claim.term = get_counter(&reader);
    label->claim.nonce = get(&reader, 8);
    label->erase_end = get_counter(&reader);
    label->claim.is_founding = get_within(&reader, 1, 0, 1);
    return reader.is_bad ? -EBADMSG : 0;
}

/* ---- Superblocks ---- */

static void put_stamp(uint8_t **at, struct stamp stamp)
{
    put(at, stamp.term, 8);
    put(at, stamp.generation, 8);
}

static void get_stamp(struct reader *reader, struct stamp *stamp)
{
    stamp->term = get_counter(reader);
    stamp->generation = get_counter(reader);
}

static void put_shape(uint8_t **at, const struct pool_shape *shape)
{
    put(at, shape->block_size, 4);
    put(at, shape->sector_size, 4);
    put(at, shape->ring_size, 4);
    put(at, shape->parity, 2);
    put(at, shape->slots, 2);
    put(at, shape->rows, 8);
    put_bytes(at, shape->identity, sizeof shape->identity);
}

static void get_shape(struct reader *reader, struct pool_shape *shape)
{
    shape->block_size = get_within(reader, 4, 4096, 8192);
    shape->sector_size = get_within(reader, 4, 512, 4096);
    shape->ring_size = get_within(reader, 4, 4096, MAX_RING_SIZE);
    shape->parity = get_within(reader, 2, 0, POOL_MAX_PARITY);
    shape->slots = get_within(
        reader, 2, 1, shape->parity ? POOL_MAX_WIDTH : POOL_MAX_MEMBERS);
    shape->rows = get_within(reader, 8, 1, MAX_ROWS);
    get_bytes(reader, shape->identity, sizeof shape->identity);
    reader->is_bad |= !powerof2(shape->block_size) ||
                      !powerof2(shape->sector_size) || shape->ring_size % 4096;
}

static void put_entry(uint8_t **at, const struct entry *entry)
{
    put(at, entry->member, 8);
    put_stamp(at, entry->stamp);
    put(at, entry->flags, 1);
    put(at, strlen(entry->name), 1);
    put_bytes(at, entry->name, strlen(entry->name));
}

static void get_entry(struct reader *reader, struct entry *entry)
{
    entry->member = get_within(reader, 8, 1, UINT64_MAX);
    get_stamp(reader, &entry->stamp);
    entry->flags = get_within(reader, 1, 0, ENTRY_INCOMPLETE | ENTRY_RING_GAP);

    size_t length = get_within(reader, 1, 1, POOL_NAME_SIZE - 1);
    get_bytes(reader, entry->name, length);
    entry->name[length] = '\0';
    for (size_t i = 0; i < length; i++)
        reader->is_bad |= (uint8_t)entry->name[i] < ' ';
}

static void get_entries(struct reader *reader, struct table *table)
{
    slot_set all = ~(slot_set)0 >> (POOL_MAX_MEMBERS - table->shape.slots);

    table->members = get_subset(reader, all);
    reader->is_bad |= slots_count(table->members) <= table->shape.parity;
    EACH_SLOT(slot, table->members) {
        get_entry(reader, &table->entries[slot]);
        EACH_SLOT(other, table->members & (SLOT_BIT(slot) - 1))
            reader->is_bad |=
                table->entries[other].member == table->entries[slot].member;
    }
}

static void put_layouts(uint8_t **at, const struct table *table)
{
    uint64_t ids = 0;

    for (unsigned id = 1; id < POOL_LAYOUTS; id++)
        ids |= (uint64_t)(table->layouts[id].members != 0) << id;
    put(at, ids, 8);
    EACH_SLOT(id, ids) {
        put_set(at, table->layouts[id].members);
        put_set(at, table->layouts[id].lost);
    }
}

static void get_layouts(struct reader *reader, struct table *table)
{
    uint64_t ids = get(reader, 8);

    memset(table->layouts, 0, sizeof table->layouts);
    reader->is_bad |= ids & 1 || !table->shape.parity != !ids;
    EACH_SLOT(id, ids) {
        struct layout *layout = &table->layouts[id];

        layout->members = get_subset(reader, table->members);
        layout->lost = get_subset(reader, layout->members);
        reader->is_bad |= slots_count(layout->members) <= table->shape.parity;
    }
}

size_t super_encode(const struct table *table, uint8_t *bytes)
{
    uint8_t *at = body_of(bytes);

    put_stamp(&at, table->stamp);
    put_shape(&at, &table->shape);
    put(&at, table->rows_written, 8);
    put(&at, table->is_clean, 1);
    put_set(&at, table->members);
    EACH_SLOT(slot, table->members)
        put_entry(&at, &table->entries[slot]);
    put_layouts(&at, table);
    put(&at, table->root_length, 4);
    put_bytes(&at, table->root, table->root_length);

    size_t used = at - bytes, length = roundup(used, table->shape.sector_size);
    memset(at, 0, length - used);
    put_header(bytes, super_magic, length, table->shape.id);
    return length;
}

void super_address(uint8_t *bytes, uint64_t member)
{
    address_and_seal(bytes, member);
}

size_t super_length(const uint8_t *bytes)
{
    return length_of(bytes, super_magic, SUPER_SIZE);
}

int super_decode(struct table *table, struct badge *badge, const uint8_t *bytes)
{
    struct reader reader;
    int err = get_header(&reader, badge, bytes, super_length(bytes));

    if (err < 0)
        return err;
    get_stamp(&reader, &table->stamp);
    table->shape = (struct pool_shape){0};
    memcpy(table->shape.id, badge->store, POOL_ID_SIZE);
    get_shape(&reader, &table->shape);
    table->rows_written = get_within(&reader, 8, 0, table->shape.rows);
    table->is_clean = get_within(&reader, 1, 0, 1);
    get_entries(&reader, table);
    get_layouts(&reader, table);
    table->root_length = get_within(&reader, 4, 0, POOL_ROOT_SIZE);
    get_bytes(&reader, table->root, table->root_length);
    return reader.is_bad || !table->stamp.term ? -EBADMSG : 0;
}
