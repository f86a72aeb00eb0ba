/* The pool's labels and superblocks: what is written is read, and no more. */
#include <endian.h>
#include <errno.h>
#include <isa-l/crc64.h>

#include "check.h"
#include "store/pool/label.h"

static struct table table, decoded;
static uint8_t bytes[SUPER_SIZE], again[SUPER_SIZE];

static slot_set random_subset(slot_set whole, unsigned fewest)
{
    slot_set set = whole;

    EACH_SLOT(slot, whole) {
        if (slots_count(set) > fewest && random_below(4) == 0)
            set &= ~SLOT_BIT(slot);
    }
    return set;
}

static void make_table(bool is_largest)
{
    unsigned parity = is_largest ? 0 : random_below(POOL_MAX_PARITY + 1);
    unsigned slots = is_largest
                         ? POOL_MAX_MEMBERS
                         : parity + 1 + random_below(POOL_MAX_WIDTH - parity);
    slot_set all = ~(slot_set)0 >> (POOL_MAX_MEMBERS - slots);

    table = (struct table){
        .stamp = {1 + random(), random()},
        .shape = {.block_size = 4096 << random_below(2),
                  .sector_size = 512 << random_below(4),
                  .ring_size = 4096 * (1 + random_below(100)),
                  .parity = parity,
                  .slots = slots,
                  .rows = 1 + random()},
        .is_clean = random_below(2),
        .members = is_largest ? all : random_subset(all, parity + 1),
        .root_length = is_largest ? POOL_ROOT_SIZE : random_below(600),
    };
    EACH_SLOT(slot, table.members) {
        struct entry *entry = &table.entries[slot];

        *entry = (struct entry){1 + slot, {1, random()}, random_below(4), ""};
        memset(entry->name, 'a' + slot % 26,
               is_largest ? POOL_NAME_SIZE - 1 : 1 + random_below(80));
    }
    for (unsigned id = 1; parity && id < POOL_LAYOUTS; id += 1 + random() % 9) {
        struct layout *layout = &table.layouts[id];

        layout->members = random_subset(table.members, parity + 1);
        layout->lost = layout->members & random();
    }
    for (size_t i = 0; i < table.root_length; i++)
        table.root[i] = random();
}

static void check_superblock(bool is_largest)
{
    struct badge badge;

    make_table(is_largest);

    size_t length = super_encode(&table, bytes);
    super_address(bytes, 7);
    CHECK(length <= SUPER_SIZE && length % table.shape.sector_size == 0);
    CHECK(super_length(bytes) == length);
    CHECK(super_decode(&decoded, &badge, bytes) == 0 && badge.member == 7);
    CHECK(decoded.members == table.members);
    CHECK(!memcmp(decoded.layouts, table.layouts, sizeof table.layouts));
    CHECK(super_encode(&decoded, again) == length);
    super_address(again, 7);
    CHECK(!memcmp(bytes, again, length));

    bytes[random_below(length)] ^= 1 << random_below(8);
    CHECK(super_decode(&decoded, &badge, bytes) == -EBADMSG);
}

static void check_label(void)
{
    /* Static, so that their padding is equal too. */
    static struct label label = {{"a store's id", 5}, {6, 7, true}, 8}, found;

    pool_label_encode(&label, bytes);
    CHECK(pool_label_decode(&found, bytes) == 0);
    CHECK(!memcmp(&found, &label, sizeof label));
    for (size_t at = 0; at < 512; at++) {
        bytes[at] ^= 0x10;
        CHECK(pool_label_decode(&found, bytes) == -EBADMSG);
        bytes[at] ^= 0x10;
    }

    /* A later version is told from damage by its seal. */
    bytes[20] = 2;
    uint64_t seal = pool_seal(bytes + 16, 512 - 16);
    for (size_t i = 0; i < 8; i++)
        bytes[8 + i] = seal >> 8 * i;
    CHECK(pool_label_decode(&found, bytes) == -ENOTSUP);
}

typedef __typeof__(pool_checksum) checksum_fn;

static uint64_t crc64_xz(const void *data, size_t length)
{
    return crc64_ecma_refl(0, data, length);
}

static uint64_t crc64_go_iso(const void *data, size_t length)
{
    return crc64_iso_refl(0, data, length);
}

static uint64_t checksum_of_sealed_page(checksum_fn *seal, uint64_t content)
{
    uint64_t page[512] = {content};

    page[511] = htole64(seal(page, sizeof page - sizeof *page));
    return pool_checksum(page, sizeof page);
}

/* Or an old one could pass for a new one whose write was lost. */
static void check_sealed_pages_differ(checksum_fn *seal)
{
    CHECK(checksum_of_sealed_page(seal, 1) != checksum_of_sealed_page(seal, 2));
}

int main(void)
{
    check_sealed_pages_differ(crc64_xz);
    check_sealed_pages_differ(crc64_go_iso);
    check_sealed_pages_differ(pool_seal);
    check_label();
    check_superblock(true);
    for (unsigned round = 0; round < 300; round++)
        check_superblock(false);
}
